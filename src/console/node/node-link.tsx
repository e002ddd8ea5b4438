import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { NodeStub } from "../../model/replies/node.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { pages } from "../navigation/pages.ts";
import { Badge } from "../parts/badge.tsx";
import { shortId } from "../parts/format.ts";

type KnownNode = Pick<NodeStub, "Name" | "Status">;

/** By id, for a list whose rows have no more than that. It is empty for a token that may not read nodes. */
export function useNodes(isWanted: boolean): ReadonlyMap<string, KnownNode> {
  const { data } = useLive(isWanted ? "/v1/nodes" : null, { everyMs: 15_000 });
  return useMemo(() => new Map(data?.map((node) => [node.ID, node])), [data]);
}

export function isSilent(node: KnownNode | undefined): boolean {
  return node !== undefined && node.Status !== "ready";
}

/** What a silent node last said of its volumes and services may no longer be so. */
export function NodeLink({ id, node }: { id: string; node: KnownNode | undefined }): VNode {
  return (
    <span class="badges">
      <Link href={pages.node(id)}>{node?.Name ?? shortId(id)}</Link>
      {isSilent(node) && <Badge word="node silent" tone="bad" />}
    </span>
  );
}
