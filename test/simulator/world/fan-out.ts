import { admitJob } from "../../../src/model/job/admit.ts";
import type { RowWitness } from "../checks/rows.ts";
import { SECOND_MS } from "./clock.ts";
import type { ControlPlane } from "./control-plane.ts";
import type { Operator } from "./operator.ts";
import { sketchNode } from "./sketches.ts";
import type { Snapshot } from "./store.ts";
import type { World } from "./world.ts";

const PARENT = { namespace: "default", jobId: "work" };
const TASK_MB = 200;

function buildParent(build: string) {
  const task = {
    Name: "main",
    Driver: "raw_exec",
    Config: { command: "work" },
    Env: { RUNS_FOR_MS: "500-8000", BUILD: build },
    Resources: { CPU: 100, MemoryMB: TASK_MB },
  };
  const TaskGroups = [{ Name: "a", Count: 1, Tasks: [task] }];
  const ParameterizedJob = { MetaRequired: ["row"] };
  return admitJob({ ID: PARENT.jobId, Type: "batch", Datacenters: ["*"], ParameterizedJob, TaskGroups }).job;
}

/** A client that dispatches many more rows than a few nodes can run, each with a token, and sends them until it is answered. */
export class FanOut {
  readonly #world: World;
  readonly #operator: Operator;
  readonly #plane: ControlPlane;
  readonly #witness: RowWitness;
  readonly #rows: string[] = [];
  /** The acknowledged rows whose tokens must still hold. */
  readonly #repeatable = new Set<string>();
  #saved: { readonly snapshot: Snapshot; readonly rows: ReadonlySet<string> } | undefined;
  #sending = 0;
  /** A purge or a collection ends tokens, so no row may be on its way beside one. */
  #isEndingTokens = false;

  constructor(world: World, operator: Operator, plane: ControlPlane, witness: RowWitness) {
    this.#world = world;
    this.#operator = operator;
    this.#plane = plane;
    this.#witness = witness;
  }

  /** Sends rows for a while, among faults, and until all are answered. `endure` lets that much time pass. */
  async run(endure: (durationMs: number) => Promise<void>) {
    const { random } = this.#world;
    let isOpen = false;
    void this.#open().then(() => (isOpen = true));
    while (!isOpen) await endure(SECOND_MS);
    for (let turn = random.between(20, 45); turn > 0; turn--) {
      this.#act();
      await endure(random.pick([5, 40, 1000, 6000]));
    }
    while (this.#sending > 0) await endure(SECOND_MS);
  }

  async #open() {
    const { random, clock } = this.#world;
    for (let number = random.between(1, 3); number > 0; number--) {
      const node = sketchNode(random, number);
      const capacity = { ...node.capacity, memoryMb: 2 * TASK_MB };
      this.#operator.join({ ...node, pool: "default", capacity, reserved: { ...node.reserved, memoryMb: 0 } });
    }
    while (!(await this.#submitParent())) await clock.sleep(SECOND_MS);
  }

  #act() {
    const { random } = this.#world;
    const deeds = [
      ...Array.from({ length: 6 }, () => () => this.#sendNew()),
      () => this.#send(random.some([...this.#repeatable], 0.3)),
      () => this.#send(random.some([...this.#repeatable], 0.3)),
      () => this.#withChild((child) => this.#operator.ask("explainJob", child)),
      () => this.#withChild((child) => this.#operator.command("evaluateJob", { ...child, forceReschedule: true })),
      () => this.#stopChild(false),
      () => this.#endTokens(() => this.#stopChild(true)),
      () => random.chance(0.4) && this.#endTokens(() => this.#collect()),
      () => this.#submitParent(),
      () => this.#world.strikes("restart", 1) && this.#plane.restart(),
      () => (this.#saved ? this.#restore(this.#saved) : this.#save()),
    ];
    this.#world.count("operations");
    void random.pick<() => unknown>(deeds)?.();
  }

  #submitParent() {
    return this.#operator.command("registerJob", { job: buildParent(this.#world.random.id()) });
  }

  #sendNew() {
    const { random, clock } = this.#world;
    const rows = Array.from({ length: random.between(1, 8) }, (_, number) => String(this.#rows.length + number));
    this.#rows.push(...rows);
    void this.#send(rows);
    // As when two people run the same command.
    if (random.chance(0.5)) void this.#send(rows, clock.sleep(random.between(0, 30)));
  }

  async #send(rows: readonly string[], start?: Promise<unknown>) {
    if (this.#isEndingTokens || rows.length === 0) return;
    const { random, clock } = this.#world;
    const { era } = this.#plane;
    const input = {
      ...PARENT,
      idPrefix: "",
      priority: random.pick([50, 50, 70]),
      rows: rows.map((row) => ({ payload: null, meta: { row }, idempotencyToken: row })),
    };
    this.#sending++;
    await start;
    let reply = await this.#operator.command("dispatchMany", input);
    for (; !reply; reply = await this.#operator.command("dispatchMany", input)) await clock.sleep(SECOND_MS);
    this.#sending--;
    for (const [position, row] of rows.entries()) {
      this.#witness.acknowledge(row, reply.children[position]?.childId ?? "");
      if (era === this.#plane.era) this.#repeatable.add(row);
    }
  }

  #withChild<T>(act: (child: typeof PARENT, row: string) => T) {
    const row = this.#world.random.pick(this.#witness.acknowledged);
    return row === undefined ? undefined : act({ ...PARENT, jobId: this.#witness.childOf(row) ?? "" }, row);
  }

  #stopChild(purge: boolean) {
    return this.#withChild((child, row) => {
      this.#witness.giveUp(row);
      if (purge) this.#repeatable.delete(row);
      return this.#operator.command("stopJob", { ...child, purge, skipShutdownDelay: false });
    });
  }

  #collect() {
    this.#repeatable.clear();
    return this.#operator.command("collectGarbage", {});
  }

  async #endTokens(act: () => unknown) {
    if (this.#sending > 0 || this.#isEndingTokens) return;
    this.#isEndingTokens = true;
    await act();
    this.#isEndingTokens = false;
  }

  #save() {
    this.#saved = { snapshot: this.#plane.storage.save(), rows: new Set(this.#witness.acknowledged) };
  }

  #restore({ snapshot, rows }: { snapshot: Snapshot; rows: ReadonlySet<string> }) {
    this.#world.strikes("restore", 1);
    this.#saved = undefined;
    this.#witness.noteRestore(this.#rows.filter((row) => !rows.has(row)));
    this.#plane.restore(snapshot);
  }
}
