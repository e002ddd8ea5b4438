import type { Allocation } from "../../../src/model/allocation.ts";
import type { Node } from "../../../src/model/node.ts";
import type { VolumeClaim } from "../../../src/model/volume.ts";
import type { World } from "../world/world.ts";
import type { Decision } from "./decision.ts";
import { isEquipped } from "./devices.ts";
import * as scene from "./scene.ts";
import { areReady, claimsAllow, hasStickyVolume } from "./volumes.ts";

const { nameOf } = scene;
/** Of one decision's placements, about so many at most have their spread judged, as that looks at the whole cluster. */
const MAX_SPREADS_JUDGED = 30;

/** What must be true of every new allocation, and of every update in place. */
export function checkPlacements(world: World, decision: Decision) {
  // A successor that only prepares starts once its holder has exited, so what they share counts once.
  const preparing = decision.allocations.filter(({ handover }) => handover === "prepared");
  const yielding = preparing.map((successor) => decision.seated(successor, "holder")?.id);
  const stride = Math.ceil(decision.placed.length / MAX_SPREADS_JUDGED);
  for (const [position, alloc] of decision.placed.entries()) {
    const node = decision.node(alloc) as Node;
    const spec = decision.pinned(alloc);
    world.count("allocations placed");
    world.demand(scene.suits(spec, node), "rule 1", () => `${nameOf(alloc)} is placed on a node that does not fit`);
    world.demand(scene.isOpen(node), "rule 2", () => `${nameOf(alloc)} is placed on a node that takes no new work`);
    const lacking = scene.shortfall(node, decision.tenantsOf(node, yielding));
    world.demand(!lacking, "capacity", () => `${nameOf(alloc)} overcommits its node's ${lacking}`);
    if (alloc.devices) world.count(`allocations given devices${alloc.preempted ? " by preemption" : ""}`);
    const hasItsDevices = isEquipped({ group: spec.group, devices: alloc.devices }, node.devices);
    world.demand(hasItsDevices, "capacity", () => `${nameOf(alloc)} is given the wrong devices`);

    checkVolumes(world, decision, alloc, node);

    const asPlaced = decision.asPlaced(alloc);
    checkPredecessor(world, decision, asPlaced);
    if (asPlaced.versionId !== alloc.versionId) checkRolloutStep(world, decision, alloc, true);
    if (!scene.isMeantToRun(alloc) || decision.changesVersionOf(alloc)) continue;
    // Those placed after it answer for themselves, each by its own version's rules.
    const later = decision.placed.slice(position);
    if (scene.hasDistinctRule(decision.pinned(asPlaced))) {
      const ofJob = decision.allocations.filter(({ jobId }) => jobId === alloc.jobId);
      const others = ofJob.filter((other) => !later.includes(other) && !yielding.includes(other.id));
      const isDistinct = decision.isDistinctAmong(decision.pinned(asPlaced), node, others);
      world.demand(isDistinct, "rule 9", () => `${nameOf(alloc)} is not distinct`);
    }
    if (spec.group.Spreads.length > 0 && position % stride === 0) checkSpread(world, decision, alloc, later);
  }

  for (const { before, after } of decision.shifts) {
    if (before.versionId === after.versionId) continue;
    const spec = decision.pinned(after);
    const isSame = scene.whatTasksSee(decision.pinned(before)) === scene.whatTasksSee(spec);
    world.count("updates in place");
    world.demand(isSame, "rule 10", () => `${nameOf(before)} is updated in place, but its tasks would see the change`);
    const fits = scene.suits(spec, decision.node(after) as Node);
    world.demand(fits, "rule 1", () => `${nameOf(after)} is updated in place on a node that does not fit`);
    checkRolloutStep(world, decision, after, true);
  }
}

function checkVolumes(world: World, decision: Decision, alloc: Allocation, node: Node) {
  const { group } = decision.pinned(alloc);
  world.demand(areReady(group, node), "volumes", () => `${nameOf(alloc)} is placed on a volume that is not ready`);
  if (!hasStickyVolume(group) || scene.isOnEveryNode(alloc.jobType)) return;
  const claims = [...decision.records.all("volumeClaim")];
  const earlier = claims.filter(({ id }) => decision.before("volumeClaim", id));
  const isOwn = ({ jobId, group, index }: VolumeClaim) =>
    jobId === alloc.jobId && group === alloc.group && index === alloc.index;
  if (earlier.some(isOwn)) world.count("placements by a claim");
  const isKept = claims.some(isOwn) && claimsAllow(earlier, alloc, group, node);
  world.demand(
    isKept,
    "volumes",
    () => `${nameOf(alloc)} is placed against the claims on sticky volumes, or with none`,
  );
}

