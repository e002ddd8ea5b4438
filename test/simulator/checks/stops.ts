import type { Allocation } from "../../../src/model/allocation.ts";
import type { World } from "../world/world.ts";
import type { Decision, Shift } from "./decision.ts";
import * as scene from "./scene.ts";
import { hasStickyVolume } from "./volumes.ts";

const { nameOf } = scene;
const PRIORITY_GAP = 10;

/** Work moves only when it must: every stop has a cause, and a slot's holder goes only with its slot or to an heir. */
export function checkStops(world: World, decision: Decision, stoppedByOperator: ReadonlySet<string>) {
  for (const shift of decision.stops) {
    const { before, after } = shift;
    if (after.desired === "evict") checkEviction(world, decision, after);
    else if (!stoppedByOperator.has(after.id) && before.role === "holder" && !isExempt(world, decision, before)) {
      checkReplacement(world, decision, shift);
    }
  }

  for (const { before, after } of decision.shifts) {
    if (before.role !== "holder" || (after.role && !after.retired) || decision.seated(before, "holder")) continue;
    const isRunAnew = decision.jobBefore(before)?.status === "dead" && decision.changesVersionOf(before);
    const isGone = isRunAnew || isUnwanted(world, decision, before);
    world.demand(isGone, "rule 5", () => `the slot of ${nameOf(before)} has forgotten its holder`);
  }
  checkSeats(world, decision);
  checkCompletedDrains(world, decision);
}

/** Once its drain is complete a node may be switched off, so nothing may be left that a slot needs. */
function checkCompletedDrains(world: World, decision: Decision) {
  for (const { id, name, status, lastDrain } of decision.nodes) {
    if (lastDrain?.status !== "complete" || status !== "ready" || !decision.before("node", id)?.drain) continue;
    for (const alloc of decision.allocations.filter(({ jobType }) => jobType !== "system")) {
      const isLeft = alloc.nodeId === id && !scene.hasExited(alloc);
      world.demand(!isLeft, "rule 7", () => `${name} is drained, but ${nameOf(alloc)} has not exited`);

      const needsDisk = alloc.role === "holder" && decision.pinned(alloc).group.EphemeralDisk.Migrate;
      if (!needsDisk || scene.isFinished(alloc) || alloc.disk?.via === "empty") continue;
      const keeper = alloc.disk ? decision.records.get("allocation", alloc.disk.allocId) : alloc;
      const isSafe = keeper?.nodeId !== id || keeper.disk || keeper.upload === "done" || keeper.upload === "failed";
      world.demand(isSafe, "disks", () => `${name} is drained, but has the only disk of ${nameOf(alloc)}`);
    }
  }
}

function checkSeats(world: World, decision: Decision) {
  const seats = new Set<string>();
  for (const alloc of decision.allocations) {
    world.demand(alloc.role || !scene.isMeantToRun(alloc), "rule 5", () => `${nameOf(alloc)} runs without a slot`);
    if (!alloc.role || !decision.job(alloc)) continue;
    const seat = `${alloc.role} of ${scene.slotOf(alloc)}`;
    world.demand(!seats.has(seat), "rule 5", () => `there is a second ${seat}`);
    seats.add(seat);
  }
}

function checkEviction(world: World, decision: Decision, victim: Allocation) {
  const intruder = decision.placed.find(({ id }) => id === victim.stopReason?.by);
  const isEnabled = intruder && decision.records.get("schedulerConfig", "region")?.preemption[intruder.jobType];
  const priority = (alloc: Allocation) => decision.jobBefore(alloc)?.priority ?? 0;
  const mayEvict =
    isEnabled &&
    (decision.changesVersionOf(intruder) ||
      !decision.job(victim) ||
      priority(intruder) - priority(victim) >= PRIORITY_GAP);
  world.count("preemptions");
  world.demand(mayEvict && intruder.nodeId === victim.nodeId, "rule 8", () => `${nameOf(victim)} is evicted unduly`);
}

function isUnwanted(world: World, decision: Decision, alloc: Allocation) {
  const wanted = decision.wanted(alloc);
  const node = decision.node(alloc);
  if (!wanted || decision.changesVersionOf(alloc)) return true;
  if (!scene.isOnEveryNode(alloc.jobType)) return false;
  if (!node || scene.hasDistinctRule(wanted)) return true;
  if (scene.suits(wanted, node)) return false;

  const matchesSome = decision.targets(wanted).some(({ status }) => status === "ready");
  const isForced = matchesSome || !scene.suits(decision.pinned(alloc), node) || node.drain;
  world.demand(isForced, "rule 4", () => `${nameOf(alloc)} is stopped by an update that matches no node`);
  return true;
}

/** Whether it may be stopped with nothing to take its place. */
function isExempt(world: World, decision: Decision, alloc: Allocation) {
  if (isUnwanted(world, decision, alloc)) return true;
  // It has not started, and may have been placed before its slot's newest disk was made.
  const isRestoring = decision.before("cluster", "region")?.restore?.awaitsNodes;
  if (isRestoring && alloc.reported === "pending" && scene.isSticky(decision.pinned(alloc))) return true;
  const drain = decision.before("node", alloc.nodeId)?.drain;
  if (!drain) return false;
  if (alloc.jobType !== "system") return drain.deadlineAtMs !== null && drain.deadlineAtMs <= decision.nowMs;
  const isBusy = (other: Allocation) =>
    other.nodeId === alloc.nodeId && other.jobType !== "system" && !scene.hasExited(other) && !other.absence;
  return !drain.ignoreSystemJobs && !decision.allocations.some(isBusy);
}

function checkReplacement(world: World, decision: Decision, { before, after }: Shift) {
  const heir = decision.seated(before, "holder");
  const node = decision.before("node", before.nodeId);
  if (!heir || heir.id === before.id) {
    const rule = node && !node.eligible && !node.drain ? "rule 2" : "rule 8";
    world.demand(false, rule, () => `${nameOf(before)} is stopped with no successor: ${after.stopReason?.code}`);
    return;
  }
  // A successor or a canary was judged when it was placed.
  if (!decision.placed.includes(heir) || before.absence || !node) return;
  if (decision.before("allocation", heir.previousId ?? "")?.id !== before.id) return;

  if (!decision.isNewerThan(heir, before)) {
    const waits = node.drain?.waitFor.includes("service") || before.jobType !== "service";
    const isAskedToGo = node.drain ? !waits : before.rebalance;
    const rule = node.eligible ? "rule 1" : "rule 2";
    world.count("migrations");
    world.demand(isAskedToGo, rule, () => `${nameOf(before)} is moved unasked: ${after.stopReason?.code}`);
    const isSurge = node.drain?.surge && before.reported === "running" && maySurge(decision.pinned(before));
    world.demand(!isSurge, "rule 8", () => `${nameOf(before)} is stopped before its surge is healthy`);
    return;
  }
  const next = decision.pinned(heir);
  const differs = scene.whatTasksSee(next) !== scene.whatTasksSee(decision.pinned(before));
  const mayNotFit = !scene.suits(next, node) || scene.hasDistinctRule(next) || hasStickyVolume(next.group);
  const isNeeded = differs || mayNotFit || node.drain || before.rebalance;
  world.count("replacements");
  world.demand(isNeeded, "rule 10", () => `${nameOf(before)} is replaced for a change that its tasks do not see`);
}

export function maySurge(spec: scene.Spec) {
  return !scene.isSticky(spec) && Object.values(spec.group.Volumes).every((volume) => volume.ReadOnly);
}
