import { describe, expect, test } from "vitest";
import {
  asking,
  createVolume,
  deleteVolume,
  KEEPS_VOLUMES,
  obeyVolumes,
  orderVolume,
  READER,
  SHARED,
  SINGLE,
  volumeOrders,
} from "./volume-world.ts";
import { jobSpec, onMeta, World, whyUnplaced } from "./world.ts";

const HOUR_MS = 3_600_000;
const NAMESPACE = { description: "", meta: {}, enabledDrivers: [], disabledDrivers: [] };
const STICKY = { Sticky: true, AccessMode: SINGLE };

function region(...names) {
  return new World(names.map((name) => ({ name, meta: { name }, ...KEEPS_VOLUMES })));
}

function withVolumesOn(...names) {
  const world = region(...names);
  for (const name of names) createVolume(world, name);
  return world;
}

const stop = (world, purge = false, jobId = "app") =>
  world.do("stopJob", { ...world.ref(jobId), purge, skipShutdownDelay: false });
const reasons = (world, jobId = "app") =>
  world.ask("explainJob", world.ref(jobId)).Groups.main.Nodes.map(({ Reasons }) => Reasons.join("; "));

describe("creating", () => {
  test("a job waits for its volume to be ready, says so, and then wakes", () => {
    const world = region("a", "b");
    expect(whyUnplaced(world.run({ group: asking() }).failures.main)).toBe("missing host volume data excludes 2 nodes");
    orderVolume(world, { node: "b" });
    expect(reasons(world)).toEqual(["node has no host volume data", "volume data is pending"]);
    world.restart();
    obeyVolumes(world, "b");
    world.settle();
    expect(world.where()).toBe("b");
  });

  test("it goes to a node that suits it and lacks the name, and says why none does", () => {
    const world = region("a", "b", "c");
    world.join({ name: "old" });
    const nodeOf = (fields) => world.core.state.node(orderVolume(world, fields).nodeId).name;
    expect(nodeOf({ constraints: onMeta("name", "b") })).toBe("b");
    world.setEligible("a", false);
    expect(nodeOf({})).toBe("c");
    expect(() => nodeOf({})).toThrow(
      "1 node: has an agent that cannot keep dynamic host volumes; 1 node: is ineligible; 2 nodes: has a volume of that name",
    );
    expect(() => nodeOf({ node: "a", pluginId: "zfs" })).toThrow("the node has no plugin zfs");
    expect(() => nodeOf({ node: "a", deniedPools: ["default"] })).toThrow("node pool that the token is denied");
    expect(nodeOf({ node: "a" })).toBe("a");
    expect(volumeOrders(world, "old")).toBeUndefined();
  });

  test("a job gets only a volume of its namespace, with the capability that it asks for", () => {
    const world = region("a", "b");
    world.do("putNamespaces", { namespaces: [{ ...NAMESPACE, name: "other" }] });
    createVolume(world, "a", { namespace: "other", modes: [READER] });
    const { id } = createVolume(world, "b");
    world.run({ group: asking({ ReadOnly: true }) });
    expect(reasons(world)).toEqual([
      "node has no host volume data",
      `node has no host volume data with the capability ${READER}, file-system`,
    ]);
    createVolume(world, "b", { id, modes: [READER] });
    world.settle();
    expect(world.where()).toBe("b");
    expect(() => world.do("deleteNamespace", { name: "other" })).toThrow('has host volumes, such as "data"');
  });

  test("a change keeps a volume's name, node and origin, does not shrink it, and waits until it is unused", () => {
    const world = region("a", "b");
    const volume = createVolume(world, "a");
    world.do("reportVolume", { nodeId: volume.nodeId, report: { ...volumeOrders(world, "a")[0], capacityBytes: 100 } });
    const change = (fields) => () => orderVolume(world, { id: volume.id, ...fields });
    expect(change({ name: "other" })).toThrow("cannot be renamed");
    expect(change({ node: "b" })).toThrow("cannot move");
    expect(change({ pluginId: "", hostPath: "/" })).toThrow("was created by plugin mkdir");
    expect(change({ capacityMaxBytes: 99 })).toThrow("cannot shrink");
    world.run({ group: asking() });
    expect(change({})).toThrow("is in use");
  });

  test("a node speaks only of its own volumes, and a late report undoes nothing", () => {
    const world = region("a", "b");
    const volume = createVolume(world, "a");
    const [report] = volumeOrders(world, "a");
    expect(() => world.do("reportVolume", { nodeId: world.node("b").id, report })).toThrow("another node's");
    world.do("reportVolume", { nodeId: volume.nodeId, report: { ...report, state: "gone" } });
    deleteVolume(world, volume);
    world.do("reportVolume", { nodeId: volume.nodeId, report });
    expect(volumeOrders(world, "a")).toMatchObject([{ state: "deleting" }]);
    obeyVolumes(world, "a");
    world.do("reportVolume", { nodeId: volume.nodeId, report });
    expect(world.records("volume")).toEqual([]);
    expect(world.node("a").volumes).toBeUndefined();
  });

  test("a quota limits the volumes' sizes, and a negative one forbids them", () => {
    const world = region("a");
    const limit = (hostVolumesMb) => {
      const amounts = { cores: 0, cpu: 0, memory: 0, memoryMax: 0, secrets: 0 };
      world.do("putQuota", {
        quota: { name: "q", description: "", amounts, pools: [], variablesMb: 0, hostVolumesMb },
      });
    };
    limit(3);
    world.do("putNamespaces", { namespaces: [{ ...NAMESPACE, name: "default", quota: "q" }] });
    const { id } = createVolume(world, "a", { capacityMaxBytes: 2 * 2 ** 20 });
    expect(() => orderVolume(world, { name: "more", capacityMinBytes: 2 * 2 ** 20 })).toThrow("allows 3 MB");
    expect(world.ask("quotaUsages", { names: ["q"] })).toMatchObject([{ hostVolumesMb: 2 }]);
    limit(-1);
    expect(() => orderVolume(world, { name: "more" })).toThrow("allows 0 MB");
    expect(createVolume(world, "a", { id, capacityMaxBytes: 2 ** 20 }).state).toBe("ready");
  });
});

