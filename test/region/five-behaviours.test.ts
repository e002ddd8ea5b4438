import { describe, expect, test } from "vitest";
import { inWords } from "../../src/model/reasons.ts";
import { onMeta, World, whyUnplaced } from "./world.ts";

const pools = [
  { name: "a", pool: "pool1" },
  { name: "b", pool: "pool2" },
];
const datacenters = [
  { name: "a", datacenter: "dc1" },
  { name: "b", datacenter: "dc2" },
];
const roles = [
  { name: "a", meta: { role: "edge" } },
  { name: "b", meta: { role: "edge" } },
  { name: "c", meta: { role: "db" } },
];
const sticky = { EphemeralDisk: { Sticky: true } };
const migrating = { EphemeralDisk: { Migrate: true } };
const onRole = (role, more = {}) => ({ type: "system", group: { Constraints: onMeta("role", role) }, ...more });

describe("a new node pool", () => {
  const cases = ["binpack", "spread"].flatMap((algorithm) =>
    Object.entries({ plain: {}, sticky, migrating }).map(([disk, group]) => ({ algorithm, disk, group })),
  );
  test.each(cases)("moves allocations with a $disk disk under $algorithm", ({ algorithm, group }) => {
    const world = new World(pools);
    world.do("setSchedulerConfig", { config: { ...world.core.state.config(), algorithm } });
    world.run({ count: 2, group, job: { NodePool: "pool1" } });
    expect(world.where()).toBe("a,a");
    world.run({ count: 2, group, job: { NodePool: "pool2" } });
    expect(world.where()).toBe("b,b");
    expect(inWords(world.active()[0].placeReason)).toBe("node pool is pool1, job wants pool2");
  });

  test("restarts nothing whose node it still covers", () => {
    const world = new World(pools);
    world.run({ job: { NodePool: "pool1" } });
    const [id] = world.ids();
    world.run({ job: { NodePool: "all" } });
    expect(world.active()).toMatchObject([{ id, jobVersion: 1 }]);
  });

  test("a migrating disk is uploaded before its successor starts, and kept until that has it", () => {
    const world = new World(pools);
    world.run({ group: migrating, job: { NodePool: "pool1" } });
    const [old] = world.active();
    expect(world.plan({ group: migrating, job: { NodePool: "pool2" } }).warnings).toEqual([]);
    world.submit({ group: migrating, job: { NodePool: "pool2" } });
    const [next] = world.active();

    world.report(old, { status: "complete" });
    expect(world.assignment(old).uploadDisk).toBe(true);
    expect(world.assignment(next).action).toBe("prepare");
    world.report(old, { status: "complete", upload: "done" });
    expect(world.assignment(next)).toMatchObject({ action: "run", disk: { allocId: old.id, via: "download" } });
    expect(world.assignment(old)).toBeDefined();
    world.report(next, { diskReceived: true });
    expect(world.assignment(old)).toBeUndefined();
  });

  test("a disk that is only sticky is left behind, and both the plan and the allocation say so", () => {
    const world = new World(pools);
    world.run({ group: sticky, job: { NodePool: "pool1" } });
    const moved = { group: sticky, job: { NodePool: "pool2" } };
    expect(world.plan(moved).warnings).toEqual([expect.stringMatching(/disk is left behind.*app\.main\[0\] on a/)]);
    world.submit(moved);
    world.step();
    expect(world.assignment(world.active()[0]).disk).toMatchObject({
      via: "empty",
      note: expect.stringMatching(/left behind on node a/),
    });
  });

  test("a sticky disk keeps its node although another scores better", () => {
    const world = new World([{ name: "a" }]);
    world.run({ group: sticky });
    const [old] = world.active();
    world.join({ name: "b", memory: 200, cpu: 200 });
    world.submit({ group: sticky, env: "2" });
    world.step();
    expect(world.active()[0].nodeName).toBe("a");
    expect(world.assignment(world.active()[0]).disk).toEqual({ allocId: old.id, via: "local" });
  });

  test("a disk that a stopped successor never received goes to the next one", () => {
    const world = new World([...pools, { name: "c", pool: "pool3" }]);
    world.run({ group: migrating, job: { NodePool: "pool1" } });
    const [first] = world.active();
    world.submit({ group: migrating, job: { NodePool: "pool2" } });
    world.submit({ group: migrating, job: { NodePool: "pool3" } });
    world.step();
    world.step();
    expect(world.assignment(world.active()[0]).disk).toEqual({ allocId: first.id, via: "download" });
  });
});

