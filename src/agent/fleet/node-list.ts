import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { hashOf, NODE_CREDENTIAL_PREFIX, nodeIdOf } from "../../model/acl/secrets.ts";
import { deviceGroupSchema, deviceGroupsSchema } from "../../model/device.ts";
import { NOMAD_VERSION } from "../../model/nomad-version.ts";
import { type NodeFingerprint, nodeFingerprintSchema } from "../../model/protocol/registration.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import { BUILT_IN_PROVIDER_ATTRIBUTES } from "../secrets/providers.ts";

const CORE_MHZ = 2000;
const DISK_MB = 1_000_000;

const { shape } = nodeFingerprintSchema;

const { vendor, type, model, attributes } = deviceGroupSchema.shape;

const devicesSketchSchema = z.strictObject({
  vendor: vendor.default("nvidia"),
  type: type.default("gpu"),
  model,
  count: z.int().min(1).max(64).default(1),
  attributes: attributes.default({}),
});

const devicesSchema = z
  .array(devicesSketchSchema)
  .transform(
    (sketches): z.input<typeof deviceGroupsSchema> =>
      sketches.map(({ count, ...group }, position) => {
        const instances = Array.from({ length: count }, (_, index) => ({ id: `${group.type}-${position}-${index}` }));
        return { ...group, instances };
      }),
  )
  .pipe(deviceGroupsSchema);

const sketchSchema = z.strictObject({
  name: shape.name,
  datacenter: shape.datacenter.default("dc1"),
  pool: shape.pool.default("default"),
  meta: shape.staticMeta.default({}),
  cpu: shape.capacity.shape.cpuMhz.default(4000),
  memory: shape.capacity.shape.memoryMb.default(8192),
  devices: devicesSchema.optional(),
});

/**
 * It follows from the name, so that a fleet that is started again is the same nodes. Without a join token anyone could
 * work it out, so it is then not of a form that a server with a root secret would ever take.
 */
export function credentialOf(name: string, joinToken: string | null): string {
  const digest = hashOf(`hollow ${name} ${joinToken}`);
  return joinToken === null ? digest : NODE_CREDENTIAL_PREFIX + digest;
}

function fingerprintOf(
  sketch: z.output<typeof sketchSchema>,
  position: number,
  joinToken: string | null,
): NodeFingerprint {
  const { name, datacenter, pool, meta, cpu, memory, devices } = sketch;
  const cores = Math.min(4096, Math.ceil(cpu / CORE_MHZ) || 1);
  // On loopback, so that nothing which follows a service's address reaches a stranger.
  const address = `127.${1 + (position >> 16)}.${(position >> 8) & 255}.${position & 255}`;
  return {
    id: nodeIdOf(credentialOf(name, joinToken)),
    name,
    datacenter,
    pool,
    nodeClass: "",
    address,
    attributes: {
      "kernel.name": "linux",
      "kernel.arch": "x86_64",
      "cpu.arch": "amd64",
      "cpu.numcores": `${cores}`,
      "cpu.totalcompute": `${cpu}`,
      "memory.totalbytes": `${memory * BYTES_PER_MB}`,
      "driver.raw_exec": "1",
      "nomad.version": NOMAD_VERSION,
      "nomad.service_discovery": "true",
      ...BUILT_IN_PROVIDER_ATTRIBUTES,
      "unique.hostname": name,
      "unique.network.ip-address": address,
    },
    staticMeta: meta,
    drivers: { raw_exec: { healthy: true, description: "Hollow: it runs nothing" } },
    capacity: { cpuMhz: cpu, memoryMb: memory, diskMb: DISK_MB, cores },
    reserved: { cpuMhz: 0, memoryMb: 0, diskMb: 0, ports: [] },
    hostNetworks: {},
    hostVolumes: {},
    devices,
  };
}

/** Reads `[{ name, datacenter, pool, meta, cpu, memory, devices }]`. */
export function readNodeList(input: unknown, joinToken: string | null): NodeFingerprint[] {
  const parsed = z.array(sketchSchema).min(1).safeParse(input);
  if (!parsed.success) {
    const faults = parsed.error.issues.slice(0, 5).map(({ path, message }) => `${toDotPath(path)} ${message}`);
    throw new Error(faults.join("; ").trim());
  }
  const names = new Set<string>();
  for (const { name } of parsed.data) {
    if (names.has(name)) throw new Error(`two nodes are named "${name}"`);
    names.add(name);
  }
  return parsed.data.map((sketch, position) => fingerprintOf(sketch, position, joinToken));
}
