import { describe, expect, test } from "vitest";
import { scalingPoliciesToWire } from "../../src/api/wire/scaling-policy.ts";
import { Random } from "../simulator/world/random.ts";
import { targetValueCheck } from "../support/scaling-policy.ts";
import { AutoscaledWorld, autoscaled, MINUTE_MS, REPORT_MS, withoutCount } from "./autoscaled-world.ts";
import { jobSpec } from "./world.ts";

const SPREAD = { Spreads: [{ Attribute: "${node.unique.name}", Weight: 100 }] };
const FROM_OUTSIDE = { nomad_policy_id: "f3a1" };

function isEnabledForOthers(world) {
  return scalingPoliciesToWire(world.job(), world.core.state.version(world.job().versionId))[0].Enabled;
}

describe("steps", () => {
  test("follow the load up and down, each with its reason in the events and the history", () => {
    const world = AutoscaledWorld.running();
    world.load = 190;
    world.serve(MINUTE_MS);
    expect(world.active()).toHaveLength(4);
    const reason = "avg_cpu-allocated is 190%, for a target of 50%";
    expect(world.job().scalingEvents).toMatchObject([{ previousCount: 1, count: 4, message: reason }]);
    expect(world.history.filter(({ type }) => type === "scaling")).toMatchObject([
      { jobId: "app", message: "Scaled group main from 1 to 4", reason },
    ]);

    world.serve(5 * MINUTE_MS);
    expect(world.status).toMatchObject({
      EvaluatedBy: "drover",
      Reason: "Staying at 4: avg_cpu-allocated is 47.5%, for a target of 50%",
      Checks: [{ Query: "avg_cpu-allocated", Unit: "%", Target: 50, Value: expect.closeTo(47.5) }],
      CooldownUntil: null,
    });
    expect(world.nowMs - world.status.SeenAt / 1e6).toBeLessThanOrEqual(2 * REPORT_MS);

    world.load = 80;
    world.serve(5 * MINUTE_MS);
    expect(world.steps).toEqual([4, 2]);
    expect(world.active()).toHaveLength(2);
  });

  test.each([
    { given: "max", options: { max: 3 }, load: 400, steps: [3] },
    { given: "max_scale_up", options: { strategy: { max_scale_up: 3 } }, load: 400, steps: [4, 7, 8] },
    { given: "min", options: { min: 2, count: 6 }, load: 0, steps: [2] },
    { given: "a min of 0", options: { min: 0, count: 6 }, load: 0, steps: [1] },
    { given: "max_scale_down", options: { count: 6, strategy: { max_scale_down: "2" } }, load: 0, steps: [4, 2, 1] },
    { given: "the default threshold", options: { count: 2 }, load: 102, steps: [3] },
    { given: "a threshold", options: { count: 2, strategy: { threshold: 0.2 } }, load: 118, steps: [] },
    { given: "enabled = false", options: { enabled: false }, load: 400, steps: [] },
  ])("keep to $given", ({ options, load, steps }) => {
    const world = AutoscaledWorld.running(options);
    world.load = load;
    world.serve(10 * MINUTE_MS);
    expect(world.steps).toEqual(steps);
  });

  test.each([
    { query: "avg_cpu", target: 2, count: 4 },
    { query: "max_memory-allocated", target: 20, count: 6 },
    { query: "min_memory", target: 40 * 2 ** 20, count: 3 },
    { query: "sum_memory-allocated", target: 60, count: 4 },
    { query: "taskgroup_avg_cpu-allocated/main/app@default", target: 16, count: 5 },
  ])("go by $query", ({ query, target, count }) => {
    const world = AutoscaledWorld.running({ count: 2, policy: { check: [targetValueCheck(query, { target })] } });
    Object.assign(world, { load: 80, memoryMb: 120 });
    world.serve(MINUTE_MS);
    expect(world.steps).toEqual([count]);
  });

  test("go by the check that calls for the most", () => {
    const check = ["avg_cpu-allocated", "avg_memory-allocated"].map((query) => targetValueCheck(query, { target: 50 }));
    const world = AutoscaledWorld.running({ count: 3, policy: { check } });
    world.memoryMb = 145;
    world.serve(5 * MINUTE_MS);
    expect(world.steps).toEqual([]);
    world.memoryMb = 240;
    world.serve(MINUTE_MS);
    expect(world.job().scalingEvents).toMatchObject([{ count: 5, message: expect.stringContaining("avg_memory") }]);
  });

  test("of two groups that are due together are both taken", () => {
    const spec = jobSpec(autoscaled());
    const world = new AutoscaledWorld([{ name: "a" }]);
    world.do("registerJob", {
      job: { ...spec, TaskGroups: ["main", "other"].map((Name) => ({ ...spec.TaskGroups[0], Name })) },
    });
    world.load = 200;
    world.serve(MINUTE_MS);
    expect(world.counts()).toEqual([2, 2]);
  });

  test("that the region refuses change nothing, and the status says why", () => {
    const world = AutoscaledWorld.running({ max: 5000 });
    world.leaveRoom(20_000);
    world.load = 100_000;
    world.serve(MINUTE_MS);
    expect([world.count, world.steps, world.history.filter(({ type }) => type === "scaling")]).toEqual([1, [], []]);
    expect(world.status.Reason).toMatch(/^Not yet scaling to 2000 .*this would pass/);
  });
});