describe("new datacenters", () => {
  const spread = { Spreads: [{ Attribute: "${node.datacenter}" }] };

  test("move exactly the allocations that are no longer covered", () => {
    const world = new World(datacenters);
    world.run({ count: 2, group: spread, job: { Datacenters: ["dc1", "dc2"] } });
    const [, onB] = world.ids();
    const narrowed = { count: 2, group: spread, job: { Datacenters: ["*2"] } };
    expect(world.plan(narrowed).updates.main).toMatchObject({ destructive: 1, inPlace: 1, place: 0, stop: 0 });
    world.run(narrowed);
    expect(world.where()).toBe("b,b");
    expect(world.ids()).toContain(onB);
  });

  test.each([[["dc1", "dc2"]], [["dc*"]], [["*"]], [["d*c*2"]]])("%j restart nothing in dc2", (Datacenters) => {
    const world = new World(datacenters);
    world.run({ job: { Datacenters: ["dc2"] } });
    const ids = world.ids();
    world.run({ job: { Datacenters } });
    expect(world.ids()).toEqual(ids);
    expect(world.active()[0].jobVersion).toBe(1);
  });

  test("with no node block, keep the old version up however long it takes, and move when a node joins", () => {
    const world = new World([{ name: "a" }]);
    world.run({ job: { Datacenters: ["dc1"] } });
    const ids = world.ids();
    const evaluation = world.run({ job: { Datacenters: ["dc9"] } });
    expect(whyUnplaced(evaluation.failures.main)).toBe("no ready and eligible node in datacenter dc9");
    expect(world.stored.get(`evaluation:${evaluation.blockedId}`).record.status).toBe("blocked");
    expect(world.deployment().description).toMatch(/waiting for a place.*dc9/);

    world.pass(3_600_000);
    expect(world.active()).toMatchObject([{ id: ids[0], jobVersion: 0 }]);
    world.join({ name: "b", datacenter: "dc9" });
    world.settle();
    expect(world.active()).toMatchObject([{ nodeName: "b", jobVersion: 1 }]);
    expect(world.deployment().status).toBe("successful");
    expect(world.records("evaluation").filter(({ status }) => status === "blocked")).toEqual([]);
  });
});

describe("a constrained system job", () => {
  test("is planned and run again without an error or a phantom create", () => {
    const world = new World(roles);
    world.run(onRole("edge"));
    const ids = world.ids();
    expect(world.where()).toBe("a,b");
    expect(world.plan(onRole("edge"))).toMatchObject({ failures: {}, updates: { main: { place: 0, ignore: 2 } } });
    expect(world.run(onRole("edge")).failures).toBeUndefined();
    expect(world.run(onRole("edge", { job: { Priority: 60 } })).failures).toBeUndefined();
    expect(world.ids()).toEqual(ids);
  });

  test("that no node satisfies names the constraint, stops nothing and makes no deployment", () => {
    const world = new World(roles);
    world.run(onRole("edge"));
    const ids = world.ids();
    const evaluation = world.run(onRole("egde"));
    expect(evaluation.failures.main.constraintFiltered).toEqual({ "${meta.role} = egde": 3 });
    expect(evaluation.deploymentId).toBeUndefined();
    expect(world.ids()).toEqual(ids);
  });

  test("stops where a new constraint no longer holds", () => {
    const world = new World(roles);
    world.run(onRole("edge"));
    world.run(onRole("db"));
    expect(world.where()).toBe("c");
  });

  test("fails only on the matching nodes that are full", () => {
    const world = new World([...roles, { name: "d", meta: { role: "edge" }, memory: 50 }]);
    const { failures } = world.run(onRole("edge"));
    expect(failures.main).toMatchObject({ unplaced: 1, nodesFiltered: 0, dimensionExhausted: { memory: 1 } });
    expect(world.where()).toBe("a,b");
  });

  test("counts no create for a full node, and its plan still says why that is left out", () => {
    const world = new World([...roles, { name: "d", meta: { role: "edge" }, memory: 50 }]);
    expect(world.plan(onRole("edge")).updates.main.place).toBe(2);
    expect(world.run(onRole("edge")).counts).toEqual({ main: { place: 2 } });
    const again = world.plan(onRole("edge"));
    expect(again.updates.main).toMatchObject({ place: 0, ignore: 2 });
    expect(again.verdicts).toContainEqual(expect.objectContaining({ Verdict: "blocked", To: "d" }));
  });

  test("makes no deployment if all its nodes are full, as that would hide the failure", () => {
    const world = new World([{ name: "a", meta: { role: "edge" }, memory: 50 }]);
    expect(world.run(onRole("edge")).failures.main.dimensionExhausted).toEqual({ memory: 1 });
    expect(world.deployment()).toBeUndefined();
  });
});

