import type { Allocation } from "../../../src/model/allocation.ts";
import type { JobRecord } from "../../../src/model/job-record.ts";
import type { Node } from "../../../src/model/node.ts";
import type { Agent } from "../world/agent.ts";
import type { World } from "../world/world.ts";
import { mayBeCapped } from "./caps.ts";
import * as scene from "./scene.ts";
import { maySurge } from "./stops.ts";
import { hasStickyVolume } from "./volumes.ts";

const { nameOf } = scene;

/** Once faults have stopped and all is quiet, whatever the jobs and operators want has happened, or cannot. */
export function checkConverged(world: World, now: scene.Scene, agents: readonly Agent[]) {
  const demand = (holds: unknown, describe: () => string) => world.demand(holds, "convergence", describe);

  const real = agents.flatMap(({ processes }) => processes.map(({ assignment: { id, versionId } }) => id + versionId));
  const running = new Set(real);
  const meant = now.allocations.filter(scene.isMeantToRun);
  for (const alloc of meant) {
    demand(running.has(alloc.id + alloc.versionId), () => `${nameOf(alloc)} does not run`);
    const isWell = alloc.reported === "running" && !alloc.absence && (alloc.health || scene.isBatch(alloc.jobType));
    demand(isWell, () => `${nameOf(alloc)} is not known to be well`);
    demand(alloc.role !== "successor" && alloc.role !== "original", () => `${nameOf(alloc)} never takes over`);
  }
  demand(real.length === meant.length, () => `${real.length} processes run for ${meant.length} allocations`);

  const sources = new Set(now.allocations.map((alloc) => alloc.disk?.allocId));
  for (const alloc of now.allocations) {
    demand(alloc.role || sources.has(alloc.id) || alloc.keptUntilMs, () => `${nameOf(alloc)} never becomes retired`);
    const isWanted = now.wanted(alloc) || (scene.isOnEveryNode(alloc.jobType) && now.job(alloc)?.stop === false);
    demand(!alloc.role || isWanted, () => `${nameOf(alloc)} keeps a slot that is not wanted`);
  }
  for (const job of now.runningJobs()) {
    const excuses = now.specs(job.versionId).flatMap((spec) => checkGroup(world, now, job, spec));
    const status = now.deployment(job)?.status;
    demand(status !== "running" || excuses.length > 0, () => `the deployment of ${job.jobId} never ends`);
  }
  for (const node of now.nodes) {
    const isHeldUp = now.on(node.id).some((alloc) => holdsUpDrain(alloc, node));
    demand(node.status === "ready" && (!node.drain || isHeldUp), () => `${node.name} is not back, or drains for ever`);
  }
}

function holdsUpDrain(alloc: Allocation, { drain }: Node) {
  return scene.isMeantToRun(alloc) && alloc.jobType !== "system" && drain?.deadlineAtMs === null;
}

interface Want {
  readonly what: string;
  /** Only a want that disrupts a serving holder has to wait for the group's budget. */
  readonly disrupts: boolean;
  readonly isPossible: boolean;
}

/** Gives what the group still wants, having checked that none of it can be had. */
function checkGroup(world: World, now: scene.Scene, job: JobRecord, spec: scene.Spec) {
  const members = now.membersOf(spec);
  const holders = members.filter(({ role }) => role === "holder");
  const [fills, others] = [
    wantsOfEmptySlots(now, job, spec, holders),
    members.flatMap((alloc) => wantsOf(now, job, alloc)),
  ];
  const wants = scene.isBatch(job.type) ? asGang(spec, [...fills, ...others]) : [...asGang(spec, fills), ...others];
  // A slot that was disrupted and cannot come back keeps its share of the budget.
  const isBudgetSpent = members.some(
    (alloc) => alloc.disrupted && !scene.isMeantToRun(alloc) && canRecover(now, alloc),
  );
  for (const { what, disrupts, isPossible } of wants) {
    world.demand(!isPossible || (disrupts && isBudgetSpent), "convergence", () => `${what}, though it could be`);
  }
  return wants;
}

