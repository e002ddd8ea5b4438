// The autoscaler when a step finds no room, and when allocations crash.
import { describe, expect, test } from "vitest";
import { AutoscaledWorld, MINUTE_MS, REPORT_MS } from "./autoscaled-world.ts";
import { SECOND } from "./world.ts";

const oneNode = (memory) => [{ name: "a", memory }];

/** Steps, and the beginnings and ends of deployments. */
function story(world) {
  const told = world.history.filter(({ type, version }) => version > 0 && ["scaling", "deployment"].includes(type));
  return told.map(({ message }) => message.replace(/^The deployment of version \d+ |^Scaled group main /, ""));
}

test("a step that finds no room goes no higher, and is taken back only after its deployment has ended", () => {
  const world = AutoscaledWorld.running({}, oneNode(300));
  Object.assign(world, { load: 300, healthy: null });
  world.serve(MINUTE_MS);
  world.load = 0;
  world.serve(2 * MINUTE_MS);
  expect([world.steps, world.status.Reason]).toEqual([[6], "Waiting: a deployment is under way"]);

  Object.assign(world, { load: 300, healthy: true });
  world.serve(3 * MINUTE_MS);
  expect([world.steps, world.active().length]).toEqual([[6], 3]);
  expect(world.deployment().description).toBe("Failed because there is no room for 3 of its allocations");
  expect(world.status.Reason).toMatch(/^Waiting for room for 3 more/);
  world.load = 80;
  world.serve(2 * MINUTE_MS);
  expect(story(world)).toEqual(["from 1 to 6", "started", "failed", "from 6 to 2", "started", "succeeded"]);
});

test.each([
  { cooldown: "3m", minutes: 3 },
  { cooldown: "1h", minutes: 5 },
])("a step has $minutes minutes to find room, with a cooldown of $cooldown", ({ cooldown, minutes }) => {
  const world = AutoscaledWorld.running(
    { policy: { cooldown }, group: { Update: { ProgressDeadline: 0 } } },
    oneNode(100),
  );
  world.load = 100;
  world.serve(minutes * MINUTE_MS);
  world.restart();
  expect([world.steps, world.deployment().status]).toEqual([[2], "running"]);
  world.serve(MINUTE_MS);
  expect(world.deployment().status).toBe("failed");
  world.join({ name: "b" });
  expect(world.active()).toHaveLength(2);
});

test("a person's count that finds no room is left alone, and so is its deployment", () => {
  const world = AutoscaledWorld.running({}, oneNode(100));
  world.scale(3);
  world.serve(8 * MINUTE_MS);
  expect([world.steps, world.deployment().status]).toEqual([[3], "running"]);
  world.do("failDeployment", { deploymentId: world.deployment().id });
  world.serve(3 * MINUTE_MS);
  expect([world.steps, world.status.Reason]).toEqual([[3], expect.stringContaining("wait for room")]);
});

test("a step that finds no room at all is taken back, however many events have followed it", () => {
  const world = AutoscaledWorld.running({}, [{ name: "a", memory: 100 }]);
  world.load = 300;
  world.serve(MINUTE_MS);
  for (let event = 0; event < 25; event++) world.scale(null);
  expect(world.count).toBe(6);
  world.load = 10;
  world.serve(3 * MINUTE_MS);
  const told = story(world).filter((line) => !line.startsWith("Noted"));
  expect(told.slice(0, 4)).toEqual(["from 1 to 6", "started", "failed", "from 6 to 1"]);
});

test("a step that a quota holds back goes no higher, and is taken back when the load has gone", () => {
  const world = AutoscaledWorld.running();
  const amounts = { cores: 0, cpu: 0, memory: 200, memoryMax: 0, secrets: 0 };
  world.do("putQuota", { quota: { name: "q", description: "", amounts, pools: [], variablesMb: 0 } });
  world.do("putNamespaces", { namespaces: [{ ...world.core.state.namespace("default"), quota: "q" }] });
  world.load = 300;
  world.serve(3 * MINUTE_MS);
  expect([world.steps, world.active().length]).toEqual([[6], 2]);
  world.load = 10;
  world.serve(3 * MINUTE_MS);
  expect(world.steps).toEqual([6, 1]);
});

describe("allocations that crash", () => {
  const ReschedulePolicy = { Delay: 3600 * SECOND, DelayFunction: "constant" };

  /** Call it just before the agents report usage, since they start whatever is pending. */
  function crash(world, alloc) {
    const events = [{ type: "Restarting", atMs: world.nowMs, details: { restart_reason: "Restart within policy" } }];
    world.report(alloc, { status: "pending", tasks: { main: { events } } });
  }

  const troubles = {
    "restarts again and again": (world) => crash(world, world.slot(0)),
    "waits to be rescheduled": (world) => world.slot(0) && world.report(world.slot(0), { status: "failed" }),
  };

  describe.each(Object.entries(troubles))("while one of four %s", (_name, trouble) => {
    function stepsUnder(load, mute = []) {
      const world = AutoscaledWorld.running({ count: 4, group: { ReschedulePolicy } });
      world.load = load;
      for (const name of mute) world.mute.add(name);
      world.serve(4 * MINUTE_MS, () => trouble(world));
      return { steps: world.steps, reason: world.job().scalingEvents[0]?.message ?? world.status.Reason };
    }

    test("the others' load takes the count up, with one to make up for it", () => {
      const reason = "avg_cpu-allocated is 100%, for a target of 50%, while only 3 of 4 allocations run";
      expect(stepsUnder(300)).toEqual({ steps: [7], reason });
    });

    test.each([0, 150])("a load of %i moves nothing", (load) => {
      expect(stepsUnder(load)).toEqual({ steps: [], reason: expect.stringMatching(/^Staying at 4.*only 3 of 4/) });
    });

    test("stale figures move nothing", () => {
      expect(stepsUnder(300, ["a", "b"])).toEqual({ steps: [], reason: expect.stringContaining("no fresh figures") });
    });
  });

  test("one that is rescheduled faster than it can be measured holds up no step", () => {
    const world = AutoscaledWorld.running({
      count: 4,
      group: { ReschedulePolicy: { ...ReschedulePolicy, Delay: 5 * SECOND } },
    });
    world.load = 400;
    let reports = 0;
    world.serve(MINUTE_MS, () => reports++ % 2 === 0 && troubles["waits to be rescheduled"](world));
    expect(world.count).toBeGreaterThan(4);
  });

  test("a lone one that never lasts for two looks in a row gets company", () => {
    const world = AutoscaledWorld.running();
    world.load = 100;
    let reports = 0;
    world.serve(8 * REPORT_MS, () => reports++ % 2 === 0 && crash(world, world.slot(0)));
    expect(world.steps).toEqual([2]);
  });

  test("do not take the count to its max if every new one crashes too", () => {
    const world = AutoscaledWorld.running({ group: { Update: { MaxParallel: 0 } } });
    world.load = 100;
    world.serve(10 * MINUTE_MS, () => {
      for (const alloc of world.active()) if (alloc.index > 0) crash(world, alloc);
    });
    expect(world.steps).toEqual([2, 3]);
  });
});