describe("an ineligible node", () => {
  test("keeps its system allocation through an update, and catches up afterwards", () => {
    const world = new World(roles);
    world.run(onRole("edge"));
    const [onA] = world.ids();
    world.setEligible("a", false);
    const updated = onRole("edge", { env: "2" });
    expect(world.plan(updated)).toMatchObject({ failures: {}, updates: { main: { destructive: 1, ignore: 1 } } });
    world.run(updated);
    expect(world.deployment()).toMatchObject({ status: "successful", groups: { main: { desiredTotal: 1 } } });
    expect(world.active()).toMatchObject([{ id: onA, jobVersion: 0 }, { jobVersion: 1 }]);
    expect(world.ask("audit", { namespaces: null, jobId: null }).Outdated).toMatchObject([{ AllocID: onA }]);

    world.setEligible("a", true);
    world.settle();
    expect(world.active()).toMatchObject([{ jobVersion: 1 }, { jobVersion: 1 }]);
  });

  test("is no failure for a new system job, which starts there once it is eligible", () => {
    const world = new World(roles);
    world.setEligible("a", false);
    expect(world.plan(onRole("edge"))).toMatchObject({ failures: {}, updates: { main: { place: 1 } } });
    expect(world.run(onRole("edge")).failures).toBeUndefined();
    expect(world.where()).toBe("b");
    world.setEligible("a", true);
    world.settle();
    expect(world.where()).toBe("a,b");
  });

  test("is no failure for a system job even if it is the only node", () => {
    const world = new World([{ name: "a" }]);
    world.run({ type: "system" });
    world.setEligible("a", false);
    const evaluation = world.run({ type: "system", env: "2" });
    expect([evaluation.failures, evaluation.deploymentId]).toEqual([undefined, undefined]);
    expect(world.active()).toMatchObject([{ jobVersion: 0, reported: "running" }]);
  });

  test("keeps its work, takes none, and empties as jobs are redeployed", () => {
    const world = new World([{ name: "a" }]);
    world.run({ count: 2, group: sticky });
    const ids = world.ids();
    world.join({ name: "b" });
    world.setEligible("a", false);
    world.run({ id: "other", count: 2 });
    expect(world.where("other")).toBe("b,b");
    world.run({ count: 2, group: sticky, job: { Priority: 60 } });
    expect(world.ids()).toEqual(ids);
    world.run({ count: 2, group: sticky, env: "2" });
    expect(world.where()).toBe("b,b");
  });

  test("stays so through restarts of its agent and of the region", () => {
    const world = new World([{ name: "a" }]);
    world.setEligible("a", false);
    world.join({ name: "a", meta: { restarted: "quickly" } });
    world.lose("a");
    world.restart();
    world.join({ name: "a", meta: { restarted: "yes" } });
    world.run();
    expect(world.where()).toBe("");
    world.setEligible("a", true);
    world.settle();
    expect(world.where()).toBe("a");
  });
});
