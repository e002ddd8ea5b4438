import { z } from "zod";
import type { Node } from "../../model/node.ts";
import type { Selection } from "../../store/reader.ts";
import { type Listing, listQuery } from "../kit/listing.ts";
import { flagParameter } from "../kit/parameters.ts";
import { nodeResourcesToWire, nodeStub, nodeToWire } from "../wire/node.ts";
import { entryOf, type Wire } from "../wire/values.ts";

export const nodeListQuery = z.object({ ...listQuery.shape, resources: flagParameter, os: flagParameter });

export function nodeListing(selection: Selection, { resources, os }: z.infer<typeof nodeListQuery>): Listing<"node"> {
  const entry = (node: Node): Wire => ({
    ...nodeStub(node),
    ...(resources && nodeResourcesToWire(node)),
    ...(os && { Attributes: { "os.name": entryOf(node.attributes, "os.name") ?? "" } }),
  });
  return {
    kind: "node",
    selection,
    present: (rows) => rows.map((row) => entry(row.record)),
    judge: (rows, filter) => rows.map((row) => filter.accepts(nodeToWire(row.record))),
  };
}