/** What a gang wants is known to be possible only where it is one thing, and nothing but amounts can stand in its way. */
function asGang(spec: scene.Spec, wants: Want[]) {
  const { job, group } = spec;
  const isPlain =
    job.TaskGroups.length === 1 &&
    group.Networks.length === 0 &&
    !scene.hasDistinctRule(spec) &&
    !hasStickyVolume(group);
  return !job.AllAtOnce || (isPlain && wants.length === 1)
    ? wants
    : wants.map((want) => ({ ...want, isPossible: false }));
}

function canRecover(now: scene.Scene, alloc: Allocation) {
  const node = now.node(alloc);
  return !scene.isOnEveryNode(alloc.jobType) || (node !== undefined && scene.isOpen(node));
}

/** Whether a running deployment of the job has canaries that are not promoted, in any group. */
function isGated(now: scene.Scene, job: JobRecord) {
  const deployment = now.deployment(job);
  const groups = deployment?.status === "running" ? Object.values(deployment.groups) : [];
  return groups.some((group) => group.desiredCanaries > 0 && !group.promoted);
}

function wantsOfEmptySlots(now: scene.Scene, job: JobRecord, spec: scene.Spec, holders: Allocation[]): Want[] {
  const name = `${job.jobId}.${spec.group.Name}`;
  const failed = now.deployment(job)?.status === "failed" && job.stableVersionId !== null;
  const stable = failed
    ? now.specs(job.stableVersionId ?? 0).find(({ group }) => group.Name === spec.group.Name)
    : null;
  const vacancies = isGated(now, job) || mayBeCapped(now, stable ?? spec) ? [] : now.vacancies(stable ?? spec);

  if (!scene.isOnEveryNode(job.type)) {
    const missing = spec.group.Count - holders.length;
    const isPossible = vacancies.length > 0 && (!spec.job.AllAtOnce || now.hasRoomFor(spec, missing));
    const want = { what: `a slot of ${name} is not filled`, disrupts: false, isPossible };
    return missing > 0 ? [want] : [];
  }
  if (spec.group.Count === 0 || job.status === "dead") return [];
  return now
    .targets(spec)
    .filter((node) => scene.isOpen(node) && !holders.some(({ nodeId }) => nodeId === node.id))
    .map((node) => ({
      what: `${name} is not on ${node.name}`,
      disrupts: false,
      isPossible: vacancies.includes(node) && !scene.hasDistinctRule(spec),
    }));
}

function wantsOf(now: scene.Scene, job: JobRecord, alloc: Allocation): Want[] {
  const pinned = now.pinned(alloc);
  const wanted = now.wanted(alloc);
  const node = now.node(alloc);
  const everyNode = scene.isOnEveryNode(job.type);
  if (!wanted || scene.isFinished(alloc)) return [];
  if (everyNode && !(node && now.targets(wanted).includes(node))) return [];

  const canGo = (spec: scene.Spec, surges: boolean, leaves: boolean) =>
    !mayBeCapped(now, spec, alloc) &&
    now
      .vacancies(spec, surges ? undefined : alloc.id)
      .some(({ id }) => (id === alloc.nodeId ? !leaves : !everyNode) && !(everyNode && scene.hasDistinctRule(wanted)));
  const want = (what: string, disrupts: boolean, isPossible: boolean) => ({
    what: `${nameOf(alloc)} is not ${what}`,
    disrupts,
    isPossible,
  });
  const wants: Want[] = [];
  const serves = scene.isMeantToRun(alloc);
  const drain = node?.drain;

  if (!now.isCurrent(alloc) && now.deployment(job)?.status !== "failed") {
    const surges = serves && !!drain?.surge;
    wants.push(want("updated", serves, !isGated(now, job) && canGo(wanted, surges, false)));
  }
  if (!serves) {
    const policy = pinned.group.ReschedulePolicy;
    const mayHaveGivenUp = alloc.desired === "run" && !alloc.absence && job.type !== "system" && !policy?.Unlimited;
    wants.push(want("replaced", false, !mayHaveGivenUp && canGo(pinned, false, false)));
  } else if (alloc.role === "holder" && job.type === "service" && (drain || alloc.rebalance)) {
    const mayMove = !drain?.waitFor.includes("service") && wanted.group.Migrate?.MaxParallel !== 0;
    wants.push(want("moved", true, mayMove && canGo(pinned, !!drain?.surge && maySurge(pinned), true)));
  }
  return wants;
}
