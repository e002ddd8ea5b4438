import * as z from "zod";
import type { Node } from "../../model/node.ts";
import { own } from "../../model/own.ts";
import type { NodeStub } from "../../model/replies/node.ts";
import type { Row } from "../../store/reader.ts";
import type { Selection } from "../../store/selection.ts";
import { visibleNode } from "../auth/visibility.ts";
import { type Listing, listQuery } from "../kit/listing.ts";
import { flagParameter } from "../kit/parameters.ts";
import type { Call } from "../kit/route.ts";
import { nodeResourcesToWire, nodeStub, nodeToWire } from "../wire/node.ts";

export const nodeListQuery = z.object({ ...listQuery.shape, resources: flagParameter, os: flagParameter });

function osOf({ attributes }: Node): Pick<NodeStub, "Attributes"> {
  return { Attributes: { "os.name": own(attributes, "os.name") ?? "" } };
}

export function nodeListing(
  call: Call<z.infer<typeof nodeListQuery>>,
  selection: Selection,
): Listing<"node", NodeStub> {
  const { resources, os } = call.query;
  const visible = ({ record }: Row<"node">): Node => visibleNode(call.access.rights, record);
  const entry = (node: Node): NodeStub => ({
    ...nodeStub(node),
    ...(resources && nodeResourcesToWire(node)),
    ...(os && osOf(node)),
  });
  return {
    kind: "node",
    selection,
    present: (rows) => rows.map((row) => entry(visible(row))),
    judge: (rows, filter) => rows.map((row) => filter.accepts(nodeToWire(visible(row)))),
  };
}
