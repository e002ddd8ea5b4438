import * as z from "zod";
import type { ServiceRegistration } from "../service-registration.ts";
import type { Variable, VariableItems } from "../variable.ts";

export const MAX_QUERIES_PER_LOOKUP = 50;
/** Of one reply, so that a wide prefix cannot fill the region's memory. */
export const MAX_LOOKUP_BYTES = 16_000_000;
export const MAX_QUERY_NAME_LENGTH = 256;

/** `LookupRequest` to `LookupReply`; 404 if the node has no such allocation. */
export function lookupRoute(nodeId: string): string {
  return `/drover/v1/agent/${nodeId}/lookup`;
}

const name = z.string().max(MAX_QUERY_NAME_LENGTH);

/** Asks for instances that are only restarting as they were before. */
const ignoreRestarts = z.boolean().optional();

const querySchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("variable"), path: name, namespace: name.optional() }),
  z.object({ kind: z.literal("variables"), prefix: name, withItems: z.boolean() }),
  z.object({ kind: z.literal("service"), name, ignoreRestarts }),
  z.object({ kind: z.literal("services"), ignoreRestarts }),
  z.object({ kind: z.literal("nodes") }),
]);

/** What one task's templates and secrets need. A query that names no namespace is about the allocation's own. */
export const lookupRequestSchema = z.object({
  allocId: z.string().max(64),
  task: z.string().max(512),
  queries: z.array(querySchema).max(MAX_QUERIES_PER_LOOKUP),
});

export type Query = z.infer<typeof querySchema>;
export type LookupRequest = z.infer<typeof lookupRequestSchema>;

export interface OpenedVariable extends Omit<Variable, "lock"> {
  /** Empty in a list that did not ask for them. */
  readonly items: VariableItems;
}

export interface ServiceSummary {
  readonly name: string;
  readonly tags: readonly string[];
}

export interface NodeSummary {
  readonly id: string;
  readonly name: string;
  readonly address: string;
  readonly datacenter: string;
}

/** What each kind of query finds. Lists are sorted, and leave out what the task may not read. */
export interface Findings {
  variable: OpenedVariable | null;
  variables: readonly OpenedVariable[];
  service: readonly ServiceRegistration[];
  services: readonly ServiceSummary[];
  nodes: readonly NodeSummary[];
}

export interface Answer<Kind extends Query["kind"] = Query["kind"]> {
  /** What to watch in the poll, to learn when the answer may have changed. */
  readonly watchKey: string;
  readonly found: Findings[Kind];
  /** The task may not read this variable, so it is not told whether there is one. */
  readonly denied?: true;
}

export interface LookupReply {
  /** No answer is older than this index. */
  readonly index: number;
  /** In the order of the queries. */
  readonly answers: readonly Answer[];
}
