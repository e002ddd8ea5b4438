import { z } from "zod";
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
  capacity: z.object({ cpuMhz: amount, memoryMb: amount, diskMb: amount, cores: z.int().min(1).max(4096) }),
  /** Kept back from allocations. */
  reserved: z.object({ cpuMhz: amount, memoryMb: amount, diskMb: amount, ports: z.array(port).max(4096) }),
  /** Addresses by the name that a port's `host_network` gives. */
  hostNetworks: namedMap(name, z.string().min(1).max(64)),
  hostVolumes: namedMap(name, z.object({ path: z.string().max(4096), readOnly: z.boolean() })),
});

export type NodeFingerprint = z.infer<typeof nodeFingerprintSchema>;

export interface HeartbeatReply {
  readonly heartbeatTtlMs: number;
}

export interface RegistrationReply extends HeartbeatReply {
  readonly region: string;
}

/** On a registration. Every request carries the node's own credential as its token. */
export const JOIN_TOKEN_HEADER = "X-Drover-Join-Token";

/** How a 403 begins when the node is not in the region and cannot join it. */
export const NOT_A_MEMBER = "Permission denied: this node is not in the region";
