import { admitJob } from "../../../src/model/job/admit.ts";
import type { JobType } from "../../../src/model/job/job.ts";
import type { NodeFingerprint } from "../../../src/model/protocol/registration.ts";
import { targetValueCheck } from "../../support/scaling-policy.ts";
import type { Random } from "./random.ts";

const SECOND_NS = 1e9;
const SINGLE_WRITER = "single-node-single-writer";
export const COOLDOWN_SECONDS = 45;
export const RACKS = ["r1", "r2", "r3"] as const;
export const POOLS = ["default", "default", "default", "blue"] as const;
const USUAL_TYPES: readonly [JobType, ...JobType[]] = [
  "service",
  "service",
  "service",
  "service",
  "system",
  "batch",
  "sysbatch",
];
export const DATACENTERS = ["east", "west"] as const;

const rack = (Operand: string, RTarget: string) => ({ LTarget: "${meta.rack}", Operand, RTarget });
const placements = (random: Random) =>
  random.pick([
    [rack("=", random.pick(RACKS))],
    [rack("!=", random.pick(RACKS))],
    [rack("=", "nowhere")],
    [rack("distinct_property", random.pick(["1", "2"]))],
    [{ Operand: "distinct_hosts" }],
  ]);

/** Each trait of a job, with the way to draw a value for it. Together they cover every class of field. */
const JOB_TRAITS = {
  priority: (random: Random) => random.pick([20, 50, 80]),
  pool: (random: Random) => random.pick(["default", "blue", "all"]),
  datacenters: (random: Random) => random.pick([["east"], ["west"], ["east", "west"], ["*"]]),
  jobConstraints: placements,
  meta: (random: Random) => ({ release: String(random.between(1, 3)) }),
  secondGroup: () => true,
  gang: () => true,
};

const GROUP_TRAITS = {
  count: (random: Random) => random.between(0, 6),
  build: (random: Random) => String(random.between(1, 1000)),
  temper: (random: Random) => random.pick(["crashes", "sick", "well"]),
  driver: () => "docker",
  memory: (random: Random) => random.pick([200, 400, 700]),
  cores: () => 1,
  devices: (random: Random) => ({
    Count: random.pick([1, 1, 2]),
    ...random.pick<object>([
      { Name: "gpu" },
      { Name: "nvidia/gpu", Affinities: [{ LTarget: "${device.model}", Operand: "=", RTarget: "large", Weight: 50 }] },
      { Name: "nvidia/gpu", Constraints: [{ LTarget: "${device.attr.memory}", Operand: ">", RTarget: "20 GiB" }] },
      { Name: "nvidia/gpu/small" },
    ]),
  }),
  killTimeout: (random: Random) => random.between(1, 20) * SECOND_NS,
  constraints: placements,
  affinities: (random: Random) => [{ ...rack("=", random.pick(RACKS)), Weight: random.pick([-50, 80]) }],
  spreads: (random: Random) => [{ Attribute: random.pick(["${meta.rack}", "${node.datacenter}"]) }],
  network: (random: Random) =>
    random.pick([
      { ReservedPorts: [{ Label: "web", Value: random.pick([80, 81]) }] },
      { DynamicPorts: [{ Label: "web" }] },
    ]),
  disk: (random: Random) => ({ Sticky: true, Migrate: random.chance(0.6) }),
  volume: (random: Random) => ({ data: { Type: "host", Source: "data", ReadOnly: random.chance(0.5) } }),
  vault: (random: Random) => ({
    Type: "host",
    ...random.pick<object>([
      { Source: "vault" },
      { Source: "vault", Sticky: true },
      { Source: "vault", Sticky: true },
      { Source: "data" },
    ]),
    ...random.pick<object>([{ AccessMode: SINGLE_WRITER }, { AccessMode: SINGLE_WRITER }, {}, { ReadOnly: true }]),
  }),
  scaling: (random: Random) => ({ Min: random.between(0, 2), Max: random.between(3, 9) }),
  maxParallel: (random: Random) => random.between(0, 3),
  canary: (random: Random) => ({ Canary: random.between(1, 2), AutoPromote: random.chance(0.4) }),
  autoRevert: () => true,
  manualHealth: () => true,
  progressDeadline: (random: Random) => random.pick([0, 45 * SECOND_NS]),
  migrateParallel: (random: Random) => random.between(0, 3),
  timeLimit: (random: Random) => random.pick([5, 30, 120]) * SECOND_NS,
  retries: (random: Random) => random.between(0, 2),
  disconnect: (random: Random) =>
    random.pick([
      { LostAfter: random.pick([40, 300]) * SECOND_NS, Replace: random.chance(0.7) },
      { LostAfter: 300 * SECOND_NS, Reconcile: random.pick(["keep_original", "keep_replacement", "longest_running"]) },
      { StopOnClientAfter: 20 * SECOND_NS },
    ]),
};

