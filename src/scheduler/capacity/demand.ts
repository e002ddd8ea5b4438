import { toMs } from "../../model/job/duration.ts";
import type { Job, Network, Port, TaskGroup, VolumeRequest } from "../../model/job/job.ts";
import { providerConstraints } from "../../model/job/secrets.ts";
import { hasSidecars } from "../../model/job/sidecars.ts";
import type { JobRef, JobVersion } from "../../model/job-record.ts";
import type { VolumeClaim } from "../../model/volume.ts";
import { type DeviceNeed, deviceNeedsOf } from "./device-needs.ts";
import {
  type AffinityTest,
  affinityTests,
  constraintTests,
  type DistinctRule,
  distinctRules,
  type NodeTest,
  type SpreadRule,
  scaled,
  spreadsOf,
} from "./placement-rules.ts";
import { type Amounts, amountsBy, DIMENSIONS } from "./resources.ts";

export interface PortRequest extends Port {
  readonly task?: string;
}

/** A group sees only the dynamic volumes of its job's namespace. */
export interface VolumeNeed extends VolumeRequest {
  readonly namespace: string;
}

/** All that a group asks of a node itself. Where this is equal, the same nodes fit. */
export interface Requirements {
  readonly region: string;
  readonly pool: string;
  readonly datacenters: readonly string[];
  readonly constraints: readonly NodeTest[];
  readonly drivers: readonly string[];
  readonly sidecars: boolean;
  readonly hostNetworks: readonly string[];
  readonly volumes: readonly VolumeNeed[];
  readonly devices: readonly DeviceNeed[];
}

/** All that decides a node's fit, room and score for a group that has no allocation yet. */
export interface Shape {
  readonly requirements: Requirements;
  readonly amounts: Amounts;
  readonly staticPorts: readonly PortRequest[];
  readonly dynamicPorts: readonly PortRequest[];
  readonly affinities: readonly AffinityTest[];
}

/** One group of one job version, in the form that the scheduler works with. */
export interface Demand extends Shape {
  readonly version: JobVersion;
  readonly group: TaskGroup;
  readonly distinct: readonly DistinctRule[];
  readonly spreads: readonly SpreadRule[];
  /** Its ephemeral disk is worth keeping. `migrate` implies `sticky`. */
  readonly sticky: boolean;
  /** The longest that an allocation holds its room: its `max_run_duration`, and the time to stop it. Or Infinity. */
  readonly timeLimitMs: number;
  /** Gives its job's claims as they are now. Only a group with a sticky volume has it. */
  readonly volumeClaims?: () => Iterable<VolumeClaim>;
}

type Compiled = Omit<Demand, "version">;

/** The tests that every group of a job inherits. */
interface JobTests {
  readonly constraints: readonly NodeTest[];
  readonly affinities: readonly AffinityTest[];
}

/** Compiles each group once. The children of a job share its groups, and so share that work. */
export class Demands {
  readonly #ofVersion = new WeakMap<JobVersion, ReadonlyMap<string, Demand>>();
  readonly #ofGroup = new WeakMap<TaskGroup, Compiled>();
  readonly #claimsOf: (job: JobRef) => Iterable<VolumeClaim>;

  constructor(claimsOf: (job: JobRef) => Iterable<VolumeClaim> = () => []) {
    this.#claimsOf = claimsOf;
  }