describe("deleting", () => {
  test("a volume is in use until its task has exited, also on a silent node and by force", () => {
    const world = region("a", "b", "c");
    const volume = createVolume(world, "a");
    world.run({ group: asking() });
    stop(world);
    expect(() => deleteVolume(world, volume)).toThrow("is in use");
    world.lose("a");
    expect(() => deleteVolume(world, volume, true)).toThrow("is in use");
    world.revive("a");
    world.settle();
    deleteVolume(world, volume);
    world.run({ group: asking() });
    expect(reasons(world)[0]).toBe("volume data is deleting");
  });

  test("a down node is not collected from under its volume, which only force forgets", () => {
    const world = region("a", "b", "c");
    const volume = createVolume(world, "a");
    world.lose("a");
    world.do("collectGarbage");
    expect(() => deleteVolume(world, volume)).toThrow("is down, and so cannot delete it");
    deleteVolume(world, volume, true);
    world.do("collectGarbage");
    expect(world.node("a")).toBeUndefined();
  });

  test("after a restore, it waits for its node to say what runs there", () => {
    const world = region("a");
    const volume = createVolume(world, "a");
    const restoreId = world.restore(world.save());
    expect(() => deleteVolume(world, volume)).toThrow("has yet to say what it has run");
    world.do("declareAllocations", { nodeId: volume.nodeId, allocations: [], job: null, restoreId, isLast: true });
    deleteVolume(world, volume);
    expect(volumeOrders(world, "a")).toMatchObject([{ state: "deleting" }]);
  });

  test("a purged node's volume stays listed, and serves again if the node returns", () => {
    const world = withVolumesOn("a");
    const [report] = volumeOrders(world, "a");
    world.do("purgeNode", { nodeId: world.node("a").id });
    expect(world.records("volume")).toMatchObject([{ state: "unavailable", fault: "its node has left the region" }]);
    world.join({ name: "a", ...KEEPS_VOLUMES });
    world.do("reportVolume", { nodeId: world.node("a").id, report });
    world.run({ group: asking() });
    expect(world.where()).toBe("a");
  });
});

