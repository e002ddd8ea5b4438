// Caps are counted afresh from the records, twice. To show that one is passed, only what certainly counts is added up.
// To show that a job is held without cause, everything that might count is.
import type { Allocation } from "../../../src/model/allocation.ts";
import type { Job } from "../../../src/model/job/job.ts";
import type { World } from "../world/world.ts";
import type { Decision } from "./decision.ts";
import * as scene from "./scene.ts";

const { hasExited, isBatch, nameOf, slotOf } = scene;

/** Of every simulated machine. */
const MHZ_PER_CORE = 1000;

interface Limit {
  readonly dimension: "memory" | "cpu" | "cores";
  /** Undefined for the whole region. */
  readonly pool: string | undefined;
  readonly most: number;
}

function limitsOf({ records }: scene.Scene, namespace: string): Limit[] {
  const quota = records.get("quota", records.get("namespace", namespace)?.quota ?? "");
  return (quota ? [{ pool: undefined, amounts: quota.amounts }, ...quota.pools] : []).flatMap(({ pool, amounts }) =>
    (["memory", "cpu", "cores"] as const)
      .filter((dimension) => amounts[dimension] !== 0)
      .map((dimension) => ({ dimension, pool, most: Math.max(0, amounts[dimension]) })),
  );
}

function sizeOf({ group }: scene.Spec, { dimension }: Limit) {
  const sizes = group.Tasks.map(({ Resources: { MemoryMB, CPU, Cores } }) => {
    return { memory: MemoryMB, cpu: CPU + Cores * MHZ_PER_CORE, cores: Cores }[dimension];
  });
  return sizes.reduce((sum, size) => sum + size, 0);
}

const isIn = ({ job }: scene.Spec, { pool }: Limit) => pool === undefined || job.NodePool === pool;
const mayBeIn = (spec: scene.Spec, limit: Limit) => isIn(spec, limit) || spec.job.NodePool === "all";

/** Each slot counts for its largest allocation. */
function usage(now: scene.Scene, limit: Limit, counts: (alloc: Allocation) => boolean) {
  const bySlot = new Map<string, number>();
  for (const alloc of now.allocations.filter(counts)) {
    bySlot.set(slotOf(alloc), Math.max(bySlot.get(slotOf(alloc)) ?? 0, sizeOf(now.pinned(alloc), limit)));
  }
  return [...bySlot.values()].reduce((sum, size) => sum + size, 0);
}

const certainlyRuns = (alloc: Allocation) => !hasExited(alloc) && alloc.absence !== "lost";
const mayCount = (alloc: Allocation) => !hasExited(alloc) || (!isBatch(alloc.jobType) && alloc.role !== undefined);

function certainlyCounts(alloc: Allocation) {
  const awaitsRepair = alloc.rescheduleAtMs !== undefined || alloc.desired !== "run";
  return certainlyRuns(alloc) || (alloc.jobType === "service" && alloc.role === "holder" && awaitsRepair);
}

function maxRunningOf(now: scene.Scene, child: Job) {
  const parent = now.records.get("job", `${child.Namespace}/${child.ParentID}`);
  const spec = parent ? now.specs(parent.versionId)[0]?.job : child;
  return (child.Dispatched && spec?.ParameterizedJob?.MaxRunning) || Infinity;
}

function childrenWith(now: scene.Scene, { ParentID }: Job, test: (alloc: Allocation) => boolean) {
  const allocs = now.allocations.filter((alloc) => test(alloc) && now.pinned(alloc).job.ParentID === ParentID);
  return new Set(allocs.map(({ jobId }) => jobId));
}