describe("time", () => {
  const gapsMs = (world) => {
    const times = world.job().scalingEvents.map(({ atMs }) => atMs);
    return times.slice(1).map((atMs, position) => times[position] - atMs);
  };

  test("a cooldown lies between two steps, however often the region restarts", () => {
    const world = AutoscaledWorld.running({ strategy: { max_scale_up: 1 }, policy: { cooldown: "5m" } });
    world.load = 1000;
    for (let minute = 0; minute < 14; minute++) {
      world.serve(MINUTE_MS);
      world.restart();
    }
    expect(world.steps).toEqual([2, 3, 4]);
    expect(Math.min(...gapsMs(world))).toBeGreaterThanOrEqual(5 * MINUTE_MS);
    expect(world.status.CooldownUntil).toBe((world.job().scalingEvents[0].atMs + 5 * MINUTE_MS) * 1e6);
  });

  test("cooldown_on_scale_up follows a step up", () => {
    const policy = { cooldown: "1h", cooldown_on_scale_up: "1m" };
    const world = AutoscaledWorld.running({ strategy: { max_scale_up: 1 }, policy });
    world.load = 150;
    world.serve(3 * MINUTE_MS);
    expect([world.steps, gapsMs(world)]).toEqual([[2, 3], [MINUTE_MS]]);
  });

  test("a person's scaling stands for one cooldown, whatever other events follow it", () => {
    const world = AutoscaledWorld.running({ count: 2, policy: { cooldown: "5m" } });
    world.scale(1);
    for (let event = 0; event < 25; event++) world.scale(null);
    world.load = 200;
    world.serve(5 * MINUTE_MS - REPORT_MS);
    expect([world.count, world.status.Reason]).toEqual([1, expect.stringMatching(/^Not yet scaling to 4 .*cooldown/)]);
    world.serve(2 * REPORT_MS);
    expect(world.count).toBe(4);
  });

  test.each([
    { policy: { evaluation_interval: "4m" } },
    { policy: { check: [targetValueCheck("avg_cpu-allocated", { target: 50 }, { query_window: "4m" })] } },
  ])("a step waits for $policy", (options) => {
    const world = AutoscaledWorld.running(options);
    world.load = 100;
    world.serve(4 * MINUTE_MS);
    expect(world.steps).toEqual([]);
    world.serve(MINUTE_MS);
    expect(world.steps).toEqual([2]);
  });

  test("the status does not speak of a count that a person has changed since the last look", () => {
    const world = AutoscaledWorld.running({ policy: { evaluation_interval: "1h" } });
    world.serve(MINUTE_MS);
    expect(world.status.Reason).toMatch(/^Staying at 1/);
    world.scale(3);
    world.serve(MINUTE_MS);
    expect(world.status.Reason).toBe("Waiting: there are no figures for this count yet");
  });

  test("a new policy does not wait for the old one's interval", () => {
    const world = AutoscaledWorld.running({ policy: { evaluation_interval: "24h" } });
    world.load = 100;
    world.serve(MINUTE_MS);
    world.run(autoscaled());
    world.serve(MINUTE_MS);
    expect(world.steps).toEqual([2]);
  });
});

