import type { Allocation } from "../../../src/model/allocation.ts";
import type { AllocationNote, Move } from "../../../src/model/previews.ts";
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
  const nodeIds = operator.someNodeIds();
  const spec = { ...sketchDrain(world.random), deadlineMs: 0 };
  const isDrained = (alloc: Allocation) => nodeIds.includes(alloc.nodeId) && scene.isMeantToRun(alloc);
  const residents = simulation.scene().allocations.filter((alloc) => isDrained(alloc) && alloc.jobType === "service");

  const preview = await simulation.finish(operator.ask("previewDrain", { nodeIds, spec }));
  world.trace(() => `previewDrain ${JSON.stringify(preview)}`);
  await simulation.finish(operator.command("setDrain", { nodeIds, spec, markEligible: false, meta: null }));
  if (!(await simulation.settleUnaided()) || !preview) return;

  const after = simulation.scene();
  const stayed = residents.filter(({ id }) => after.allocations.some((alloc) => alloc.id === id && isDrained(alloc)));
  const ofServices = (notes: readonly AllocationNote[]) =>
    notes.filter(({ AllocID }) => residents.some(({ id }) => id === AllocID));
  const moved = residents.filter(
    (alloc) => !stayed.includes(alloc) && !idsOf(preview.Stops).includes(alloc.id.slice(0, 6)),
  );
  world.count("drain previews compared");
  compare(simulation, "moved by the drain", idsOf(preview.Moves), shortIds(moved));
  compare(
    simulation,
    "left by the drain",
    idsOf(ofServices([...preview.Stranded, ...preview.Waits])),
    shortIds(stayed),
  );
}

/** The audit names what is misplaced and outdated, a rebalance moves what it says, and a second one moves nothing. */
export async function checkRebalance(simulation: Simulation) {
  const { operator, world } = simulation;
  const before = simulation.scene();
  const running = before.allocations.filter(scene.isMeantToRun);
  const audit = await simulation.finish(operator.ask("audit", EVERY_JOB));
  const outdated = running.filter((alloc) => alloc.versionId !== before.job(alloc)?.versionId);
  compare(simulation, "outdated", idsOf(audit?.Outdated ?? []), shortIds(outdated));
  compare(simulation, "misplaced", idsOf(audit?.Misplaced ?? []), shortIds(running.filter((alloc) => alloc.misplaced)));

  const preview = await simulation.finish(operator.ask("previewRebalance", EVERY_JOB));
  world.trace(() => `previewRebalance ${JSON.stringify(preview)}`);
  await simulation.finish(operator.command("rebalance", EVERY_JOB));
  if (!(await simulation.settleUnaided()) || !preview) return;

  const after = simulation.scene();
  const isGone = ({ id }: Allocation) =>
    !after.allocations.some((alloc) => alloc.id === id && scene.isMeantToRun(alloc));
  const stayed = preview.Moves.filter(({ AllocID }) => !running.filter(isGone).some(({ id }) => id === AllocID));
  if (preview.Moves.length > 0) world.count("rebalances compared");
  compare(simulation, "listed by the rebalance but not moved", [], idsOf(stayed));
  const second = await simulation.finish(operator.ask("previewRebalance", EVERY_JOB));
  compare(simulation, "moved by a second rebalance", [], idsOf(second?.Moves ?? []));
}
