import * as z from "zod";
import { allocatedDevicesSchema } from "../device.ts";
import { volumeOrderSchema } from "../protocol/volumes.ts";
import { countMap, flag, list, map, number, text, textList, textMap } from "./fields.ts";
import { specificationSchema } from "./job.ts";

// The server's side of the agent protocol. The requests are in `../protocol`.

export const heartbeatReplySchema = z.object({ heartbeatTtlMs: number });

export const registrationReplySchema = heartbeatReplySchema.extend({ region: text, clusterId: text });

/** How the agent judges an allocation's health. A new epoch starts the judging afresh. */
const healthPolicySchema = z.object({
  epoch: number,
  /** With `manual` the agent gives no verdict. */
  check: z.enum(["checks", "task_states", "manual"]),
  minHealthyMs: number,
  deadlineMs: number,
});

const portSchema = z.object({
  label: text,
  value: number,
  to: number,
  hostIp: text,
  task: text.optional(),
  shared: z.literal(true).optional(),
});

const diskSourceSchema = z.object({
  allocId: text,
  via: z.enum(["undecided", "local", "download", "empty"]),
  note: text.optional(),
});

/** All that an agent needs to know of one allocation. After each new revision it reports the allocation again. */
const assignmentSchema = z.object({
  id: text,
  revision: number,
  namespace: text,
  jobId: text,
  group: text,
  index: number,
  /** The key into `PollReply.jobs`. It changes in an in-place update, which restarts nothing. */
  versionId: number,
  jobVersion: number,
  /** How often its slot has been rescheduled of late. */
  retries: number.optional(),
  /** These two, and `hasSlotDisk`, are for the agent to declare after a restore. Release 0.1.0 saved none of them. */
  createIndex: number.optional(),
  createdAtMs: number.optional(),
  /** How long ago it was created, if its group has a `max_run_duration`. */
  ageMs: number.optional(),
  /**
   * `prepare`: pull images, report `prepared`, and start nothing yet.
   * `run`: put the disk in place, then run the tasks.
   * `stop`: end the tasks, or never start them, and report `complete`. Keep the folder while it is assigned.
   */
  action: z.enum(["prepare", "run", "stop"]),
  stopReason: text,
  skipShutdownDelay: flag,
  /** Its job was purged, or its drain's deadline has passed, so a `poststop` task may not go on for ever. */
  limitPoststop: z.literal(true).optional(),
  canary: flag,
  ports: list(portSchema),
  cores: map(list(number)),
  devices: list(allocatedDevicesSchema).optional(),
  /** Whether tasks may use up to their `memory_max`. */
  memoryOversubscription: flag,
  /** Null for batch and sysbatch jobs. */
  health: healthPolicySchema.nullable(),
  /** A template restart may go ahead once this reaches the `restartWanted` that the agent reported. */
  restartGranted: number,
  /** The last report's `sequence`, which an agent that has lost its notes must count on from. */
  reportSequence: number.optional(),
  /** Where `alloc/data` and each task's `local` come from. Never `undecided` when the action is `run`. */
  disk: diskSourceSchema.nullable(),
  /** Once the tasks have exited, send the disk to R2 and report `upload`. */
  uploadDisk: flag,
  /** The region's latest restore, which has none of the uploads from before it. */
  restoreId: text.optional(),
  hasSlotDisk: flag.optional(),
  /** Once the tasks have exited, delete the disk. An agent never deletes a sticky disk without this. */
  discardDisk: z.literal(true).optional(),
});

/** The parts of a node that the region decides. */
const nodeViewSchema = z.object({
  revision: number,
  meta: textMap,
  draining: flag,
  /** The latest restore, after which the revisions and indexes that the agent held mean nothing any more. */
  restoreId: text.optional(),
  clusterId: text,
  /**
   * The region has been restored. Before it obeys anything, the agent declares these allocations, and all that were
   * made after this index.
   */
  declare: z.object({ afterIndex: number, allocIds: textList }).optional(),
});

export const pollReplySchema = heartbeatReplySchema.extend({
  /** The node's whole set, as revisions by id. The agent declares whatever else runs or has a disk, and may collect the rest. */
  allocations: countMap,
  /** Only those whose revision the agent lacks. */
  assignments: list(assignmentSchema),
  /** The specifications that `assignments` refer to, by version id. */
  jobs: map(specificationSchema),
  position: z.object({ loadedAtMs: number, index: number }),
  node: nodeViewSchema,
  /** All the node's dynamic host volumes, if `node` has a new revision. To leave one out is no order to delete it. */
  volumes: list(volumeOrderSchema).optional(),
  /** The watch keys that may have changed since the given index. */
  changed: textList,
  /** Ids of relay requests (logs, files, exec, statistics) for the agent to dial out to. An id may come twice. */
  relays: textList,
  /** After a failed poll, wait a random part of this, so that a region that restarts is not met by every node at once. */
  reconnectWithinMs: number,
  /** How often to report usage. Absent while nobody wants it. */
  usageEveryMs: number.optional(),
});

export const forgottenReplySchema = z.object({
  allocIds: textList,
  /** The index at which this was read, to watch for the next collection from. */
  index: number,
});

export const identityReplySchema = z.object({
  /** A signed JWT. */
  token: text,
  /** A duration, as the node's clock may differ from the server's. */
  lifetimeMs: number,
});

export const certificateReplySchema = z.object({
  certificate: text.describe("In PEM."),
  root: text.describe("The certificate that those of the region's sidecars are verified with."),
  renewInMs: number,
});

const answerSchema = z.object({
  watchKey: text,
  found: z.unknown().describe("A variable, or a list of variables, instances, services or nodes, as the query asks."),
  denied: z.literal(true).optional(),
});

export const lookupReplySchema = z.object({ index: number, answers: list(answerSchema) });

const partSchema = z.object({
  name: text,
  revision: text,
  value: z.unknown().describe("A service's instances, a node, or whatever else the topic is made of."),
});

export const discoveryReplySchema = z.object({
  index: number,
  clusterId: text,
  watchKeys: textList,
  changed: list(partSchema),
  removed: textList,
  denied: z.literal(true).optional(),
  inDoubt: z.literal(true).optional(),
});

export type HeartbeatReply = z.infer<typeof heartbeatReplySchema>;
export type RegistrationReply = z.infer<typeof registrationReplySchema>;
export type HealthPolicy = z.infer<typeof healthPolicySchema>;
export type Assignment = z.infer<typeof assignmentSchema>;
export type NodeView = z.infer<typeof nodeViewSchema>;
export type PollReply = z.infer<typeof pollReplySchema>;
/** What the empty reply to a poll over HTTP would have told a node, whose poll over a socket stays open. */
export type Renewal = Pick<PollReply, "position" | "reconnectWithinMs">;
export type ForgottenReply = z.infer<typeof forgottenReplySchema>;
export type IdentityReply = z.infer<typeof identityReplySchema>;
export type CertificateReply = z.infer<typeof certificateReplySchema>;