describe("it does not flap", () => {
  test("on one high report, however often it looks at that", () => {
    const world = AutoscaledWorld.running({ policy: { evaluation_interval: "1s" } });
    let reports = 0;
    world.serve(5 * MINUTE_MS, () => Object.assign(world, { load: ++reports % 4 === 0 ? 500 : 40 }));
    expect(world.steps).toEqual([]);
  });

  test("in lulls that are shorter than the cooldown", () => {
    const world = AutoscaledWorld.running({ count: 4 });
    let reports = 0;
    world.serve(10 * MINUTE_MS, () => Object.assign(world, { load: ++reports % 5 === 0 ? 190 : 0 }));
    expect(world.steps).toEqual([]);
  });

  test.each(Array.from({ length: 20 }, (_, seed) => seed + 1))(
    "on noisy loads near a count's edge, seed %i",
    (seed) => {
      const random = new Random(seed);
      const world = AutoscaledWorld.running({ policy: { cooldown: random.pick(["0s", "20s", "1m"]) } });
      for (let phase = 0; phase < 3; phase++) {
        const level = 50 * random.between(1, 8) * (random.between(88, 104) / 100);
        const counts = [world.count];
        world.serve(15 * MINUTE_MS, () => {
          world.load = level * (random.between(950, 1050) / 1000);
          if (world.count !== counts.at(-1)) counts.push(world.count);
          if (random.between(1, 50) === 1) world.restart();
        });
        expect([counts.toSorted((a, b) => a - b), counts.toSorted((a, b) => b - a)]).toContainEqual(counts);
        expect(level / world.count).toBeLessThan(50 * 1.02);
        expect(world.count).toBeLessThanOrEqual(Math.ceil((level * 1.05) / 45));
      }
    },
  );
});

describe.each([
  { load: 0, count: 1 },
  { load: 400, count: 8 },
])("a load of $load moves nothing", ({ load, count }) => {
  function staysWhile(world, reason, lift, ms = 4 * MINUTE_MS) {
    world.load = load;
    world.serve(ms);
    expect([world.steps, world.status.Reason]).toEqual([[], expect.stringContaining(reason)]);
    lift();
    world.serve(3 * MINUTE_MS);
    expect(world.steps).toEqual([count]);
  }

  test("while one node's figures are stale", () => {
    const world = AutoscaledWorld.running({ count: 4, group: SPREAD });
    world.load = 200;
    world.serve(MINUTE_MS);
    world.mute.add("b");
    staysWhile(world, "2 of 4 allocations have no fresh figures", () => world.mute.clear());
  });

  test("during a deployment", () => {
    const world = AutoscaledWorld.running({ count: 4 });
    world.healthy = null;
    world.submit(autoscaled({ count: 4, env: "2" }));
    staysWhile(world, "a deployment is under way", () => Object.assign(world, { healthy: true }));
  });

  test("while canaries await promotion", () => {
    const world = AutoscaledWorld.running({ count: 4 });
    world.submit(autoscaled({ count: 4, env: "2", group: { Update: { Canary: 1 } } }));
    const promote = () => world.do("promoteDeployment", { deploymentId: world.deployment().id, groups: "all" });
    staysWhile(world, "a deployment is under way", promote);
  });

  test("during a hold, though its own node is heard", () => {
    const world = AutoscaledWorld.running({ count: 4 }, [{ name: "a" }]);
    for (const name of ["b", "c"]) world.join({ name });
    world.lose("b", "c");
    staysWhile(world, "their work is held", () => world.do("endHolds"), 3 * MINUTE_MS);
  });

  test("while the job is stopped, which asks nothing of its nodes", () => {
    const world = AutoscaledWorld.running({ count: 4 });
    world.do("stopJob", { ...world.ref(), purge: false, skipShutdownDelay: false });
    staysWhile(world, "the job is stopped", () => {
      expect(world.core.usage.interest.everyMsOf(world.node("a").id)).toBe(0);
      world.submit(autoscaled({ count: 4 }));
    });
  });
});

test("a step down waits until what a drain has moved is healthy", () => {
  const world = AutoscaledWorld.running({ count: 4, group: SPREAD });
  world.healthy = null;
  world.drain([world.active().find(({ index }) => index === 0).nodeName]);
  world.serve(3 * MINUTE_MS);
  expect([world.steps, world.status.Reason]).toEqual([[], expect.stringContaining("not yet healthy")]);
  world.healthy = true;
  world.serve(3 * MINUTE_MS);
  expect(world.steps).toEqual([1]);
});

