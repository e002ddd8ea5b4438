import type { Run } from "../world/agent.ts";
import type { Storage } from "../world/store.ts";
import type { World } from "../world/world.ts";

/** Judges a fan-out by what its client was told and what the machines did, and never by the region's records. */
export class RowWitness {
  readonly #world: World;
  /** By row, like the rest. */
  readonly #childIds = new Map<string, string>();
  readonly #startedAs = new Map<string, string>();
  readonly #completed = new Set<string>();
  /** Those that an operator has asked to have stopped, which need not run. */
  readonly #givenUp = new Set<string>();
  /** Those that a restored snapshot may lack, or whose stop it may undo, of which nothing is promised. */
  readonly #forfeited = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  get acknowledged() {
    return [...this.#childIds.keys()];
  }

  childOf(row: string) {
    return this.#childIds.get(row);
  }

  acknowledge(row: string, childId: string) {
    const earlier = this.#childIds.get(row) ?? childId;
    this.#demand(earlier === childId, row, `is both ${earlier} and ${childId}`);
    this.#childIds.set(row, childId);
  }

  giveUp(row: string) {
    this.#givenUp.add(row);
  }

  noteRestore(mayBeLacking: readonly string[]) {
    for (const row of [...mayBeLacking, ...this.#givenUp]) this.#forfeited.add(row);
  }

  starts({ job, assignment: { id } }: Run) {
    const { row } = job.Meta;
    if (row === undefined) return;
    const earlier = this.#startedAs.get(row) ?? id;
    this.#demand(earlier === id, row, `runs as ${earlier} and again as ${id}`);
    this.#startedAs.set(row, id);
  }

  completes({ job }: Run) {
    if (job.Meta.row === undefined) return;
    this.#completed.add(job.Meta.row);
    this.#world.count("rows completed");
  }

  /** Once all is quiet. */
  checkNoneLost() {
    for (const row of this.acknowledged) {
      this.#demand(this.#completed.has(row) || this.#givenUp.has(row), row, "was acknowledged and never ran");
    }
  }

  #demand(holds: boolean, row: string, what: string) {
    this.#world.demand(holds || this.#forfeited.has(row), "runs once", () => `row ${row} ${what}`);
  }
}

/** Each shelf's record counts what is stored under its name, and nothing that could be shelved is left in memory. */
export function checkShelves(world: World, storage: Storage) {
  const jobs = storage.records("job");
  const names = new Set(jobs.flatMap(({ shelved }) => shelved?.shelf ?? []));
  for (const name of new Set([...names, ...storage.tables.shelf.keys()])) {
    const held = jobs.filter(({ shelved }) => shelved?.shelf === name).length;
    const counted = storage.tables.shelf.get(name)?.record.count;
    world.demand(held === counted, "shelves", () => `shelf ${name} holds ${held} children, and counts ${counted}`);
    world.count(name.startsWith("waiting") ? "tails checked" : "finished shelves checked");
  }
  if (world.scenario !== "fan-out") return;
  const allocations = storage.records("allocation");
  const awaited = new Set(allocations.flatMap(({ waitsFor = [] }) => waitsFor));
  for (const { jobId, parentId, status, shelved } of jobs) {
    if (!parentId || status !== "dead" || shelved) continue;
    const own = allocations.filter((alloc) => alloc.jobId === jobId);
    const isInUse = own.some(({ id, exitedAtMs }) => exitedAtMs === undefined || awaited.has(id));
    const isAsked = storage.records("evaluation").some((each) => each.jobId === jobId && each.status === "pending");
    world.demand(isInUse || isAsked, "shelves", () => `${jobId} has finished, and stays in memory`);
  }
}
