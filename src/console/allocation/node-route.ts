import { type Query, withQuery } from "../data/client.ts";
import type { AllocationStub } from "../data/shapes.ts";

/** A route that the allocation's own node answers. */
export function nodeRoute({ Namespace }: AllocationStub, path: string, query: Query = {}): string {
  return withQuery(`/v1/client/${path}`, { namespace: Namespace, ...query });
}
