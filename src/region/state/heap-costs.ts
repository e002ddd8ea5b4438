// What records take of workerd's heap, where a pointer has 4 bytes. Each estimate includes all that the region derives
// from the record, such as its entries in indexes. test/region/heap.test.ts holds them against the measured heap.
import type { Allocation } from "../../model/allocation.ts";
import { sum } from "../../model/counts.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { JobVersion } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import { characterBytes } from "../../model/record-bytes.ts";
import type { Kind, Records } from "../../model/records.ts";
import { type Demand, portCount } from "../../scheduler/index.ts";
import { USUAL_ALLOCATION_FIELDS } from "./compactor.ts";

const POINTER_BYTES = 4;
/** Of a string, an object, or a number that is no small integer. */
const HEADER_BYTES = 12;
const ARRAY_BYTES = 24;
const LARGEST_SMALL_INTEGER = 2 ** 30 - 1;
/** Beside its name: a hash table's entry with its share of the empty ones, or a hidden class. */
const NAMED_ENTRY_BYTES = 72;
/** The fields whose keys are the user's. Any other object shares its keys with all of its type. */
const NAMED_MAPS: ReadonlySet<string> = new Set([
  ...["Meta", "CanaryMeta", "Env", "Config", "Header", "GetterOptions", "GetterHeaders", "TaggedAddresses", "Policy"],
  ...["meta", "staticMeta", "dynamicMeta", "hostNetworks", "exitCodes", "parameters"],
]);
/** No type has more fields, so an object that does is such a map too. */
const MOST_FIELDS = 64;

/** 112 for the object, 36 for the score and times that it does not share, 48 for its id, and up to 75 in three maps. */
const ALLOCATION_BYTES = 270;
/** For one that is placed by itself, and so shares its evaluation's id, and little else, with no other. */
const LONE_ALLOCATION_BYTES = 120;
/** In the ledger, for a port, a core or a device. */
const CLAIM_BYTES = 90;
const EXPECTED_PORT_BYTES = 100 + CLAIM_BYTES;
/** Its claim quotes its id, which for a GPU has 40 characters. */
const DEVICE_CLAIM_BYTES = CLAIM_BYTES + 60;
const EXPECTED_DEVICE_BYTES = 120 + DEVICE_CLAIM_BYTES;
const EXPECTED_SERVICE_BYTES = 900;
/** In `Indexes.dependants`. */
const DEPENDENCY_BYTES = 120;
/** For each group of a version: its `Demand`, and what is compiled for that unless its base has it. */
const DEMAND_BYTES = 120;
const COMPILED_GROUP_BYTES = 400;
const COMPILED_RULE_BYTES = 60;

/** For a record's key, its entry in its table, and whatever else is kept for each. */
const UPKEEP_BYTES: { readonly [K in Kind]?: number } = {
  job: 600,
  evaluation: 400,
  service: 300,
  volume: 300,
  volumeClaim: 400,
};
const USUAL_UPKEEP_BYTES = 150;
/** Also its load, its heartbeat, and its places in the scheduler's caches. */
const NODE_UPKEEP_BYTES = 700;

/** As if it shared nothing with other values. */
export function heapBytes(value: unknown, hasOwnKeys = false): number {
  if (typeof value === "string") return value.length < 2 ? 0 : HEADER_BYTES + characterBytes(value) + 2;
  if (typeof value === "number") {
    return Number.isInteger(value) && Math.abs(value) <= LARGEST_SMALL_INTEGER ? 0 : HEADER_BYTES;
  }
  if (typeof value !== "object" || value === null) return 0;
  if (Array.isArray(value)) {
    let bytes = ARRAY_BYTES;
    for (const item of value) bytes += POINTER_BYTES + heapBytes(item, hasOwnKeys);
    return bytes;
  }
  let bytes = HEADER_BYTES;
  let count = 0;
  let keyBytes = 0;
  for (const key in value) {
    bytes += fieldBytes(key, (value as Record<string, unknown>)[key], hasOwnKeys);
    keyBytes += NAMED_ENTRY_BYTES + key.length;
    count++;
  }
  return hasOwnKeys || count > MOST_FIELDS ? bytes + keyBytes : bytes;
}

function fieldBytes(key: string, value: unknown, inNamedMap = false): number {
  return POINTER_BYTES + heapBytes(value, inNamedMap || (typeof value === "object" && NAMED_MAPS.has(key)));
}

/** Of one that the `Compactor` has made. */
function allocationBytes(alloc: Allocation): number {
  let bytes = ALLOCATION_BYTES;
  let position = 0;
  for (const field in alloc) {
    if (++position > USUAL_ALLOCATION_FIELDS) bytes += POINTER_BYTES + fieldBytes(field, Reflect.get(alloc, field));
  }
  if (alloc.previousId || JOB_TYPES[alloc.jobType].onEveryNode) bytes += LONE_ALLOCATION_BYTES;
  if (alloc.ports) bytes += alloc.ports.length * CLAIM_BYTES;
  for (const { ids } of alloc.devices ?? []) bytes += sum(ids.map((id) => CLAIM_BYTES + id.length));
  if (alloc.cores) bytes += Object.values(alloc.cores).flat().length * CLAIM_BYTES;
  return bytes + (alloc.waitsFor?.length ?? 0) * DEPENDENCY_BYTES;
}

function nodeBytes(node: Node): number {
  return heapBytes(node.meta === node.staticMeta ? { ...node, meta: null } : node) + NODE_UPKEEP_BYTES;
}

/** A derived version shares with its base all that it does not change. */
function versionBytes(version: JobVersion): number {
  const { spec, derivation } = version;
  const groups = spec.TaskGroups.length;
  const inheritedRules = spec.Constraints.length + spec.Affinities.length + spec.Spreads.length;
  const compiled = groups * (COMPILED_GROUP_BYTES + inheritedRules * COMPILED_RULE_BYTES);
  const upkeep = 2 * USUAL_UPKEEP_BYTES + groups * DEMAND_BYTES;
  if (!derivation) return heapBytes(version) + compiled + upkeep;
  const ownFields = Object.keys(spec).length * POINTER_BYTES;
  const ownMeta = derivation.meta ? Object.keys(spec.Meta).length * NAMED_ENTRY_BYTES : 0;
  return heapBytes({ ...version, spec: null }) + ownFields + ownMeta + (derivation.counts ? compiled : 0) + upkeep;
}

/** The same record always costs the same, so nothing has to be remembered about it. */
export function heapCostOf<K extends Kind>(kind: K, record: Records[K] | undefined): number {
  if (!record) return 0;
  if (kind === "allocation") return allocationBytes(record as Allocation);
  if (kind === "node") return nodeBytes(record as Node);
  if (kind === "version") return versionBytes(record as JobVersion);
  return heapBytes(record) + (UPKEEP_BYTES[kind] ?? USUAL_UPKEEP_BYTES);
}

/** Of one that has yet to be placed. */
export function expectedAllocationBytes(demand: Demand): number {
  let bytes = ALLOCATION_BYTES + portCount(demand) * EXPECTED_PORT_BYTES + demand.amounts.cores * CLAIM_BYTES;
  for (const { count } of demand.requirements.devices) bytes += count * EXPECTED_DEVICE_BYTES;
  return bytes;
}

/** Of the services that it will register. */
export function expectedServiceBytes({ group }: Demand): number {
  return (group.Services.length + sum(group.Tasks.map((task) => task.Services.length))) * EXPECTED_SERVICE_BYTES;
}