function checkPredecessor(world: World, decision: Decision, alloc: Allocation) {
  const previous = decision.predecessorOf(alloc);
  if (!previous) return;
  if (decision.isNewerThan(alloc, previous)) {
    // It was updated in place before it moved, and that step is judged on its own.
    if (decision.shifted(previous.id)?.versionId === alloc.versionId) return;
    // What follows a successor or a canary may be made for the slot's holder, whose version it then has.
    if (previous.role === "holder") checkRolloutStep(world, decision, alloc, false);
    return;
  }

  world.demand(!scene.isFinished(previous), "rule 5", () => `${nameOf(previous)} had finished, and is run again`);
  if (previous.reported !== "failed" || previous.desired !== "run" || previous.forceReschedule) return;
  const policy = decision.pinned(previous).group.ReschedulePolicy;
  if (!policy || previous.absence) return;
  const failedAtMs = previous.exitedAtMs ?? 0;
  const tries = (previous.retries ?? []).filter(({ atMs }) => failedAtMs - atMs < policy.Interval / 1e6).length;
  const isDue = decision.nowMs >= failedAtMs + policy.Delay / 1e6 && (policy.Unlimited || tries < policy.Attempts);
  const isCounted = alloc.retries?.at(-1)?.previousId === previous.id;
  world.count("reschedules");
  world.demand(isDue && isCounted, "rule 5", () => `${nameOf(previous)} is rescheduled against its policy`);
}

/** A slot changes its version only to the job's current one, and only as far as the deployment lets it. */
function checkRolloutStep(world: World, decision: Decision, alloc: Allocation, isInPlace: boolean) {
  if (decision.changesVersionOf(alloc)) return;
  const job = decision.job(alloc);
  const deployment = decision.deployment(job);
  const status = deployment && decision.before("deployment", deployment.id)?.status;
  const group = deployment?.groups[alloc.group];
  const awaitsPromotion = deployment?.status === "running" && group && group.desiredCanaries > 0 && !group.promoted;
  const isAllowed = status !== "paused" && status !== "failed" && (isInPlace || alloc.canary || !awaitsPromotion);
  world.demand(
    isAllowed && alloc.versionId === job?.versionId,
    "rule 6",
    () => `${nameOf(alloc)} changes its slot's version while the deployment is ${status}`,
  );
}

/** Where nothing else has a say, an even spread gives a new allocation a value that is rarest in the final layout. */
function checkSpread(world: World, decision: Decision, alloc: Allocation, later: readonly Allocation[]) {
  const spec = decision.pinned(alloc);
  const job = decision.job(alloc);
  const attribute = spec.group.Spreads[0]?.Attribute;
  const hasOtherWishes =
    spec.group.Affinities.length > 0 ||
    scene.isSticky(spec) ||
    alloc.retries ||
    alloc.preempted ||
    hasStickyVolume(spec.group);
  const isAlone = decision.stops.every(({ after }) =>
    decision.placed.some(({ previousId }) => previousId === after.id),
  );
  const members = decision.membersOf(spec).filter((other) => !later.includes(other) && scene.isPresent(other));
  const isPlain = [...later, ...members].every(({ role }) => role === "holder") && !scene.hasDistinctRule(spec);
  if (!attribute || hasOtherWishes || !isAlone || !isPlain || alloc.versionId !== job?.versionId) return;
  const reserved = nodesKeptFrom(decision, alloc, later);
  if (!reserved) return;

  const isRollingOut = !/paused|failed/.test(decision.deployment(job)?.status ?? "");
  const staying = members.filter((other) => {
    const isReplaced = isRollingOut && !decision.isCurrent(other);
    return !isReplaced && !other.rebalance && !decision.node(other)?.drain;
  });
  const crowding = (node: Node) => {
    const value = scene.attributeOf(node, attribute);
    const sharing = staying.filter((other) => scene.attributeOf(decision.node(other) as Node, attribute) === value);
    return value === undefined ? Infinity : sharing.length;
  };
  const chosen = crowding(decision.node(alloc) as Node);
  const left = decision.shifts.find(({ after }) => after.id === alloc.previousId && after.migrated)?.after.nodeId;
  const choices = decision.vacancies(spec).filter(({ id }) => id !== left && !reserved.includes(id));
  const better = choices.find((node) => crowding(node) < chosen);
  world.count("spreads judged");
  world.demand(!better, "rule 9", () => `${nameOf(alloc)} would have been better spread on ${better?.name}`);
}

/** The nodes whose room may not have been there for a new allocation, or null if it had no choice at all. */
function nodesKeptFrom(decision: Decision, alloc: Allocation, later: readonly Allocation[]) {
  const leftLater = later.slice(1).flatMap((other) => decision.predecessorOf(other)?.nodeId ?? []);
  const previous = decision.predecessorOf(alloc);
  const reservations = decision.reservationsSeen().filter((reservation) => reservation.purpose === "move");
  const own = reservations.filter(({ allocId }) => allocId === previous?.id);
  // A move that is made at once uses up its reservation in the plan that makes it, so that is never stored.
  const isMove = own.length > 0 || alloc.placeReason?.code === "draining";
  const followsMoves = isMove || previous?.desired === "evict" || previous?.stopReason?.code === "drain-deadline";
  if (!followsMoves) return leftLater;

  // A rebalance keeps to what it has reserved, and so does a drain that has too little room.
  const isStranded = ({ id }: Allocation) => decision.before("allocation", id)?.drainWait?.code === "no-place";
  const isBound = previous?.rebalance ?? decision.allocations.some(isStranded);
  if (isBound && own[0]?.nodeId === alloc.nodeId) return null;
  return [...leftLater, ...reservations.filter((other) => !own.includes(other)).map(({ nodeId }) => nodeId)];
}
