import { describe, expect, test } from "vitest";
import { SECOND, World } from "./world.ts";

const TTL_MS = 60_000;
const EVERY_NODE = { Spreads: [{ Attribute: "${node.unique.name}" }] };
const STICKY = { EphemeralDisk: { Sticky: true } };

const named = (names: string, datacenter = "dc1") => [...names].map((name) => ({ name, datacenter }));
const holds = (world) => world.ask("holds").Holds;
const placed = (world) => world.records("allocation").length;

function fourNodes(group = {}) {
  const world = new World(named("abcd"));
  world.run({ count: 4, group: { ...EVERY_NODE, ...group } });
  return world;
}

describe("when most nodes fall silent together", () => {
  test("they are shown down, and nothing is replaced for five TTLs", () => {
    const world = fourNodes();
    world.lose("b", "c", "d");
    expect(world.records("node").map(({ status }) => status)).toEqual(["ready", "down", "down", "down"]);
    expect(holds(world)).toMatchObject([
      { Datacenter: "", Nodes: 3, EndsAt: new Date(world.nowMs + 5 * TTL_MS).toISOString() },
    ]);
    world.do("collectGarbage");
    world.pass(5 * TTL_MS - 1);
    expect(placed(world)).toBe(4);
    world.pass(1);
    world.settle();
    expect([world.where(), holds(world)]).toEqual(["a,a,a,a", []]);
  });

  test.each([0, 10_000, 29_000])("it is one hold although they were last heard %i ms apart", (apartMs) => {
    const world = fourNodes();
    world.silent.add("b");
    world.pass(apartMs);
    world.lose("c", "d");
    world.pass(TTL_MS);
    expect([placed(world), holds(world)[0]?.Nodes]).toEqual([4, 3]);
  });

  test("the clock stands still while every node is silent, and those that return restart nothing", () => {
    const world = fourNodes();
    const ids = world.ids();
    world.lose("a", "b", "c", "d");
    world.pass(100 * TTL_MS);
    world.restart();
    expect(holds(world)).toMatchObject([{ EndsAt: null, Remaining: 300 * SECOND }]);
    for (const name of "abcd") {
      world.revive(name);
      world.pass(TTL_MS);
      world.settle();
    }
    expect([world.ids(), world.where(), placed(world), holds(world)]).toEqual([ids, "a,b,c,d", 4, []]);
  });

  test("their services stay listed until the hold ends", () => {
    const world = fourNodes();
    const service = {
      id: "web",
      name: "web",
      provider: "nomad",
      tags: [],
      meta: {},
      address: "",
      port: 80,
      healthy: true,
    };
    for (const alloc of world.active()) world.report(alloc, { services: [service] });
    world.lose("b", "c", "d");
    expect(world.records("service")).toHaveLength(4);
    world.do("endHolds");
    expect(world.records("service").map(({ nodeName }) => nodeName)).toEqual(["a"]);
  });

  test("a new version replaces none of their work, and its deployment does not run out of time", () => {
    const world = fourNodes({ Update: { HealthyDeadline: 20 * SECOND, ProgressDeadline: 30 * SECOND } });
    world.lose("b", "c", "d");
    world.run({
      count: 4,
      env: "2",
      group: { ...EVERY_NODE, Update: { HealthyDeadline: 20 * SECOND, ProgressDeadline: 30 * SECOND } },
    });
    world.pass(2 * TTL_MS);
    expect(world.active().map(({ jobVersion }) => jobVersion)).toEqual([1, 0, 0, 0]);
    expect(world.deployment().status).toBe("running");
  });

  test("one command ends the hold, also for nodes that had yet to be missed", () => {
    const world = fourNodes();
    world.silent.add("b");
    world.pass(20_000);
    world.silent.add("c").add("d");
    world.pass(40_000);
    expect(world.do("endHolds")).toEqual({ ended: 1 });
    world.pass(20_000);
    world.settle();
    expect([world.where(), holds(world)]).toEqual(["a,a,a,a", []]);
  });

  test.each([
    [0, 0],
    [1000, 1000],
    [3_600_000, 3_600_000],
  ])("a length of %i ms is kept", (holdMs, heldMs) => {
    const world = fourNodes();
    world.do("configureHolds", { holdMs });
    world.lose("b", "c", "d");
    world.pass(heldMs - 1);
    expect(placed(world)).toBe(holdMs === 0 ? 7 : 4);
    world.pass(1);
    expect(placed(world)).toBe(7);
  });

  test("time in which the region is stopped does not use the hold up", () => {
    const world = fourNodes();
    world.lose("b", "c", "d");
    world.pass(2 * TTL_MS);
    world.nowMs += 100 * TTL_MS;
    world.restart();
    world.pass(3 * TTL_MS - 1);
    expect(placed(world)).toBe(4);
    world.pass(1);
    expect(placed(world)).toBe(7);
  });

  test("a hold on another datacenter that is about to end takes nothing from theirs", () => {
    const world = fourNodes();
    world.join({ name: "edge", datacenter: "far" });
    world.lose("edge");
    world.pass(4.5 * TTL_MS);
    world.lose("b", "c", "d");
    world.pass(4 * TTL_MS);
    expect([placed(world), holds(world).length]).toEqual([4, 1]);
  });

  test("a second outage gets five TTLs of its own, although a dead node has kept the first hold open", () => {
    const world = fourNodes();
    world.lose(..."abcd");
    for (const name of "abc") world.revive(name);
    world.settle();
    world.pass(3.5 * TTL_MS);
    world.lose("b", "c");
    world.pass(4 * TTL_MS);
    expect(placed(world)).toBe(4);
    world.pass(2 * TTL_MS);
    expect(placed(world)).toBe(7);
  });

  test("a region that stalls again and again still ends the hold", () => {
    const world = fourNodes();
    world.lose("b", "c", "d");
    for (let stalls = 0; stalls < 8; stalls++) {
      world.pass(45_000);
      world.nowMs += 11_000;
      world.work();
    }
    expect(holds(world)).toEqual([]);
  });

  test("nodes that are long gone do not count", () => {
    const world = fourNodes();
    for (const name of "wxyz") {
      world.join({ name });
      world.lose(name);
      world.pass(2 * TTL_MS);
    }
    expect(holds(world)).toEqual([]);
    world.lose("b", "c", "d");
    expect(holds(world)).toMatchObject([{ Nodes: 3 }]);
  });
});