type Drawn<Traits extends Record<string, (random: Random) => unknown>> = {
  [Name in keyof Traits]?: ReturnType<Traits[Name]>;
};
type GroupSketch = Drawn<typeof GROUP_TRAITS>;

/** Those that any run may draw. Devices, dynamic volumes and scaling have scenarios of their own. */
export const TRAITS = Object.keys({ ...JOB_TRAITS, ...GROUP_TRAITS }).filter(
  (trait) => !["devices", "vault", "scaling"].includes(trait),
);

export interface JobSketch extends Drawn<typeof JOB_TRAITS> {
  readonly id: string;
  readonly type: JobType;
  readonly launch: "itself" | "periodic" | "dispatch";
  readonly groups: [GroupSketch, GroupSketch];
  /** Counts and budgets are multiplied by it. */
  scale?: number;
  /** How many tasks each group has beside its main one. */
  sidecars?: number;
  maxRunning?: number;
}

export function sketchJob(random: Random, id: string, traits: readonly string[], types = USUAL_TYPES) {
  const type = random.pick(types);
  const launch = type.endsWith("batch") ? random.pick(["itself", "itself", "periodic", "dispatch"] as const) : "itself";
  const sketch: JobSketch = { id, type, launch, groups: [{ count: random.between(1, 5) }, {}] };
  for (const trait of traits) editJob(random, sketch, trait);
  return sketch;
}

export function sketchRival(random: Random, id: string): JobSketch {
  const group = { count: random.between(3, 5), memory: random.pick([200, 400]), spreads: GROUP_TRAITS.spreads(random) };
  return { id, type: "service", launch: "itself", pool: "all", groups: [group, {}] };
}

/** A service with more allocations than one slice of an evaluation places. */
export function sketchBulk(random: Random): JobSketch {
  const group = { count: 3, maxParallel: random.between(1, 3), migrateParallel: 1 };
  const size = { scale: random.between(700, 800), sidecars: random.between(1, 2) };
  return { id: "bulk", type: "service", launch: "itself", pool: "all", groups: [group, {}], ...size };
}

/** Gives one trait a new value, or takes it away. */
export function editJob(random: Random, sketch: JobSketch, trait: string) {
  const ofJob = Object.hasOwn(JOB_TRAITS, trait);
  const target = ofJob ? sketch : sketch.groups[sketch.secondGroup ? random.between(0, 1) : 0];
  const draw = Reflect.get(ofJob ? JOB_TRAITS : GROUP_TRAITS, trait);
  const removes = Reflect.get(target as object, trait) !== undefined && random.chance(0.4);
  Reflect.set(target as object, trait, removes ? undefined : draw(random));
}

export function buildJob(sketch: JobSketch) {
  const groups = sketch.groups.slice(0, sketch.secondGroup ? 2 : 1);
  const job = {
    ID: sketch.id,
    Type: sketch.type,
    Priority: sketch.priority,
    AllAtOnce: sketch.gang,
    NodePool: sketch.pool,
    Datacenters: sketch.datacenters,
    Constraints: sketch.jobConstraints,
    Meta: sketch.meta,
    Periodic: sketch.launch === "periodic" ? { Specs: ["*/3 * * * *"], ProhibitOverlap: !sketch.meta } : null,
    ParameterizedJob: sketch.launch === "dispatch" ? { MaxRunning: sketch.maxRunning } : null,
    TaskGroups: groups.map((group, position) => buildGroup(sketch, group, position === 0 ? "a" : "b")),
  };
  return admitJob(JSON.parse(JSON.stringify(job))).job;
}

