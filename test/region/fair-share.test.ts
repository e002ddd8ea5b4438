import { expect, test } from "vitest";
import { isActive } from "../../src/model/allocation.ts";
import { batch } from "./batch.ts";
import { World } from "./world.ts";

const MINUTE_MS = 60_000;

function shared(slots, weights) {
  const world = new World([{ name: "a", cpu: 100_000, memory: 100 * slots }]);
  const blank = { description: "", meta: {}, enabledDrivers: [], disabledDrivers: [] };
  world.do("putNamespaces", {
    namespaces: Object.entries(weights).map(([name, weight]) => ({ ...blank, name, weight })),
  });
  return world;
}

function flood(world, Namespace, count, { memory = 100, ...job } = {}) {
  for (let n = 0; n < count; n++)
    world.submit(batch(`${Namespace}${world.core.state.index}`, memory, { job: { Namespace, ...job } }));
}

const running = (world) => [...world.core.state.all("allocation")].filter(isActive);

/** Lets the oldest running allocation end, again and again. Gives the first letter of the namespace of each that starts. */
function turnOver(world, times, { reloads = false, everyMs = MINUTE_MS } = {}) {
  let started = "";
  for (let turn = 0; turn < times; turn++) {
    world.pass(everyMs);
    if (reloads) world.restart();
    const before = running(world).sort((a, b) => a.createIndex - b.createIndex);
    world.report(before[0], { status: "complete" });
    const added = running(world).filter(({ id }) => before.every((alloc) => alloc.id !== id));
    started += added.map(({ namespace }) => namespace[0]).join("");
  }
  return started;
}

const countOf = (letter, started) => started.split(letter).length - 1;

test("a namespace that comes late does not wait for another's flood", () => {
  const world = shared(4, { red: 1, blue: 1 });
  flood(world, "red", 50);
  flood(world, "blue", 2);
  expect(turnOver(world, 3)).toBe("bbr");
});

test.each([1, 8])(
  "with %i running at a time, namespaces are served by weight, and a reload changes nothing",
  (slots) => {
    const [plain, reloaded] = [false, true].map((reloads) => {
      const world = shared(slots, { red: 1, blue: 3 });
      flood(world, "red", 30);
      flood(world, "blue", 50);
      turnOver(world, 30);
      return turnOver(world, 20, { reloads });
    });
    expect(countOf("b", plain)).toBeGreaterThanOrEqual(14);
    expect(countOf("b", plain)).toBeLessThanOrEqual(16);
    expect(reloaded).toBe(plain);
  },
);

test("recent use counts against a namespace, and fades", () => {
  const firstTurns = (idleMs) => {
    const world = shared(1, { red: 1, blue: 1, green: 1 });
    flood(world, "red", 1);
    turnOver(world, 1, { everyMs: 30 * MINUTE_MS });
    world.pass(idleMs);
    flood(world, "green", 1);
    flood(world, "red", 5);
    flood(world, "blue", 5);
    return turnOver(world, 4);
  };
  expect(firstTurns(0)).toBe("bbbb");
  expect(firstTurns(12 * 60 * MINUTE_MS)).toBe("brbr");
});

test("priority comes before the share", () => {
  const world = shared(2, { red: 1, blue: 1 });
  flood(world, "red", 5, { Priority: 55 });
  flood(world, "blue", 5);
  expect(turnOver(world, 4)).toBe("rrrb");
});

test("a large job keeps its reserved room, though others' shares fall while they wait for it", () => {
  const world = shared(4, { red: 1, blue: 1000 });
  flood(world, "red", 4);
  flood(world, "red", 1, { memory: 400 });
  flood(world, "blue", 20);
  expect(turnOver(world, 5)).toBe("rbbbb");
});

test("a job of many allocations takes turns like many jobs", () => {
  const world = shared(4, { red: 1, blue: 1 });
  world.submit(batch("many", 100, { count: 100, job: { Namespace: "red" } }));
  flood(world, "blue", 20, { memory: 200 });
  expect(countOf("b", turnOver(world, 20))).toBeGreaterThanOrEqual(5);
});

const heldBy = (world, name) => running(world).filter(({ namespace }) => namespace === name).length;

test.each([
  { jobs: "many jobs", reloads: false },
  { jobs: "many jobs", reloads: true },
  { jobs: "one large job", reloads: false },
  { jobs: "one large job", reloads: true },
])(
  "room that comes all at once is divided by weight among $jobs each, with a reload: $reloads",
  ({ jobs, reloads }) => {
    const world = shared(40, { red: 1, blue: 3 });
    world.setEligible("a", false);
    for (const Namespace of ["red", "blue"]) {
      if (jobs === "many jobs") flood(world, Namespace, 40);
      else world.submit(batch("large", 100, { count: 200, job: { Namespace } }));
    }
    world.core.execute("setEligibility", { nodeIds: [world.node("a").id], eligible: true, reason: "" }, world.nowMs);
    world.commit();
    if (reloads) world.restart();
    else world.work();
    expect([heldBy(world, "red"), heldBy(world, "blue")]).toEqual([10, 30]);
  },
);

test("a job whose allocations fail gets no more turns for that", () => {
  const world = shared(4, { red: 1, blue: 1 });
  const group = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };
  world.submit(batch("failing", 100, { count: 200, group, job: { Namespace: "red" } }));
  flood(world, "blue", 10);
  for (const alloc of running(world)) world.report(alloc, { status: "failed" });
  expect(heldBy(world, "blue")).toBeGreaterThanOrEqual(2);
});

test("the pool of all nodes gives a namespace no second share", () => {
  const world = shared(12, { red: 1, blue: 1 });
  world.setEligible("a", false);
  flood(world, "red", 12);
  flood(world, "red", 12, { NodePool: "all" });
  flood(world, "blue", 12);
  world.setEligible("a", true);
  expect([heldBy(world, "red"), heldBy(world, "blue")]).toEqual([6, 6]);
});

test("a service does not wait for its namespace's share", () => {
  const world = shared(2, { red: 1, blue: 1 });
  flood(world, "red", 2);
  flood(world, "blue", 5);
  world.submit({ job: { Namespace: "red" } });
  expect(turnOver(world, 1)).toBe("r");
});

test("a deleted namespace's use is forgotten, and a write without a weight keeps the one it has", () => {
  const world = shared(1, { red: 5 });
  flood(world, "red", 1);
  turnOver(world, 1);
  const { weight: _, ...unweighted } = world.core.state.namespace("red");
  world.do("putNamespaces", { namespaces: [unweighted] });
  expect([world.core.state.namespace("red").weight, world.records("recentUse").length]).toEqual([5, 1]);
  world.do("deleteNamespace", { name: "red" });
  expect(world.records("recentUse")).toEqual([]);
});
