// The shortcuts that save time and memory must change no answer.
import { expect, test } from "vitest";
import { loadOf } from "../../src/scheduler/capacity/node-load.ts";
import { onMeta, World } from "./world.ts";

const roomy = (name, more = {}) => ({ name, cpu: 100_000, memory: 100_000, ...more });

test("reports of progress update a job's summary without a plan, and its deployment still completes", () => {
  const world = new World([roomy("a"), roomy("b")]);
  world.submit({ count: 200 });
  const before = world.core.evaluations;
  for (const alloc of world.active().slice(0, 150)) world.report(alloc, {});
  expect(world.job().summary.main).toMatchObject({ starting: 50, running: 150 });
  world.settle();
  expect(world.core.evaluations).toBe(before);

  world.pass(2000);
  expect(world.job().summary.main).toMatchObject({ starting: 0, running: 200 });
  expect(world.deployment().status).toBe("successful");
});

test("a large job is evaluated at once for a failure, and for each step of an update", () => {
  const world = new World([roomy("a"), roomy("b")]);
  const group = { Update: { MaxParallel: 50 } };
  world.run({ count: 100, group });
  world.pass(2000);

  world.run({ count: 100, group, env: "2" });
  expect(world.deployment()).toMatchObject({ status: "successful", versionId: world.job().versionId });
  const [failing] = world.active();
  world.report(failing, { status: "failed" });
  expect(world.core.state.allocation(failing.id).rescheduleAtMs).toBeDefined();
});

test("a node's load is the same whether it was added to or worked out afresh", () => {
  const world = new World([roomy("a"), roomy("b")]);
  const withPort = { Networks: [{ DynamicPorts: [{ Label: "http" }] }] };
  const steps = [
    () => world.submit({ count: 5, group: withPort }),
    () => world.plan({ id: "tried", count: 7 }),
    () => world.submit({ id: "other", count: 3, memory: 300 }),
    () => world.submit({ count: 2, group: withPort }),
    () => world.run({ id: "other", count: 6, memory: 200 }),
  ];
  for (const step of steps) {
    step();
    const { state } = world.core;
    for (const load of state.ledger.loads()) {
      const afresh = loadOf(load.node, state.allocationsOnNode(load.node.id), (alloc) => state.demandOf(alloc));
      expect(load).toEqual(afresh);
    }
  }
});

test("records that share memory come back from a reload as they were", () => {
  const attributes = (name) => JSON.parse(`{"__proto__": "kept", "os": "the same on each", "host": "${name}"}`);
  const world = new World(["a", "b", "c"].map((name) => roomy(name, { attributes: attributes(name), meta: { name } })));
  world.run({ count: 4, group: { Networks: [{ DynamicPorts: [{ Label: "http" }] }] } });
  const held = () => ["node", "allocation"].map((kind) => JSON.parse(JSON.stringify([...world.core.state.all(kind)])));
  const before = held();
  world.restart();
  expect(held()).toEqual(before);
  expect(Object.entries(world.node("b").attributes)).toEqual(Object.entries(attributes("b")));
});

test("jobs share what they know of nodes only while they require the same, and the nodes stay the same", () => {
  const world = new World([roomy("a", { meta: { disk: "ssd" } }), roomy("b", { meta: { disk: "hdd" } })]);
  world.run({ id: "first", job: { Constraints: onMeta("disk", "ssd") } });
  world.run({ id: "second", job: { Constraints: onMeta("disk", "hdd") } });
  world.join(roomy("a", { meta: { disk: "hdd" } }));
  world.join(roomy("b", { meta: { disk: "ssd" } }));
  world.run({ id: "third", job: { Constraints: onMeta("disk", "ssd") } });
  expect(["first", "second", "third"].map((id) => world.where(id))).toEqual(["a", "b", "b"]);
});
