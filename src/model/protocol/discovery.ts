import * as z from "zod";
import type { Workload } from "../acl/credentials.ts";
import type { Intention } from "../intention.ts";
import type { ServiceRegistration } from "../service-registration.ts";
import { MAX_QUERY_NAME_LENGTH, type NodeSummary } from "./lookup.ts";

/** `DiscoveryRequest` to `DiscoveryReply`; 404 if the region does not know the node. */
export function discoveryRoute(nodeId: string): string {
  return `/drover/v1/agent/${nodeId}/discovery`;
}

const name = z.string().max(MAX_QUERY_NAME_LENGTH);

/** Something that a node follows as a whole. It comes in named parts, so that a change sends only what changed. */
const topicSchema = z.discriminatedUnion("kind", [
  /** All of a namespace's services, or only the one named. */
  z.object({ kind: z.literal("services"), namespace: name, name: name.optional() }),
  z.object({ kind: z.literal("nodes") }),
  z.object({ kind: z.literal("intentions"), namespace: name }),
  z.object({ kind: z.literal("grants"), namespace: name }),
]);

export const discoveryRequestSchema = z.object({
  topic: topicSchema,
  /** The name and revision of each part that the node has. */
  known: z.array(z.tuple([z.string().max(512), z.string().max(128)])),
});

export type Topic = z.infer<typeof topicSchema>;
export type DiscoveryRequest = z.infer<typeof discoveryRequestSchema>;

/** How a policy that is attached to tasks changes what they may learn of services and nodes. */
export interface TaskGrant {
  readonly workload: Workload;
  readonly deniesServices: boolean;
  readonly nodes: "read" | "deny" | null;
}

/** The only grant of a region without ACLs. No policy can have this name. */
export const OPEN_GRANT = "";

/** What one part of each kind of topic is. */
export interface Parts {
  /** By the service's name: every instance, whatever its health. `isDiscoverable` says which to hand out. */
  services: readonly ServiceRegistration[];
  /** By id: the ready nodes. */
  nodes: NodeSummary;
  /** By the namespace's name: all its rules, which only make sense together. */
  intentions: readonly Intention[];
  /** By the name of the policy. */
  grants: TaskGrant;
}

export interface Part<Kind extends Topic["kind"] = Topic["kind"]> {
  readonly name: string;
  readonly revision: string;
  readonly value: Parts[Kind];
}

export interface DiscoveryAnswer<Kind extends Topic["kind"] = Topic["kind"]> {
  readonly clusterId: string;
  /** What to watch in the poll, to learn when the answer may have changed. */
  readonly watchKeys: readonly string[];
  /** The parts that the node lacks, or has another revision of. */
  readonly changed: readonly Part<Kind>[];
  /** Those of the known parts that are no more. */
  readonly removed: readonly string[];
  /** The node may not read this topic. */
  readonly denied?: true;
  /** Many nodes are silent, or the region has been restored, so what it lacks may well be there. */
  readonly inDoubt?: true;
}

export interface DiscoveryReply<Kind extends Topic["kind"] = Topic["kind"]> extends DiscoveryAnswer<Kind> {
  readonly index: number;
}