/** Nothing is placed that takes a parent past its `max_running`, or a namespace past its quota. */
export function checkCaps(world: World, decision: Decision) {
  const earlier = [...decision.allocations, ...decision.shifts.map(({ after }) => after)].flatMap(
    ({ id }) => decision.before("allocation", id) ?? [],
  );
  for (const alloc of decision.placed) {
    const spec = decision.pinned(alloc);
    const ofJob = earlier.filter(({ jobId }) => jobId === alloc.jobId);

    const most = maxRunningOf(decision, spec.job);
    if (most < Infinity && ofJob.every(hasExited)) {
      const { size } = childrenWith(decision, spec.job, certainlyRuns);
      if (size === most) world.count("children that reach max_running");
      world.demand(size <= most, "caps", () => `${nameOf(alloc)} makes ${size} children run, of at most ${most}`);
    }

    for (const limit of limitsOf(decision, alloc.namespace)) {
      if (!isIn(spec, limit) || sizeOf(spec, limit) === 0) continue;
      const used = usage(decision, limit, (each) => certainlyCounts(each) && isIn(decision.pinned(each), limit));
      const covers = (other: Allocation) => {
        const was = decision.pinned(other);
        return mayCount(other) && mayBeIn(was, limit) && sizeOf(was, limit) >= sizeOf(spec, limit);
      };
      const isReplacement = ofJob.some((other) => slotOf(other) === slotOf(alloc) && covers(other));
      if (used + sizeOf(spec, limit) > limit.most)
        world.count(`${isReplacement ? "replacements" : "placements"} at a quota`);
      const describe = () => `${nameOf(alloc)} takes the usage to ${used}, past ${JSON.stringify(limit)}`;
      world.demand(isReplacement || used <= limit.most, "caps", describe);
    }
  }
}

/** False if no cap can have a reason to hold one more allocation of the group, in place of `replaced` if that is given. */
export function mayBeCapped(now: scene.Scene, spec: scene.Spec, replaced?: Allocation) {
  const running = childrenWith(now, spec.job, (alloc) => !hasExited(alloc));
  if (!running.has(spec.job.ID) && running.size >= maxRunningOf(now, spec.job)) return true;

  const held = replaced && certainlyCounts(replaced) ? now.pinned(replaced) : undefined;
  return limitsOf(now, spec.job.Namespace).some((limit) => {
    const isHeldThere = held && (isIn(held, limit) || spec.job.NodePool === "all");
    const growth = sizeOf(spec, limit) - (isHeldThere ? sizeOf(held, limit) : 0);
    if (!mayBeIn(spec, limit) || growth <= 0) return false;
    return usage(now, limit, (alloc) => mayCount(alloc) && mayBeIn(now.pinned(alloc), limit)) + growth > limit.most;
  });
}

/** In a region that has caught up, a job that a cap holds has no reservation, and one that none holds has not been forgotten. */
export function checkHeld(world: World, now: scene.Scene) {
  if (now.records.get("cluster", "region")?.restore?.awaitsNodes) return;
  const reservations = [...now.records.all("reservation")].filter(({ purpose }) => purpose === "queue");
  for (const { jobId, versionId, status, failures = {} } of now.records.all("evaluation")) {
    const [spec, another] = now.specs(versionId);
    const job = spec && now.records.get("job", `${spec.job.Namespace}/${jobId}`);
    const isFresh = job?.versionId === versionId && now.allocations.every((alloc) => alloc.jobId !== jobId);
    if (status !== "blocked" || !spec || another || !isFresh || spec.job.Type !== "batch") continue;

    if (childrenWith(now, spec.job, certainlyRuns).size >= maxRunningOf(now, spec.job)) {
      const reserves = reservations.some((reservation) => reservation.jobId === jobId);
      world.demand(!reserves, "caps", () => `${jobId} keeps a reservation while max_running holds it`);
    }
    const isExcused = reservations.length > 0 || spec.job.AllAtOnce || failures.a?.cause?.code === "message";
    const couldStart = !isExcused && !mayBeCapped(now, spec) && now.vacancies(spec).length > 0;
    world.demand(!couldStart, "needless wait", () => `${jobId} waits, though no cap holds it and a node has room`);
  }
}
