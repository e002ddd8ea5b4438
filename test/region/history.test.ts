import { expect, test } from "vitest";
import { ChangeFeed } from "../../src/region/engine/change-feed.ts";
import { Allowance } from "../../src/region/history/allowance.ts";
import { MemoryBudget } from "../../src/region/state/memory-budget.ts";
import { startRegion } from "./forgetful-region.ts";
import { jobSpec, SECOND, World } from "./world.ts";

const OPS = { kind: "token", name: "ops", id: "0123abcd-0000-4000-8000-000000000000" };
const SECRET = "hunter2-hunter2";
const HOUR_MS = 3_600_000;

/** What the history gains through `act`, as "author: message". */
function told(world, act, type = undefined) {
  const known = world.history.length;
  act();
  const gained = world.history.slice(known).filter((entry) => entry.type === (type ?? entry.type));
  return gained.map(({ author, message }) => `${author.name}: ${message}`);
}

test("a command goes out in the same commit as its effect, at its index and under its author's name", () => {
  const world = new World([{ name: "a" }]);
  world.core.execute("registerJob", { job: jobSpec() }, world.nowMs, undefined, OPS);
  const changes = world.commit();
  const { record: version } = changes.find(({ kind }) => kind === "version");
  expect(version.author).toEqual(OPS);
  expect(world.history.at(-1)).toEqual({
    ...{ atMs: world.nowMs, index: version.id, author: OPS, type: "job" },
    ...{ namespace: "default", jobId: "app", version: 0, message: "Submitted version 0" },
  });
  expect(told(world, () => world.work())).toEqual([
    "Drover: Allocation main[0] was placed on node a",
    "Drover: The deployment of version 0 started",
  ]);
});

test("a child's version has the author of its dispatch or launch", () => {
  const world = new World([{ name: "a" }]);
  world.submit({ type: "batch", job: { ParameterizedJob: {} } });
  world.submit({ id: "timed", type: "batch", job: { Periodic: { Spec: "* * * * *" } } });
  world.do("dispatchMany", { ...world.ref(), idPrefix: "", rows: [{ meta: {}, idempotencyToken: "" }] }, OPS);
  world.do("forcePeriodic", world.ref("timed"), OPS);
  world.pass(61_000);
  const children = world.records("version").filter(({ spec }) => spec.ParentID);
  expect(children.map(({ author }) => author?.name)).toEqual(["ops", "ops", "Drover"]);
});

test("no command is counted in place of being listed, even in a flood of its own job's", () => {
  const world = new World([{ name: "a", cpu: 1e7, memory: 1e7 }]);
  world.submit({ type: "batch", count: 1010 });
  const commands = world.ids().map((allocId) => ({ ...world.ref(), allocId, skipShutdownDelay: false }));
  const stopAll = () => {
    for (const command of commands) world.core.execute("stopAllocation", command, world.nowMs, undefined, OPS);
    world.commit();
  };
  const lines = told(world, stopAll);
  expect(lines.filter((line) => line === "ops: Asked to stop the allocation")).toHaveLength(1010);
  expect(lines).toContain("Drover: 10 more allocations were stopped");
});

test("a refusal, a preview, a heartbeat, a routine report and a restart leave no entry", () => {
  const world = new World([{ name: "a" }]);
  world.run();
  const act = () => {
    expect(() => world.do("scaleJob", { ...world.ref(), group: "none", count: 2 }, OPS)).toThrow();
    world.plan({ count: 5 });
    world.pass(HOUR_MS);
    world.report(world.active()[0], {});
    world.restart();
  };
  expect(told(world, act)).toEqual([]);
});

test("no secret is recorded", () => {
  const world = new World([{ name: "a" }]);
  const task = { Env: { KEY: SECRET }, Templates: [{ EmbeddedTmpl: SECRET, DestPath: "local/a" }] };
  const job = jobSpec({ type: "batch", task, job: { ParameterizedJob: { MetaOptional: ["key"] } } });
  const submission = { Source: SECRET, Format: "hcl2", VariableFlags: { a: SECRET }, Variables: SECRET };
  const row = { meta: { key: SECRET }, payload: btoa(SECRET), idempotencyToken: SECRET };
  const variable = { namespace: "default", path: "db", sealedItems: JSON.stringify(SECRET) };
  const commands = {
    registerJob: { job, submission },
    dispatchJob: { ...world.ref(), idPrefix: "", ...row },
    dispatchMany: { ...world.ref(), idPrefix: "", rows: [{ ...row, idempotencyToken: "" }] },
    scaleJob: { ...world.ref(), group: "main", count: null, message: "", error: false, meta: { key: SECRET } },
    putVariable: variable,
    acquireLock: { ...variable, terms: { idHash: SECRET, ttlMs: 10_000, delayMs: 0 }, keepsItems: true },
    bootstrap: { secretHash: `${SECRET} 1`, reset: false },
    createToken: { secretHash: SECRET, name: "ci", type: "client", policies: ["p"], global: false, ttlMs: null },
    createJoinToken: { secretHash: SECRET, pool: null, ttlMs: 1000 },
    putAuthMethod: {
      method: { name: "sso", type: "OIDC", config: { clientId: SECRET } },
      sealedSecret: JSON.stringify(SECRET),
    },
    applyNodeMeta: { nodeId: world.node("a").id, meta: { key: SECRET } },
  };
  for (const [name, input] of Object.entries(commands)) {
    expect(told(world, () => world.do(name, input, OPS)).join("\n"), name).toContain("ops: ");
  }
  for (const form of [SECRET, btoa(SECRET)]) expect(JSON.stringify(world.history)).not.toContain(form);
});

