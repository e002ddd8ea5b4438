import * as z from "zod";
import { allocatedDevicesSchema } from "../device.ts";
import { namedMap } from "./named-map.ts";

export const MAX_DECLARED_PER_REQUEST = 200;

const name = z.string().min(1).max(512);
const count = z.int().min(0).max(1e15);

const portSchema = z.object({
  label: name,
  value: z.int().min(0).max(65_535),
  to: z.int().min(-1).max(65_535),
  hostIp: z.string().max(64),
  task: name.optional(),
  shared: z.literal(true).optional(),
});

/** What an agent remembers of every allocation, even after its folder has gone. */
const pastAllocationSchema = z.object({
  id: z.guid(),
  namespace: name,
  jobId: name,
  group: name,
  index: count,
  versionId: z.int(),
  createIndex: count,
  createdAtMs: count,
  retries: z.int().min(0).max(100_000).optional(),
  /** `stopped` was told to stop, and so did not run its course, whether or not it has exited yet. */
  outcome: z.enum(["running", "stopped", "complete", "failed", "timed-out"]),
  /** As in a report. */
  diskReceived: z.boolean(),
});

/** Of one that has not exited, or that has a disk: what the region needs to take it into its records. */
const presenceSchema = z.object({
  hasExited: z.boolean(),
  jobVersion: count,
  revision: count,
  ports: z.array(portSchema).max(65_535),
  cores: namedMap(name, z.array(z.int().min(0).max(4096)).max(4096)),
  devices: z.array(allocatedDevicesSchema).max(4096).optional(),
  diskBytes: count.nullable(),
  hasSlotDisk: z.boolean(),
});

const declaredSchema = pastAllocationSchema.extend({ presence: presenceSchema.optional() });

/** An agent tells the region of allocations that the region may not know of, instead of guessing what it wants. */
export const declarationSchema = z.object({
  allocations: z.array(declaredSchema).max(MAX_DECLARED_PER_REQUEST),
  /** The specification of those that have a `presence`, which all have the same one. */
  job: z.looseObject({ ID: name, Name: name }).optional(),
  /** The restore that asked for it. */
  restoreId: z.string().max(64).optional(),
  /** Nothing more follows for that restore. */
  isLast: z.boolean().optional(),
});

export type PastAllocation = z.infer<typeof pastAllocationSchema>;
export type Presence = z.infer<typeof presenceSchema>;
export type Declared = z.infer<typeof declaredSchema>;
export type Declaration = z.infer<typeof declarationSchema>;
