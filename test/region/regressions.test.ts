// Each of these went wrong once. They are the shortest ways to get there again.
import { expect, test } from "vitest";
import { onMeta, SECOND, World } from "./world.ts";

const HOUR_MS = 3_600_000;

test("a drain with nothing to move completes at a later index than its order", () => {
  const world = new World([{ name: "a" }]);
  world.core.execute("setDrain", { ...world.drainOrder(["a"]), markEligible: false, meta: null }, world.nowMs);
  const { index } = world.core.state;
  world.work();
  expect(world.node("a").lastDrain.status).toBe("complete");
  expect(world.node("a").modifyIndex).toBeGreaterThan(index);
});

test("agents judge manual health once the deployment has ended", () => {
  const world = new World([{ name: "a" }]);
  world.run({ group: { Update: { HealthCheck: "manual" } } });
  const [alloc] = world.active();
  const { revision } = world.assignment(alloc);
  world.do("failDeployment", { deploymentId: world.deployment().id });
  expect(world.assignment(alloc)).toMatchObject({ revision: revision + 1, health: { check: "checks" } });
});

test("an upload counts although the agent has forgotten its earlier reports", () => {
  const world = new World([{ name: "a" }, { name: "b" }]);
  world.run({ group: { EphemeralDisk: { Migrate: true } } });
  const [source] = world.active();
  world.drain(["a"]);
  world.report(source, { status: "complete" });
  world.report(source, { status: "complete", sequence: 1, upload: "failed" });
  expect(world.assignment(world.active()[0])).toMatchObject({ action: "run", disk: { via: "empty" } });
});

test("freed room wakes an update whose group's other slots are held back by distinctness", () => {
  const world = new World([{ name: "a", memory: 1000 }]);
  const group = { Constraints: [{ Operand: "distinct_hosts" }] };
  world.run({ count: 2, group });
  world.run({ id: "hog", memory: 800 });
  world.run({ count: 2, group, memory: 500 });
  expect(world.active()[0].jobVersion).toBe(0);
  world.do("stopJob", { ...world.ref("hog"), purge: false, skipShutdownDelay: false });
  expect(world.active()[0].jobVersion).toBe(1);
});

test("freed room wakes a repair whose job's new version fits no node", () => {
  const world = new World([
    { name: "a", memory: 1000 },
    { name: "b", memory: 1000 },
  ]);
  world.run({ memory: 800 });
  world.run({ id: "hog", memory: 800 });
  world.run({ memory: 800, job: { Constraints: onMeta("rack", "none") } });
  world.lose("a");
  world.do("stopJob", { ...world.ref("hog"), purge: false, skipShutdownDelay: false });
  world.settle();
  expect(world.where()).toBe("b");
});

test("a system job's rollout goes on without a node that went down in the middle of it", () => {
  const world = new World([{ name: "a" }, { name: "b" }]);
  const group = { Update: { MinHealthyTime: SECOND } };
  world.run({ type: "system", group });
  world.submit({ type: "system", group, env: "2" });
  world.lose("a");
  world.settle();
  expect(world.deployment().status).toBe("successful");
});

test("a sysbatch job does not run again on a node that stopped matching for a while", () => {
  const world = new World(["a", "b"].map((name) => ({ name, meta: { role: "db" } })));
  world.run({ type: "sysbatch", job: { Constraints: onMeta("role", "db") } });
  world.report(world.active()[0], { status: "complete" });
  for (const role of ["web", "db"]) world.do("applyNodeMeta", { nodeId: world.node("a").id, meta: { role } });
  expect(world.active().map((alloc) => alloc.nodeName)).toEqual(["b"]);
});

test("a sysbatch job ends, and is collected, although one of its nodes is gone for good", () => {
  const world = new World([{ name: "a" }, { name: "b" }]);
  world.run({ type: "sysbatch" });
  world.report(world.active()[0], { status: "complete" });
  world.lose("b");
  expect(world.job().status).toBe("dead");
  world.pass(27 * HOUR_MS);
  expect([world.job(), world.node("b")]).toEqual([undefined, undefined]);
});

