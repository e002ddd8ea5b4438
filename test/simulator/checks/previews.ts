import type { Allocation } from "../../../src/model/allocation.ts";
import type { AllocationNote, Move } from "../../../src/model/replies/previews.ts";
import type { Simulation } from "../simulation.ts";
import { EVERY_JOB, sketchDrain } from "../world/operator.ts";
import * as scene from "./scene.ts";

const idsOf = (notes: readonly (AllocationNote | Move)[]) => notes.map(({ AllocID }) => AllocID.slice(0, 6)).sort();
const shortIds = (allocs: readonly Allocation[]) => allocs.map(({ id }) => id.slice(0, 6)).sort();

function compare({ world }: Simulation, what: string, foretold: string[], happened: string[]) {
  world.demand(foretold.join() === happened.join(), "preview", () => `${what}: [${foretold}], really [${happened}]`);
}

/** The allocations that a dry run moves or strands are those that the drain then moves or strands. */
export async function checkDrainPreview(simulation: Simulation) {
  const { operator, world } = simulation;
  // Draining all but one node makes groups compete for room.
  const spared = world.random.pick(simulation.scene().nodes.filter(scene.isOpen));
  const allButOne = simulation.scene().nodes.flatMap((node) => (node === spared ? [] : node.id));
  const nodeIds = !world.isLarge && world.random.chance(0.5) ? allButOne : operator.someNodeIds();
  const spec = { ...sketchDrain(world.random), deadlineMs: 0 };
  const isDrained = (alloc: Allocation) => nodeIds.includes(alloc.nodeId) && scene.isMeantToRun(alloc);
  const residents = simulation.scene().allocations.filter((alloc) => isDrained(alloc) && alloc.jobType === "service");

  const preview = await simulation.finish(operator.ask("previewDrain", { nodeIds, spec }));
  world.trace(() => `previewDrain ${JSON.stringify(preview)}`);
  await simulation.finish(operator.command("setDrain", { nodeIds, spec, markEligible: false, meta: null }));
  if (!(await simulation.settleUnaided()) || !preview) return;

  const after = simulation.scene();
  const stayed = residents.filter(({ id }) => after.allocations.some((alloc) => alloc.id === id && isDrained(alloc)));
  const isResident = ({ AllocID }: AllocationNote) => residents.some(({ id }) => id === AllocID);
  const left = [...preview.Stranded, ...preview.Waits].filter(isResident);
  const stopped = preview.Stops.filter(isResident);
  compare(simulation, "on the drained nodes", idsOf([...preview.Moves, ...left, ...stopped]), shortIds(residents));
  if (preview.Stranded.length > 0 && preview.Moves.length > 0) world.count("drains with too little room");
  world.count("drain previews compared");
  compare(simulation, "left by the drain", idsOf(left), shortIds(stayed));
}

/** The audit names what is misplaced and outdated, a rebalance moves what it says, and a second one moves nothing. */
export async function checkRebalance(simulation: Simulation) {
  const { operator, world } = simulation;
  const before = simulation.scene();
  const running = before.allocations.filter(scene.isMeantToRun);
  const audit = await simulation.finish(operator.ask("audit", EVERY_JOB));
  const outdated = running.filter((alloc) => !before.isCurrent(alloc));
  compare(simulation, "outdated", idsOf(audit?.Outdated ?? []), shortIds(outdated));
  compare(simulation, "misplaced", idsOf(audit?.Misplaced ?? []), shortIds(running.filter((alloc) => alloc.misplaced)));

  const preview = await simulation.finish(operator.ask("previewRebalance", EVERY_JOB));
  world.trace(() => `previewRebalance ${JSON.stringify(preview)}`);
  await simulation.finish(operator.command("rebalance", EVERY_JOB));
  if (!(await simulation.settleUnaided()) || !preview) return;

  const after = simulation.scene();
  const isGone = ({ id }: Allocation) =>
    !after.allocations.some((alloc) => alloc.id === id && scene.isMeantToRun(alloc));
  // The room that it frees may let a drain or a rollout go on, whose moves are not its own.
  const isItsOwn = ({ id }: Allocation) =>
    preview.Moves.some(({ AllocID }) => AllocID === id) ||
    after.allocations.some(({ previousId, placeReason }) => previousId === id && placeReason?.code === "rebalance");
  const moved = running.filter((alloc) => isGone(alloc) && isItsOwn(alloc));
  if (preview.Moves.length > 0) world.count("rebalances compared");
  compare(simulation, "moved by the rebalance", idsOf(preview.Moves), shortIds(moved));
  const second = await simulation.finish(operator.ask("previewRebalance", EVERY_JOB));
  compare(simulation, "moved by a second rebalance", [], idsOf(second?.Moves ?? []));
}

/** If a new version of a service finds room and rolls out, it ends the allocations that its plan said, and no others. */
export async function checkPlan(simulation: Simulation) {
  const { operator, world } = simulation;
  const job = operator.editedJob();
  if (scene.isBatch(job.Type)) return;
  const isRunning = (alloc: Allocation) => alloc.jobId === job.ID && scene.isMeantToRun(alloc);
  const running = simulation.scene().allocations.filter(isRunning);
  const plan = await simulation.finish(operator.ask("planJob", { job }));
  world.trace(() => `planJob ${JSON.stringify(plan?.verdicts)}`);
  await simulation.finish(operator.command("registerJob", { job }));
  await simulation.converge();

  const after = simulation.scene();
  const isBlocked = [...after.records.all("evaluation")].length > 0 || Object.keys(plan?.failures ?? {}).length > 0;
  const status = after.deployment(after.records.get("job", `default/${job.ID}`))?.status ?? "successful";
  if (!plan || isBlocked || status !== "successful") return;
  const ends = (alloc: Allocation) =>
    plan.verdicts.some(({ AllocID, Verdict }) => AllocID === alloc.id && ["replace", "move", "stop"].includes(Verdict));
  const ended = running.filter(({ id }) => !after.allocations.some((alloc) => alloc.id === id && isRunning(alloc)));
  world.count("plans compared");
  compare(simulation, "ended by the new version", shortIds(running.filter(ends)), shortIds(ended));
}
