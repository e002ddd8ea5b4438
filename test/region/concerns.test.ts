import { expect, test } from "vitest";
import { dispatch } from "./batch-work.ts";
import { SECOND, World } from "./world.ts";

const MINUTE_MS = 60_000;

function running() {
  const world = new World([{ name: "a" }]);
  world.run();
  const concerns = () => world.ask("clusterMap", { namespaces: null, nodeId: "" }).Concerns.map(({ Kind }) => Kind);
  return { world, concerns, report: (fields) => world.report(world.active()[0], fields) };
}

function restarting(atMs, restart_reason, delayNs) {
  const event = { type: "Restarting", atMs, message: "", details: { restart_reason, start_delay: `${delayNs}` } };
  return { tasks: { main: { state: "pending", failed: false, restarts: 1, events: [event] } } };
}

test("a crash needs attention until five minutes after the task's next start, and a restart on request does not", () => {
  const { world, concerns, report } = running();
  report(restarting(world.nowMs, "", 0));
  expect(concerns()).toEqual([]);
  report(restarting(world.nowMs, "Restart within policy", 600 * SECOND));
  world.pass(14 * MINUTE_MS);
  expect(concerns()).toEqual(["crashing"]);
  world.pass(2 * MINUTE_MS);
  expect(concerns()).toEqual([]);
});

test("failing checks need attention, unless the task is being restarted on purpose", () => {
  const { concerns, report } = running();
  const service = { id: "web", name: "web", provider: "nomad", tags: [], meta: {}, address: "10.0.0.1", port: 80 };
  report({ services: [{ ...service, healthy: false }] });
  expect(concerns()).toEqual(["unhealthy"]);
  const restart = { down: true, before: { healthy: true, warning: false } };
  report({ services: [{ ...service, healthy: false, restart }] });
  expect(concerns()).toEqual([]);
});

test("a periodic job needs attention while its last launch has failed, and its children are not listed", () => {
  const world = new World([{ name: "a" }]);
  const group = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };
  world.submit({ type: "batch", group, job: { Periodic: { Spec: "* * * * *" } } });
  const afterLaunch = (status) => {
    world.pass(MINUTE_MS);
    const alloc = world.records("allocation").find(({ exitedAtMs }) => exitedAtMs === undefined);
    world.report(alloc, { status });
    return world.ask("clusterMap", { namespaces: null, nodeId: "" }).Concerns;
  };
  expect(afterLaunch("failed")).toMatchObject([{ Kind: "failed", JobID: "app", Reason: "its last launch failed" }]);
  expect(afterLaunch("complete")).toEqual([]);
});

test("a dispatched job's failure needs attention for a day, whatever succeeds after it", () => {
  const world = new World([{ name: "a" }]);
  const group = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };
  world.submit({ type: "batch", group, job: { ParameterizedJob: {} } });
  const concerns = () => world.ask("concerns", { namespaces: null, onlyHeld: false });
  const afterChild = (status) => {
    dispatch(world);
    const alloc = world.records("allocation").find(({ exitedAtMs }) => exitedAtMs === undefined);
    world.report(alloc, { status });
    return concerns();
  };
  expect(afterChild("complete")).toEqual([]);
  expect(afterChild("failed")).toMatchObject([{ Kind: "failed", JobID: "app" }]);
  expect(afterChild("complete")).toHaveLength(1);
  world.pass(24 * 60 * MINUTE_MS);
  expect(concerns()).toEqual([]);
});

test("work is listed as held while the hold lasts, and only in the namespaces asked for", () => {
  const world = new World([..."abcd"].map((name) => ({ name })));
  world.run({ count: 4, group: { Spreads: [{ Attribute: "${node.unique.name}" }] } });
  const held = (namespaces: string[] | null = null) => world.ask("concerns", { namespaces, onlyHeld: true });
  world.lose("b", "c", "d");
  expect(held()).toMatchObject([{ Kind: "held", JobID: "app", Count: 3 }]);
  expect(held(["other"])).toEqual([]);
  world.do("endHolds");
  expect(held()).toEqual([]);
});