describe("access modes", () => {
  test.each([
    [SINGLE, SINGLE, ""],
    [SINGLE, SHARED, ""],
    [SHARED, SINGLE, ""],
    [SHARED, SHARED, "a"],
    [SINGLE, READER, "a"],
    [READER, SINGLE, "a"],
  ])("beside a %s, a %s runs on [%s]", (first, second, where) => {
    const world = region("a");
    createVolume(world, "a", { modes: [SHARED, SINGLE, READER] });
    const group = (AccessMode) => asking({ AccessMode, ReadOnly: AccessMode === READER });
    world.run({ id: "first", group: group(first) });
    world.run({ group: group(second) });
    expect(world.where()).toBe(where);
    if (where) return;
    expect(reasons(world)).toEqual(["volume data has a writer already"]);

    stop(world, false, "first");
    expect(world.assignment(world.active()[0]).action).toBe("prepare");
    world.settle();
    expect(world.where()).toBe("a");
  });

  test("a single writer's successor waits for it to exit, and its canary takes another volume", () => {
    const world = withVolumesOn("a");
    world.run({ group: asking({ AccessMode: SINGLE }) });
    const [old] = world.ids();
    world.submit({ env: "2", group: asking({ AccessMode: SINGLE }) });
    expect(world.active()).toMatchObject([{ waitsFor: [old] }]);
    world.settle();

    world.run({ env: "3", group: asking({ AccessMode: SINGLE }, { Update: { Canary: 1 } }) });
    expect(world.where()).toBe("a");
    world.join({ name: "b", ...KEEPS_VOLUMES });
    createVolume(world, "b");
    world.settle();
    expect(world.where()).toBe("a,b");
  });

  test("a volume that becomes unavailable keeps new work away, and stops none", () => {
    const world = withVolumesOn("a");
    world.run({ type: "system", group: asking() });
    const report = { ...volumeOrders(world, "a")[0], state: "unavailable", fault: "its plugin failed" };
    world.do("reportVolume", { nodeId: world.node("a").id, report });
    world.run({ id: "new", group: asking() });
    expect([world.where(), world.where("new")]).toEqual(["a", ""]);
  });
});