test("when just half fall silent, their work is replaced at once", () => {
  const world = fourNodes();
  world.lose("c", "d");
  expect([placed(world), holds(world)]).toEqual([6, []]);
});

test("when a datacenter falls silent, stateless services are replaced, and batch and sticky work is held", () => {
  const world = new World(named("xy", "far"));
  world.run({ id: "web" });
  world.run({ id: "db", group: STICKY });
  world.run({ id: "report", type: "batch" });
  const held = [world.ids("db"), world.ids("report")];
  for (const node of named("abc")) world.join(node);

  world.lose("x", "y");
  world.settle();
  expect(holds(world)).toMatchObject([{ Datacenter: "far", Nodes: 2 }]);
  expect(world.where("web")).toMatch(/^[abc]$/);
  expect([world.ids("db"), world.ids("report")]).toEqual(held);
  world.pass(5 * TTL_MS);
  world.settle();
  expect(world.where("db") + world.where("report")).toMatch(/^[abc]{2}$/);
});

describe("time in which the region is frozen", () => {
  test.each([20_000, 59_000, 3_600_000])("for %i ms counts against no node", (frozenMs) => {
    const world = fourNodes();
    world.silent.add("a");
    world.pass(45_000);
    world.nowMs += frozenMs;
    world.work();
    world.pass(4000);
    expect(world.node("a").status).toBe("ready");
    world.pass(TTL_MS);
    expect(world.node("a").status).toBe("down");
  });

  test("ends no lost_after, and fails no deployment", () => {
    const world = new World(named("a"));
    world.run({ group: { Disconnect: { LostAfter: 600 * SECOND } } });
    const [original] = world.ids();
    world.join({ name: "b" });
    world.lose("a");
    world.submit({ id: "slow" });
    world.nowMs += 3_600_000;
    world.work();
    expect([world.core.state.allocation(original).absence, world.deployment("slow").status]).toEqual([
      "unknown",
      "running",
    ]);
    world.pass(TTL_MS);
    expect([world.core.state.allocation(original).absence, world.deployment("slow").status]).toEqual([
      "lost",
      "failed",
    ]);
  });
});