describe("auto_revert", () => {
  const group = { Update: { AutoRevert: true } };
  const PAST_PROGRESS_DEADLINE_MS = 12 * MINUTE_MS;

  test("stops nothing when part of a step finds no room", () => {
    const world = AutoscaledWorld.running({ group }, [{ name: "a", memory: 300 }]);
    world.load = 300;
    world.serve(MINUTE_MS);
    const ids = world.ids();
    world.serve(PAST_PROGRESS_DEADLINE_MS);
    expect([world.deployment().status, world.steps, world.ids()]).toEqual(["failed", [6], ids]);
    world.join({ name: "b" });
    expect(world.active()).toHaveLength(6);
  });

  test("takes back a failed update, and leaves the count to the autoscaler", () => {
    const world = AutoscaledWorld.running({ group }, [{ name: "a", memory: 300 }]);
    world.load = 300;
    world.serve(MINUTE_MS);
    world.do("registerJob", withoutCount(autoscaled({ group, env: "2" })));
    world.do("failDeployment", { deploymentId: world.deployment().id });
    const [{ Count, Tasks }] = world.core.state.version(world.job().versionId).spec.TaskGroups;
    expect([Count, Tasks[0].Env]).toEqual([6, { V: "1" }]);
  });
});

describe("one autoscaler has a group", () => {
  test("Drover's hides the policy from an outside one, and refuses its steps but not a person's", () => {
    const world = AutoscaledWorld.running();
    expect(isEnabledForOthers(world)).toBe(false);
    expect(() => world.scale(3, FROM_OUTSIDE)).toThrow(/Drover's own autoscaler/);
    world.scale(null, { ...FROM_OUTSIDE, "nomad_autoscaler.dry_run": true });
    world.scale(2, { ticket: "17" });
    expect(world.steps).toEqual([null, 2]);
  });

  test("a policy that Drover does not evaluate is the outside one's", () => {
    const world = AutoscaledWorld.running();
    world.run(autoscaled({ policy: { target: [{ "nomad-target": [{}] }] } }));
    world.load = 400;
    world.serve(3 * MINUTE_MS);
    world.scale(3, FROM_OUTSIDE);
    expect([world.steps, isEnabledForOthers(world), world.status.EvaluatedBy]).toEqual([[3], true, "outside"]);
  });

  test("a job from before the autoscaler stays the outside one's until its file is submitted", () => {
    const world = AutoscaledWorld.running({ policy: { cooldown: "5m" } });
    const { autoscaling: _, ...record } = world.job();
    world.stored.set("job:default/app", { kind: "job", record });
    world.restart();
    const first = world.core.state.version(world.job().versionId).spec;
    world.load = 400;
    world.scale(2);
    world.do("registerJob", { job: first, revertsTo: 0 });
    world.do("stopJob", { ...world.ref(), purge: false, skipShutdownDelay: false });
    world.do("registerJob", { job: first });
    world.do("registerJob", { job: { ...first, Stop: true } });
    world.do("registerJob", { job: first });
    world.restore(world.save());
    world.serve(6 * MINUTE_MS);
    expect([world.count, isEnabledForOthers(world)]).toEqual([1, true]);
    expect(world.status).toMatchObject({ EvaluatedBy: "outside", Reason: expect.stringContaining("submitted") });

    world.scale(3, FROM_OUTSIDE);
    const { version } = world.job();
    world.do("registerJob", withoutCount(autoscaled({ policy: { cooldown: "5m" } })));
    world.serve(4 * MINUTE_MS);
    expect([world.job().version, isEnabledForOthers(world)]).toEqual([version, false]);
    world.serve(2 * MINUTE_MS);
    expect(world.count).toBe(8);
  });
});

test("a revert takes back the job's settings, and leaves its count to the autoscaler", () => {
  const world = AutoscaledWorld.running();
  const first = world.core.state.version(world.job().versionId).spec;
  world.run(autoscaled({ env: "2" }));
  world.load = 200;
  world.serve(MINUTE_MS);
  world.do("registerJob", { job: first, revertsTo: 0 });
  const [group] = world.core.state.version(world.job().versionId).spec.TaskGroups;
  expect([group.Count, group.Tasks[0].Env]).toEqual([4, { V: "1" }]);
});