test("a command that changes nothing is still answered only after a commit, which a stale instance cannot make", () => {
  const world = new World([{ name: "a" }]);
  const { index } = world.core.state;
  world.core.execute("setSchedulerConfig", { config: world.core.state.config(), cas: index + 100 }, world.nowMs);
  expect(world.core.takeCommit()).toMatchObject({ index: index + 1, changes: [] });
});

test("a group that must not run twice waits for a predecessor whose node falls silent while it stops", () => {
  const world = new World([{ name: "a" }, { name: "b" }]);
  world.run({ group: { Disconnect: { Replace: false } } });
  world.drain(["a"]);
  world.lose("a");
  expect(world.assignment(world.active()[0]).action).toBe("prepare");
  world.revive("a");
  world.settle();
  expect(world.where()).toBe("b");
});

test("a drain uploads a disk that a stopped holder had not yet taken over", () => {
  const world = new World([{ name: "a" }]);
  const group = { EphemeralDisk: { Migrate: true } };
  world.run({ group });
  const [source] = world.active();
  world.submit({ group, env: "2" });
  world.drain(["a"], { deadlineMs: -1 });
  world.settle();
  expect(world.node("a").drain).toBeNull();
  expect(world.core.state.allocation(source.id).upload).toBe("done");
});

test("a full node neither holds a system job's deployment up nor changes the result of running it again", () => {
  const world = new World([{ name: "a", memory: 50 }]);
  expect(world.run({ type: "system" }).deploymentId).toBeUndefined();
  world.join({ name: "b" });
  world.settle();
  expect(world.deployment()).toMatchObject({ status: "successful", groups: { main: { desiredTotal: 1 } } });
  const again = world.run({ type: "system" });
  expect(again).toMatchObject({ deploymentId: world.deployment().id, failures: { main: { unplaced: 1 } } });
});

test("an allocation that is stopping already can still be told to skip its shutdown delay", () => {
  const world = new World([{ name: "a" }]);
  world.run();
  const [alloc] = world.active();
  world.do("stopJob", { ...world.ref(), purge: false, skipShutdownDelay: false });
  const { revision } = world.assignment(alloc);
  world.do("stopJob", { ...world.ref(), purge: false, skipShutdownDelay: true });
  expect(world.assignment(alloc)).toMatchObject({ revision: revision + 1, skipShutdownDelay: true });
});

test("an allocation that is stopped between two reserved moves is replaced by one that goes on", () => {
  const node = (name, rack, zone, memory = 100) => ({ name, memory, meta: { rack, zone } });
  const world = new World(["z0", "z1", "z0", "z0"].map((zone, position) => node(`n${position}`, "r2", zone)));
  const byRack = { Attribute: "${meta.rack}", Weight: 50 };
  world.run({ id: "j0", count: 4, group: { Spreads: [byRack] } });
  world.run({ id: "j1", count: 4, group: { Spreads: [byRack, { Attribute: "${meta.zone}", Weight: 43 }] } });
  world.run({ id: "j2", count: 3, group: { Spreads: [byRack] } });
  const added = [
    node("n10", "r1", "z1", 300),
    node("n11", "r1", "z2"),
    node("n12", "r2", "z0"),
    node("n13", "r2", "z2", 300),
  ];
  for (const each of added) world.join(each);
  world.settle();
  world.do("rebalance", { namespaces: null, jobId: null });
  const { reservations } = world.core.state.ledger;
  const twice = world.records("allocation").find(({ id }) => reservations.movesOf(id).length > 1);
  world.do("stopAllocation", { allocId: twice.id, ...world.ref(twice.jobId) });

  // A reload evaluates every job, which finds nothing left to do.
  expect(world.restart().filter(({ kind }) => kind === "allocation")).toEqual([]);
});