describe("sticky", () => {
  const slots = (world) => world.active().map(({ index, nodeName }) => `${index}${nodeName}`);

  test("each slot keeps its volume through an update, a stop, a collection and a reload", () => {
    const world = region("a", "b", "c");
    createVolume(world, "c");
    world.run({ group: asking(STICKY) });
    createVolume(world, "b");
    world.run({ count: 2, group: asking(STICKY) });
    createVolume(world, "a");
    world.run({ count: 2, env: "2", group: asking(STICKY) });
    expect(slots(world)).toEqual(["1b", "0c"]);

    stop(world);
    world.settle();
    world.pass(6 * HOUR_MS);
    world.restart();
    expect(world.job()).toBeUndefined();
    world.run({ count: 2, group: asking(STICKY) });
    expect(slots(world)).toEqual(["1b", "0c"]);
    expect(world.records("volumeClaim").map(({ allocId }) => allocId)).toEqual(world.ids().reverse());

    stop(world, true);
    expect(world.records("volumeClaim")).toEqual([]);
  });

  test("it waits for its node rather than take other data, until its claim is deleted", () => {
    const world = withVolumesOn("a", "b", "c");
    world.run({ group: asking(STICKY) });
    world.lose("a");
    world.settle();
    expect(world.where()).toBe("");
    expect(reasons(world)[1]).toBe("its sticky volume data is on node a");
    world.do("deleteVolumeClaim", { id: world.records("volumeClaim")[0].id });
    world.settle();
    expect(world.records("volumeClaim")).toMatchObject([{ nodeName: world.where() }]);
    expect(world.where()).toBe("b");
  });

  test("a new slot does not take the single-writer volume of one that has no place", () => {
    const world = withVolumesOn("a");
    world.run({ group: asking(STICKY) });
    world.report(world.active()[0], { status: "failed" });
    world.do("scaleJob", { ...world.ref(), group: "main", count: 2, message: "", error: false, meta: null });
    world.settle();
    expect(slots(world)).toEqual(["0a"]);
  });

  test("turning it on keeps the volume in use, and a volume from the configuration never does", () => {
    const world = region("a", "b");
    world.join({ name: "c", hostVolumes: { data: { path: "/data", readOnly: false } } });
    createVolume(world, "b");
    world.run({ group: asking(), job: { Constraints: onMeta("name", "b") } });
    createVolume(world, "a");
    world.run({ group: asking({ Sticky: true }) });
    expect(world.where()).toBe("b");
    expect(reasons(world)[2]).toBe("node has no dynamic host volume data");
  });

  test("a drain's dry run names the work that a volume ties to its node, and what would leave its data", () => {
    const world = withVolumesOn("a");
    createVolume(world, "a", { name: "only" });
    world.run({ id: "sticky", group: asking({ Sticky: true }) });
    world.run({ id: "lonely", group: asking({ Source: "only" }) });
    world.run({ id: "loose", group: asking() });
    world.join({ name: "b", ...KEEPS_VOLUMES });
    createVolume(world, "b");
    const claims = world.records("volumeClaim");
    expect(world.ask("previewDrain", world.drainOrder(["a"]))).toMatchObject({
      Moves: [{ JobID: "loose", To: "b", VolumesLeftBehind: ["data"] }],
      Stranded: [
        { JobID: "lonely", Reason: expect.stringMatching(/^volume only ties it to its node; no place/) },
        { JobID: "sticky", Reason: expect.stringMatching(/^volume data ties it to its node; no place/) },
      ],
    });
    expect([...world.core.state.all("volumeClaim")]).toEqual(claims);
  });

  test("a finished child's claim goes with it", () => {
    const world = withVolumesOn("a");
    world.run({ type: "batch", group: asking(STICKY), job: { ParameterizedJob: {} } });
    const order = { ...world.ref(), payload: null, meta: {}, idempotencyToken: "", idPrefix: "" };
    const { childId } = world.do("dispatchJob", order);
    expect(world.records("volumeClaim")).toHaveLength(1);
    world.report(world.active(childId)[0], { status: "complete" });
    expect(world.records("volumeClaim")).toEqual([]);
  });

  test("a job without it is stored as it always was", () => {
    expect(jobSpec({ group: asking({ Sticky: false }) }).TaskGroups[0].Volumes.v).not.toHaveProperty("Sticky");
  });
});

describe("node_max_allocs", () => {
  const limited = (name, allocations) => ({
    name,
    capacity: { cpuMhz: 4000, memoryMb: 4000, diskMb: 1_000_000, cores: 4, allocations },
  });

  test("a full node takes no more, until one has exited or the limit is lifted", () => {
    const world = new World([limited("a", 2)]);
    world.run({ id: "first" });
    expect(world.run({ count: 3 }).failures.main.dimensionExhausted).toEqual({ "max allocation exceeded": 1 });
    stop(world, false, "first");
    expect(world.active().map((alloc) => world.assignment(alloc).action)).toEqual(["run", "prepare"]);
    world.join({ name: "a" });
    world.settle();
    expect(world.where()).toBe("a,a,a");
  });

  test("a gang waits for all its places, and keeps them from later work", () => {
    const world = new World([limited("a", 3)]);
    world.run({ id: "first", type: "batch", count: 2 });
    world.run({ type: "batch", count: 3, job: { AllAtOnce: true } });
    world.run({ id: "later", type: "batch" });
    expect([world.where(), world.where("later")]).toEqual(["", ""]);
    for (const alloc of world.active("first")) world.report(alloc, { status: "complete" });
    world.settle();
    expect(world.where()).toBe("a,a,a");
  });

  test("more important work preempts just one", () => {
    const world = new World([limited("a", 2)]);
    world.run({ count: 2, job: { Priority: 10 } });
    world.run({ id: "system", type: "system" });
    expect([world.where(), world.where("system")]).toEqual(["a", "a"]);
  });
});
