import * as z from "zod";
import { deviceGroupsSchema } from "../device.ts";
import { Refusal } from "../refusal.ts";
import { namedMap } from "./named-map.ts";

const name = z.string().min(1).max(128);
const amount = z
  .int()
  .min(0)
  .max(2 ** 40);
const port = z.int().min(1).max(65_535);
const textMap = namedMap(z.string().min(1).max(256), z.string().max(4096));

export const poolNameSchema = z.string().regex(/^[\w-]{1,128}$/, "must be 1 to 128 letters, digits, - or _");

/** What an agent finds out about its machine, and what its operator configured. */
export const nodeFingerprintSchema = z.object({
  id: z.guid(),
  name,
  datacenter: name.refine((text) => !text.includes("*"), "must not contain *"),
  pool: poolNameSchema,
  nodeClass: z.string().max(128),
  /** The address of the default host network. */
  address: z.string().min(1).max(64),
  attributes: textMap,
  staticMeta: textMap,
  /** Only the drivers that are switched on and were detected. */
  drivers: z.record(name, z.object({ healthy: z.boolean(), description: z.string().max(1024) })),
  /** Why each of those that are switched on, and cannot work on the machine, was not detected. */
  undetectedDrivers: z.record(name, z.string().max(1024)).optional(),
  capacity: z.object({
    cpuMhz: amount,
    memoryMb: amount,
    diskMb: amount,
    cores: z.int().min(1).max(4096),
    /** Its `node_max_allocs`. Absent for no limit. */
    allocations: amount.min(1).optional(),
  }),
  /** Kept back from allocations. */
  reserved: z.object({
    cpuMhz: amount,
    memoryMb: amount,
    diskMb: amount,
    ports: z.array(port).max(4096),
    /** By the region's numbers, and absent for none. Their share of the CPU is part of `cpuMhz`. */
    cores: z.array(z.int().min(0).max(4095)).max(4096).optional(),
  }),
  /** Addresses by the name that a port's `host_network` gives. */
  hostNetworks: namedMap(name, z.string().min(1).max(64)),
  hostVolumes: namedMap(name, z.object({ path: z.string().max(4096), readOnly: z.boolean() })),
  devices: deviceGroupsSchema.optional(),
  /** Absent for the usual range. */
  dynamicPorts: z
    .object({ first: port, last: port })
    .refine(({ first, last }) => first <= last, "must not end before it starts")
    .optional(),
  /** Tells a copy of the data directory from its original. `boot` also changes when the machine restarts. */
  machine: z.object({ id: z.string().max(64), boot: z.string().max(64) }).optional(),
});

export const USUAL_DYNAMIC_PORTS = { first: 20_000, last: 32_000 } as const;

export type NodeFingerprint = z.infer<typeof nodeFingerprintSchema>;

/** On a registration. Every request carries the node's own credential as its token. */
export const JOIN_TOKEN_HEADER = "X-Drover-Join-Token";

/** On a registration by a node that has joined before: the id of that cluster, or `UNKNOWN_CLUSTER`. */
export const CLUSTER_HEADER = "X-Drover-Cluster";
/** The node has allocations from a time before clusters had ids. */
export const UNKNOWN_CLUSTER = "unknown";

/** How the refusals of a registration begin. Only on `purged` and `copy` does an agent end its tasks. */
export const NOT_ADMITTED = {
  purged: "Permission denied: this node is not in the region",
  stranger: "Permission denied: the region does not know this node",
  otherCluster: "This is not the cluster that the node joined",
  copy: "Another machine is this node",
} as const;

export type Rejection = keyof typeof NOT_ADMITTED;

/** For a node that the region has no record of. One that it knows is its own, whatever that node last heard. */
export function checkCluster(joinedId: string | undefined, ownId: string | undefined): void {
  if (joinedId !== undefined && joinedId !== ownId) throw new Refusal(409, NOT_ADMITTED.otherCluster);
}

/** `lack` says what is wrong with its join token. */
export function notAdmitted(former: { readonly purged: boolean } | null | undefined, lack: string): Refusal {
  return new Refusal(403, `${former?.purged ? NOT_ADMITTED.purged : NOT_ADMITTED.stranger}, and ${lack}`);
}
