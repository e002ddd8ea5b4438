import { describe, expect, test } from "vitest";
import { SHELF_LIMITS } from "../../src/model/region-limits.ts";
import { jobSpec, World } from "./world.ts";

const HOUR_MS = 3_600_000;
const PARENT = { type: "batch", job: { ParameterizedJob: { MetaOptional: ["n"] } } };
const NO_RETRY = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };

/** One node with room for `slots` children, and heads of four. */
class Batch extends World {
  #limits;
  #dispatched = 0;

  constructor({ slots = 1, limits = {}, parent = {} } = {}) {
    super([{ name: "a", memory: 100 * slots }]);
    this.#limits = { ...SHELF_LIMITS, head: 4, crowdedHead: 2, ...limits };
    this.submit({ ...PARENT, ...parent });
  }

  work() {
    // The constructor of `World` calls this too.
    if (#limits in this) this.core.state.shelfLimits = this.#limits;
    return super.work();
  }

  /** Each has its number as its token. Gives their ids. */
  dispatch(count, order = {}) {
    const numbers = Array.from({ length: count }, () => String(this.#dispatched++));
    return this.dispatchRows(numbers, order).map(({ childId }) => childId);
  }

  dispatchRows(tokens, order = {}) {
    const rows = tokens.map((n) => ({ payload: btoa(n), meta: { n }, idempotencyToken: n }));
    return this.do("dispatchMany", { ...this.ref(), idPrefix: "", rows, ...order }).children;
  }

  running() {
    return [...this.core.state.all("allocation")].filter(({ exitedAtMs }) => exitedAtMs === undefined);
  }

  /** Lets children finish, a round at a time, until none runs. Gives their ids in the order in which they ran. */
  finishAll({ between = () => {}, status = "complete" } = {}) {
    const ran = [];
    for (let round = this.running(); round.length > 0; round = this.running()) {
      for (const alloc of round) this.report(alloc, { status });
      ran.push(...round.map(({ jobId }) => jobId));
      between();
    }
    return ran;
  }

  inMemory() {
    return ["job", "version", "allocation", "evaluation"].map((kind) => this.core.state.count(kind));
  }

  stop(jobId, purge = false) {
    return this.do("stopJob", { ...this.ref(jobId), purge, skipShutdownDelay: false });
  }
}

describe("a tail", () => {
  test("keeps all but a head out of memory, where they are pending jobs that their parent counts", () => {
    const world = new Batch();
    const ids = world.dispatch(30);
    expect(world.core.state.count("job")).toBeLessThanOrEqual(6);
    expect(world.job().children).toEqual({ pending: 29, running: 1, dead: 0 });
    expect(world.job(ids[29])).toMatchObject({ status: "pending", summary: { main: { queued: 1 } } });
    expect(world.ask("census").jobs).toEqual({ pending: 29, running: 2 });
  });

  test("runs each child once and in order, with a restart after every one", () => {
    const world = new Batch();
    const ids = world.dispatch(15);
    expect(world.finishAll({ between: () => world.restart() })).toEqual(ids);
    expect(world.job()).toMatchObject({
      children: { pending: 0, running: 0, dead: 15 },
      childOutcomes: { succeeded: 15 },
    });
    expect(world.records("shelf").map(({ holds, count }) => [holds, count])).toEqual([["finished", 15]]);
  });

  test("leaves one evaluation for a child, which says why it waits and then places it", () => {
    const world = new Batch();
    const id = world.dispatch(12).at(-1);
    const evaluations = () => world.records("evaluation").filter(({ jobId }) => jobId === id);
    const seen = new Set();
    world.finishAll({
      between: () =>
        seen.add(
          evaluations()
            .map(({ status, failures }) => `${status} ${failures?.main.unplaced}`)
            .join(),
        ),
    });
    expect([...seen]).toEqual(["", "blocked 1", "complete undefined"]);
    expect(world.records("allocation").find(({ jobId }) => jobId === id).evalId).toBe(evaluations()[0].id);
  });

  test("is skipped whole if the job that its parent comes after fails, and runs in order if that succeeds", () => {
    const world = new Batch({ parent: { job: { ...PARENT.job, After: [{ Job: "first" }] } } });
    const runFirst = (status) => {
      world.submit({ id: "first", type: "batch", group: NO_RETRY, env: status });
      return () => world.report(world.active("first")[0], { status });
    };
    const fail = runFirst("failed");
    world.dispatch(12);
    fail();
    expect(world.job().childOutcomes).toEqual({ skipped: 12 });

    const succeed = runFirst("complete");
    const ids = world.dispatch(12);
    world.restart();
    expect(world.running()).toHaveLength(1);
    succeed();
    expect(world.finishAll()).toEqual(ids);
  });

  test("comes before a job that was submitted after it, and behind later children of a higher priority", () => {
    const world = new Batch();
    const early = world.dispatch(12);
    world.submit({ id: "late", type: "batch" });
    const urgent = world.dispatch(8, { priority: 70 });
    expect(world.finishAll()).toEqual([early[0], ...urgent, ...early.slice(1), "late"]);
  });

  test("of a higher priority takes all the room that comes at once, although that is more than its head", () => {
    const world = new Batch({ slots: 0.5 });
    world.dispatch(10);
    const urgent = world.dispatch(20, { priority: 70 });
    world.join({ name: "b", memory: 2000 });
    expect(world.running().map(({ jobId }) => jobId)).toEqual(urgent);
  });

  test("that cannot be placed does not hold up the children of a newer version", () => {
    const world = new Batch({ parent: { memory: 5000 } });
    const stuck = world.dispatch(10);
    world.submit(PARENT);
    const fitting = world.dispatch(10);
    expect(world.finishAll()).toEqual(fitting);
    world.join({ name: "large", memory: 5000 });
    expect(world.finishAll()).toEqual(stuck);
  });

  test("runs what was dispatched, after its parent has been purged and registered anew", () => {
    const world = new Batch({ parent: { env: "old" } });
    const ids = world.dispatch(10);
    world.stop("app", true);
    world.submit({ ...PARENT, env: "new" });
    const seen = [];
    const look = () => {
      for (const { versionId } of world.running()) {
        const { spec } = world.core.state.version(versionId);
        seen.push([spec.TaskGroups[0].Tasks[0].Env.V, spec.Meta.n, atob(spec.Payload)]);
      }
    };
    look();
    world.finishAll({ between: look });
    expect(seen).toEqual(ids.map((_, n) => ["old", String(n), String(n)]));
    expect(world.job().children).toEqual({ pending: 0, running: 0, dead: 0 });
  });

  test("lets a child be stopped, purged, tagged or explained, and the others keep their order", () => {
    const world = new Batch();
    const ids = world.dispatch(12);
    world.stop(ids[8]);
    world.stop(ids[9], true);
    world.do("evaluateJob", { ...world.ref(ids[10]), forceReschedule: false });
    expect(world.ask("explainJob", world.ref(ids[7])).Groups.main.Unplaced).toBe(1);
    world.do("tagVersion", {
      ...world.ref(ids[6]),
      name: "t",
      description: "",
      versionId: world.job(ids[6]).versionId,
    });
    expect([world.job(ids[8]).outcome.kind, world.job(ids[9])]).toEqual(["stopped", undefined]);
    expect(world.finishAll()).toEqual([...ids.slice(0, 8), ...ids.slice(10)]);
    expect(world.job().childOutcomes).toEqual({ succeeded: 10, stopped: 2 });
  });

  test("is stopped with its parent, without running, also across a restart", () => {
    const world = new Batch();
    world.dispatch(40);
    world.core.execute("stopJob", { ...world.ref(), purge: false, children: true }, world.nowMs);
    world.commit();
    world.restart();
    world.settle();
    expect([world.job().childOutcomes, world.job().childStop]).toEqual([{ stopped: 40 }, undefined]);
    expect([world.records("allocation").length, world.core.state.count("job")]).toEqual([1, 1]);
  });

  test("of a purged parent is stopped by the next job of that name, which does not count it", () => {
    const world = new Batch();
    const left = world.dispatch(20);
    world.stop("app", true);
    world.submit(PARENT);
    const own = world.dispatch(10);
    world.do("stopJob", { ...world.ref(), purge: false, children: true, skipShutdownDelay: false });
    world.settle();
    expect([...left, ...own].map((id) => world.job(id).outcome?.kind)).toEqual(Array(30).fill("stopped"));
    expect([world.job().childOutcomes, world.job().childStop]).toEqual([{ stopped: 10 }, undefined]);
  });

  test("takes children that are retried, behind those that wait", () => {
    const world = new Batch({ parent: { group: NO_RETRY } });
    const failed = world.dispatch(12);
    world.finishAll({ status: "failed" });
    const waiting = world.dispatch(8);
    const runs = failed.map((id) => ({ ...world.ref(id), versionId: world.job(id).versionId }));
    expect(world.do("retryJobs", { runs, whole: false }).retried).toHaveLength(12);
    expect(world.core.state.count("job")).toBeLessThanOrEqual(6);
    expect(world.finishAll()).toEqual([...waiting, ...failed]);
    expect(world.job().childOutcomes).toEqual({ failed: 0, succeeded: 20 });
    expect(world.job(failed[0]).summary.main).toMatchObject({ failed: 1, complete: 1 });
  });

  test("is left as it was by a command that is refused", () => {
    const world = new Batch();
    const ids = world.dispatch(12);
    const held = world.inMemory();
    expect(() => world.do("untagVersion", { ...world.ref(ids[11]), name: "none" })).toThrow("not found");
    expect([world.work(), world.inMemory()]).toEqual([[], held]);
  });

  test("answers for the tokens of children wherever they are, and within one command", () => {
    const world = new Batch();
    const ids = world.dispatch(12);
    world.report(world.running()[0], { status: "complete" });
    world.restart();
    const again = world.dispatchRows([...ids.keys(), "new", "new"].map(String));
    expect(again.map(({ childId }) => childId)).toEqual([...ids, again[12].childId, again[12].childId]);
    expect(again.filter(({ isNew }) => isNew)).toHaveLength(1);
  });

  test.each([
    [{ count: 5, bytes: 1e9 }, "limit of 5 waiting children"],
    [{ count: 100, bytes: 3000 }, "limit of 3000 bytes of waiting children"],
  ])("refuses a dispatch past its limit (%#)", (waiting, words) => {
    const world = new Batch({ limits: { waiting } });
    expect(() => world.dispatch(30)).toThrow(words);
    expect([world.work(), world.inMemory()]).toEqual([[], [1, 1, 0, 0]]);
    expect(world.dispatch(8)).toHaveLength(8);
  });

  test("takes the children that memory has no room for", () => {
    const world = new Batch({ slots: 20 });
    world.leaveRoom(40_000, "children");
    const ids = world.dispatch(30);
    world.submit({ id: "other", count: 0 });
    expect(world.core.state.count("job")).toBeLessThan(20);
    expect(world.finishAll().toSorted()).toEqual(ids);
  });

  test("keeps its namespace and its pool from being deleted", () => {
    const world = new Batch();
    world.do("putNamespaces", { namespaces: [{ name: "n", enabledDrivers: [], disabledDrivers: [] }] });
    world.do("putNodePools", { pools: [{ name: "p" }] });
    world.submit({ ...PARENT, job: { ...PARENT.job, Namespace: "n", NodePool: "p" } });
    world.leaveRoom(0, "children");
    world.dispatch(3, { namespace: "n" });
    world.do("stopJob", { namespace: "n", jobId: "app", purge: false });
    expect(() => world.do("deleteNamespace", { name: "n" })).toThrow('the children of "app"');
    expect(() => world.do("deleteNodePool", { name: "p" })).toThrow('the children of "app"');
  });

  test("runs nothing again that a node has done since a restored snapshot", () => {
    const world = new Batch();
    const ids = world.dispatch(12);
    const snapshot = world.save();
    const done = [];
    while (done.length < 9) {
      done.push(world.running()[0]);
      world.report(done.at(-1), { status: "complete" });
    }
    const restoreId = world.restore(snapshot);
    const allocations = done.map((alloc) => ({ ...alloc, outcome: "complete", diskReceived: true, presence: null }));
    world.do("declareAllocations", { nodeId: done[0].nodeId, restoreId, isLast: true, job: null, allocations });
    expect(world.core.state.count("job")).toBeLessThanOrEqual(6);
    world.pass(120_000);
    expect(world.finishAll()).toEqual(ids.slice(9));
    expect(world.job().childOutcomes).toEqual({ succeeded: 12 });
  });
});

describe("a finished child", () => {
  const finished = (options, status = "complete") => {
    const world = new Batch(options);
    const [id] = world.dispatch(1);
    world.finishAll({ status });
    return { world, id };
  };

  test("leaves memory at once, and storage after four hours", () => {
    const { world, id } = finished();
    expect(world.inMemory()).toEqual([1, 1, 0, 0]);
    world.pass(3.9 * HOUR_MS);
    world.restart();
    expect(world.job(id)).toMatchObject({ status: "dead", summary: { main: { complete: 1 } } });
    world.pass(1.2 * HOUR_MS);
    expect([world.job(id), world.records("shelf"), world.job().children.dead]).toEqual([undefined, [], 1]);
    expect(world.dispatchRows(["0"])[0].isNew).toBe(true);
  });

  test("goes in a forced collection, and with its namespace", () => {
    const { world, id } = finished();
    world.do("collectGarbage");
    expect(world.job(id)).toBeUndefined();

    world.do("putNamespaces", { namespaces: [{ name: "n", enabledDrivers: [], disabledDrivers: [] }] });
    world.submit({ ...PARENT, job: { ...PARENT.job, Namespace: "n" } });
    world.dispatch(2, { namespace: "n" });
    const [kept] = world.dispatch(1);
    world.finishAll();
    world.do("stopJob", { namespace: "n", jobId: "app", purge: false });
    world.do("deleteNamespace", { name: "n" });
    expect(world.records("job").map(({ jobId }) => jobId)).toEqual(["app", kept]);
  });

  test("goes early, oldest first, when too many have finished", () => {
    const world = new Batch({ limits: { finished: { count: 5, bytes: 1e9 } } });
    const ids = world.dispatch(12);
    world.finishAll({ between: () => world.nowMs++ });
    expect(ids.filter((id) => world.job(id))).toEqual(ids.slice(7));
  });

  test("does not run again when it is evaluated or submitted unchanged, but does for a new version", () => {
    const { world, id } = finished();
    const { spec } = world.records("version").find(({ jobId }) => jobId === id);
    world.do("evaluateJob", { ...world.ref(id), forceReschedule: false });
    world.do("registerJob", { job: spec });
    expect([world.running(), world.inMemory()]).toEqual([[], [1, 1, 0, 0]]);
    world.do("registerJob", { job: { ...spec, Meta: { n: "again" } } });
    expect(world.finishAll()).toEqual([id]);
    expect(world.job(id)).toMatchObject({ version: 1, parentId: "app", summary: { main: { complete: 2 } } });
    expect([world.job().children.dead, world.inMemory()]).toEqual([1, [1, 1, 0, 0]]);
  });

  test("that failed can be rescheduled by force", () => {
    const { world, id } = finished({ parent: { group: NO_RETRY } }, "failed");
    expect(world.job(id).shelved).toBeDefined();
    world.do("evaluateJob", { ...world.ref(id), forceReschedule: true });
    expect(world.finishAll()).toEqual([id]);
    expect(world.job().childOutcomes).toEqual({ failed: 0, succeeded: 1 });
  });

  test("outlasts collection while it has a tag, or a job comes after it", () => {
    const { world, id } = finished();
    const [earlier] = world.dispatch(1);
    world.finishAll();
    world.do("tagVersion", { ...world.ref(id), name: "t", description: "", versionId: world.job(id).versionId });
    const After = [{ Job: earlier, Outcome: "success" }];
    world.do("registerJob", { job: jobSpec({ id: "next", type: "batch", job: { After } }) });
    expect(world.finishAll()).toEqual(["next"]);
    world.do("collectGarbage");
    expect(world.job(id).versionTags).toHaveLength(1);
  });

  test("of a periodic job never has its id taken by a later launch", () => {
    const world = new Batch({ parent: { job: { Periodic: { Spec: "@yearly" } } } });
    for (let launch = 0; launch < 8; launch++) {
      world.do("forcePeriodic", world.ref());
      world.finishAll();
      world.pass(launch % 3 === 2 ? 3000 : 0);
    }
    world.pass(3000);
    expect([world.records("job").length, world.core.state.count("job")]).toEqual([9, 1]);
  });
});