test("a deployment that fails is told with its cause, and the version that it reverts to is Drover's", () => {
  const world = new World([{ name: "a" }]);
  const group = { Update: { AutoRevert: true } };
  world.run({ group });
  world.submit({ group, env: "2" });
  const act = () => {
    world.settle({ healthy: false });
    world.pass(11 * 60_000);
  };
  expect(told(world, act)).toEqual(
    expect.arrayContaining([
      "a: Allocation main[0] is unhealthy",
      "Drover: The deployment of version 1 failed",
      "Drover: Reverted to version 0, as version 2",
    ]),
  );
  expect(world.history.find(({ message }) => /version 1 failed/.test(message)).reason).toMatch(/^Failed due to/);
  expect(world.core.state.version(world.job().versionId).author.kind).toBe("drover");
});

test("scaling, a drain and a hold", () => {
  const world = new World(["a", "b", "c"].map((name) => ({ name })));
  world.run();
  const scale = { ...world.ref(), group: "main", count: 2, message: "for the sale", error: false, meta: null };
  expect(told(world, () => world.do("scaleJob", scale, OPS), "scaling")).toEqual([
    "ops: Scaled group main from 1 to 2",
  ]);
  world.settle();

  const drain = () => {
    world.do("setDrain", { ...world.drainOrder(["a"]), markEligible: false, meta: null }, OPS);
    world.settle();
  };
  expect(told(world, drain, "drain")).toEqual([
    "ops: Began to drain node a, with no deadline",
    "Drover: The drain of node a is complete",
  ]);
  expect(told(world, () => world.lose("b", "c"), "hold")).toEqual(["Drover: A hold on the region began"]);
  expect(told(world, () => world.do("endHolds", {}, OPS), "hold")).toEqual(["ops: The hold on the region ended"]);
});

test("a launch that prohibit_overlap skips is told, and so is a job that finds no place", () => {
  const world = new World([{ name: "a" }]);
  world.submit({ type: "batch", memory: 9000, job: { Periodic: { Spec: "* * * * *", ProhibitOverlap: true } } });
  expect(told(world, () => world.pass(121_000))).toEqual([
    "Drover: Launched on schedule",
    "Drover: Group main waits for a place",
    "Drover: A launch was skipped",
  ]);
  expect(world.history.at(-2).reason).toMatch(/memory/);
});

test("each failure is recorded once, however its reports are repeated or lost, and its stderr is nowhere else", () => {
  const world = new World([{ name: "a" }]);
  world.run();
  const [alloc] = world.active();
  const failure = (number) => ({ number, kind: "failure", task: "main", atMs: 5, exitCode: number, stderr: "oops" });
  const report = (...numbers) => told(world, () => world.report(alloc, { incidents: numbers.map(failure) }));
  expect(report(1)).toEqual(["a: Task main of main[0] failed with exit code 1"]);
  world.restart();
  expect(report(1, 2)).toEqual(["a: Task main of main[0] failed with exit code 2"]);
  expect(report(1, 2)).toEqual([]);
  expect(report(5)).toEqual([
    "a: 2 failures or restarts in main[0] were not reported in time",
    "a: Task main of main[0] failed with exit code 5",
  ]);
  expect(world.history.at(-1)).toMatchObject({ allocId: alloc.id, exitCode: 5, stderr: "oops", nodeTimeMs: 5 });

  const reports = [
    { id: alloc.id, sequence: 999, status: "running", tasks: {}, services: [], incidents: [failure(6)] },
  ];
  world.core.execute("reportAllocations", { nodeId: alloc.nodeId, reports }, world.nowMs);
  const holders = world.commit().filter((change) => JSON.stringify(change).includes("oops"));
  expect(holders.map(({ kind }) => kind)).toEqual(["historyPage"]);
});

test("the failure that an older agent reports has its exit code", () => {
  const world = new World([{ name: "a" }]);
  world.run({ type: "batch", group: { ReschedulePolicy: { Attempts: 0, Interval: 60 * SECOND } } });
  const tasks = { main: { events: [{ type: "Terminated", exitCode: 7 }] } };
  expect(told(world, () => world.report(world.active()[0], { status: "failed", tasks }), "failure")).toEqual([
    "a: Allocation main[0] failed with exit code 7",
    "Drover: The run failed with exit code 7",
  ]);
});