function buildGroup({ type, scale = 1, sidecars = 0 }: JobSketch, group: GroupSketch, Name: string) {
  const everyNode = type === "system" || type === "sysbatch";
  const { count = 2, driver = "raw_exec", disconnect } = group;
  const task = {
    Name: "main",
    Driver: driver,
    Config: driver === "docker" ? { image: "app" } : { command: "app" },
    Env: { BUILD: group.build, TEMPER: group.temper },
    KillTimeout: group.killTimeout,
    Resources: {
      MemoryMB: group.memory ?? 100,
      Devices: group.devices && [group.devices],
      ...(group.cores ? { Cores: group.cores } : { CPU: 200 }),
    },
  };
  const sidecar = { Driver: "raw_exec", Config: { command: "helper" }, Resources: { MemoryMB: 16, CPU: 50 } };
  return {
    Name,
    Count: everyNode ? Math.min(1, count) : count * scale,
    ...scalingOf(group, count),
    Constraints: group.constraints,
    Networks: group.network && [group.network],
    EphemeralDisk: group.disk,
    MaxRunDuration: type.endsWith("batch") ? group.timeLimit : undefined,
    Volumes: volumesOf(group),
    Disconnect: everyNode && disconnect && "StopOnClientAfter" in disconnect ? null : disconnect,
    Tasks: [task, ...Array.from({ length: sidecars }, (_, number) => ({ ...sidecar, Name: `sidecar${number}` }))],
    ...(!everyNode && { Affinities: group.affinities, Spreads: group.spreads }),
    ...policiesOf(type, group, scale),
  };
}

function scalingOf({ scaling }: GroupSketch, count: number) {
  if (!scaling) return {};
  const check = [targetValueCheck("avg_cpu-allocated", { target: 50 })];
  const Policy = { cooldown: `${COOLDOWN_SECONDS}s`, evaluation_interval: "5s", check };
  return { Count: Math.min(scaling.Max, Math.max(scaling.Min, count)), Scaling: { ...scaling, Policy } };
}

/** No canary could share a sticky volume that has a single writer. */
function volumesOf({ vault, volume, canary }: GroupSketch) {
  if (!vault) return volume;
  return { vault: canary && "Sticky" in vault ? { ...vault, AccessMode: undefined } : vault };
}

function policiesOf(type: JobType, group: GroupSketch, scale: number) {
  const scaled = (budget: number | undefined) => (scale === 1 ? budget : (budget ?? 1) * scale);
  const health = { MinHealthyTime: 3 * SECOND_NS, HealthyDeadline: 20 * SECOND_NS };
  const Update = {
    ...health,
    ...group.canary,
    ...(type === "system" && group.canary && { Canary: group.canary.Canary * 30 }),
    MaxParallel: scaled(group.maxParallel),
    AutoRevert: group.autoRevert,
    HealthCheck: group.manualHealth ? "manual" : "checks",
    ProgressDeadline: group.progressDeadline ?? 120 * SECOND_NS,
  };
  const ReschedulePolicy = {
    Unlimited: group.retries === undefined,
    Attempts: group.retries ?? 0,
    Interval: 3600 * SECOND_NS,
    Delay: 10 * SECOND_NS,
    DelayFunction: "exponential",
    MaxDelay: 80 * SECOND_NS,
  };
  const Migrate = { ...health, MaxParallel: scaled(group.migrateParallel) };
  const byType = { service: { Update, Migrate, ReschedulePolicy }, system: { Update }, batch: { ReschedulePolicy } };
  return type === "sysbatch" ? {} : byType[type];
}

export function sketchNode(random: Random, number: number): NodeFingerprint {
  const healthy = { healthy: true, description: "" };
  return {
    id: random.id(),
    name: `n${number}`,
    datacenter: random.pick(DATACENTERS),
    pool: random.pick(POOLS),
    nodeClass: "",
    address: `10.0.${number >> 8}.${number & 255}`,
    attributes: {},
    staticMeta: { rack: random.pick(RACKS) },
    drivers: random.chance(0.85) ? { raw_exec: healthy, docker: healthy } : { raw_exec: healthy },
    capacity: { cpuMhz: 4000, memoryMb: random.pick([900, 1500, 3000]), diskMb: 5000, cores: 4 },
    reserved: { cpuMhz: 0, memoryMb: random.pick([0, 100]), diskMb: 0, ports: [] },
    hostNetworks: {},
    hostVolumes: random.chance(0.7) ? { data: { path: "/data", readOnly: random.chance(0.2) } } : {},
  };
}