  /** By group name. */
  of(version: JobVersion): ReadonlyMap<string, Demand> {
    const known = this.#ofVersion.get(version);
    if (known) return known;

    const { spec } = version;
    const demands = new Map<string, Demand>();
    let jobTests: JobTests | undefined;
    for (const group of spec.TaskGroups) {
      let compiled = this.#ofGroup.get(group);
      if (!compiled) {
        jobTests ??= {
          constraints: constraintTests(spec.Constraints, spec),
          affinities: affinityTests(spec.Affinities, spec),
        };
        compiled = compile(spec, group, jobTests);
        this.#ofGroup.set(group, compiled);
      }
      const demand = { version, ...compiled };
      demands.set(group.Name, hasStickyVolume(demand) ? this.#withClaims(demand) : demand);
    }
    this.#ofVersion.set(version, demands);
    return demands;
  }

  ofGroup(version: JobVersion, name: string): Demand {
    const demand = this.of(version).get(name);
    if (!demand) throw new Error(`version ${version.version} of job "${version.jobId}" has no group "${name}"`);
    return demand;
  }

  #withClaims(demand: Demand): Demand {
    return { ...demand, volumeClaims: () => this.#claimsOf(demand.version) };
  }
}

export function shapeKey({ requirements, amounts, staticPorts, dynamicPorts, affinities }: Shape): string {
  return JSON.stringify({ requirements, amounts, staticPorts, dynamicPorts, affinities } satisfies Shape);
}

export function portCount({ staticPorts, dynamicPorts }: Shape): number {
  return staticPorts.length + dynamicPorts.length;
}

export function hasWritableVolume({ requirements }: Shape): boolean {
  return requirements.volumes.some((volume) => !volume.ReadOnly);
}

export function hasStickyVolume({ requirements }: Shape): boolean {
  return requirements.volumes.some((volume) => volume.Sticky);
}

/** With a volume for each slot, what suits one slot may not suit the next. */
export function hasVolumePerSlot({ requirements }: Shape): boolean {
  return requirements.volumes.some((volume) => volume.PerAlloc || volume.Sticky);
}

function compile(job: Job, group: TaskGroup, jobTests: JobTests): Compiled {
  const tasks = group.Tasks;
  const groupConstraints = [
    ...group.Constraints,
    ...tasks.flatMap((task) => [...task.Constraints, ...providerConstraints(task)]),
  ];
  const groupAffinities = [...group.Affinities, ...tasks.flatMap((task) => task.Affinities)];
  const staticPorts = portsOf(group, (network) => network.ReservedPorts);
  const dynamicPorts = portsOf(group, (network) => network.DynamicPorts);
  const hostNetworks = new Set([...staticPorts, ...dynamicPorts].map((port) => port.HostNetwork));
  hostNetworks.delete("default");

  return {
    group,
    requirements: {
      region: job.Region,
      pool: job.NodePool,
      datacenters: job.Datacenters,
      constraints: [...jobTests.constraints, ...constraintTests(groupConstraints, job)],
      drivers: [...new Set(tasks.map((task) => task.Driver))],
      sidecars: hasSidecars(group),
      hostNetworks: [...hostNetworks],
      volumes: Object.values(group.Volumes).map((volume) => ({ ...volume, namespace: job.Namespace })),
      devices: deviceNeedsOf(group, job),
    },
    amounts: amountsBy((name) => DIMENSIONS[name].needed(group)),
    staticPorts,
    dynamicPorts,
    affinities: scaled([...jobTests.affinities, ...affinityTests(groupAffinities, job)]),
    distinct: [...distinctRules(job.Constraints, null, job), ...distinctRules(groupConstraints, group.Name, job)],
    spreads: spreadsOf([...job.Spreads, ...group.Spreads], group.Count, job),
    sticky: group.EphemeralDisk.Sticky || group.EphemeralDisk.Migrate,
    timeLimitMs: timeLimitMsOf(group),
  };
}

function timeLimitMsOf({ MaxRunDuration, ShutdownDelay, Tasks }: TaskGroup): number {
  if (!MaxRunDuration) return Infinity;
  return toMs(MaxRunDuration + ShutdownDelay + Math.max(...Tasks.map((task) => task.ShutdownDelay + task.KillTimeout)));
}

function portsOf(group: TaskGroup, pick: (network: Network) => Port[]): PortRequest[] {
  const ofTasks = group.Tasks.flatMap((task) =>
    task.Resources.Networks.flatMap(pick).map((port) => ({ ...port, task: task.Name })),
  );
  return [...group.Networks.flatMap(pick), ...ofTasks];
}