test("an allocation that its agent could not run, or gave up, is told with the agent's cause", () => {
  const world = new World([{ name: "a" }]);
  world.run({ count: 3 });
  const [first, second, third] = world.active();
  world.report(first, { status: "failed", description: "its job was not sent" });
  world.report(second, { status: "complete", description: "Stopped by stop_on_client_after" });
  world.report(third, { status: "failed", description: "Failed tasks" });
  const ends = world.history.filter(({ message }) => /^Allocation .* (failed|completed)$/.test(message));
  expect(ends.map(({ reason }) => reason)).toEqual([
    "its job was not sent",
    "Stopped by stop_on_client_after",
    undefined,
  ]);
});

test("a node that is renamed has an entry under each name", () => {
  const world = new World([{ name: "a" }]);
  world.join({ name: "b", id: world.node("a").id });
  expect(world.history.slice(1).map(({ nodeName, message }) => `${nodeName}: ${message}`)).toEqual([
    "a: Node a was renamed to b",
    "b: Node b registered again, having been a",
  ]);
});

test("a large job is listed up to its allowance and counted beyond it, in a few rows, and others are still listed", () => {
  const world = new World([{ name: "a", cpu: 1e7, memory: 1e7 }]);
  world.core.execute("registerJob", { job: jobSpec({ type: "batch", count: 3000 }) }, world.nowMs);
  const pages = world.work().filter(({ kind }) => kind === "historyPage");
  const placed = world.history.filter(({ type }) => type === "allocation");
  expect(placed.filter(({ allocId }) => allocId)).toHaveLength(1000);
  expect(placed.reduce((sum, { count = 1 }) => sum + count, 0)).toBe(3000);
  expect(pages.length).toBeLessThan(15);

  const listed = (id) => told(world, () => world.submit({ id, type: "batch", count: 50 }), "allocation");
  expect(listed("meanwhile").slice(4)).toEqual([
    expect.stringMatching(/\[4\]/),
    "Drover: 45 more allocations were placed",
  ]);
  world.pass(60_000);
  expect(listed("later")).toHaveLength(50);
  world.pass(HOUR_MS);
  expect(told(world, () => world.submit({ type: "batch", count: 3002 }), "allocation")).toHaveLength(2);
});

test("a job that fails every second for a day takes a small share of the history, and each failure is counted", () => {
  const [allowance, job, day] = [new Allowance(), { namespace: "default", jobId: "loop" }, 24 * 3600];
  const listedInHour = Array(24).fill(0);
  const counts = [];
  for (let second = 0; second < day; second++) {
    if (allowance.admits(job, "failedTask", second * 1000)) listedInHour[Math.floor(second / 3600)]++;
    counts.push(...allowance.takeCounts(second * 1000).map(({ count }) => count));
  }
  counts.push(...allowance.takeCounts((day + 60) * 1000).map(({ count }) => count));
  expect(listedInHour).toEqual([3600, 3600, 2920, ...Array(21).fill(60)]);
  expect([...listedInHour, ...counts].reduce((sum, count) => sum + count)).toBe(day);
  expect(counts.length).toBeLessThan(24 * 110);
  const afterAWeek = Array.from({ length: 10_000 }, () => allowance.admits(job, "failedTask", 8 * day * 1000));
  expect(afterAWeek).not.toContain(false);
});

test("the history is trimmed as it grows and when its bounds change, and a trim that fails costs no commit", async () => {
  const [bounds, faults] = [[], []];
  const trimHistory = async (_belowId, maxBytes) => {
    if (bounds.push(maxBytes) === 1) throw new Error("the deletion timed out");
  };
  const region = await startRegion({ store: { trimHistory }, fault: ({ message }) => faults.push(message) });
  const act = (message = "") => region.engine.execute("recordAct", { note: { type: "cluster", message } }, OPS);
  expect(bounds).toEqual([]);
  expect([await act(), await act()]).toMatchObject([{ ok: true }, { ok: true }]);
  expect([bounds.length, faults]).toEqual([1, ["the deletion timed out"]]);

  await region.engine.execute("configureHistory", { maxSizeMb: 1 }, OPS);
  for (let turn = 0; turn < 6; turn++) await act("x".repeat(2000));
  await act();
  region.nowMs += HOUR_MS;
  await act();
  expect(bounds.slice(1)).toEqual(Array(3).fill(2 ** 20));
});

test("an event stream that resumes from an index that the region never gave out is told so", () => {
  const feed = new ChangeFeed(10, new MemoryBudget());
  feed.record([], 12);
  expect([feed.since(12), feed.since(13)]).toEqual([[], [{ index: 12, changes: [], missed: true }]]);
});
