import { expect, test } from "vitest";
import { resourcesToWire } from "../../src/api/wire/allocation-resources.ts";
import { admitJob } from "../../src/model/job/admit.ts";
import { restartReason } from "../../src/model/job/field-classes.ts";
import { assignCores, assignPorts, resourcesOf } from "../../src/scheduler/capacity/claims.ts";
import { Demands } from "../../src/scheduler/capacity/demand.ts";
import { loadOf } from "../../src/scheduler/capacity/node-load.ts";
import { another, edited, fullJob, pathsIn } from "../model/job/written-job.ts";
import { World } from "../region/world.ts";

const node = new World([{ name: "a", hostNetworks: { defaultx: "10.0.0.1" } }]).node("a");

/** All that a new allocation of the job's first group would be given. */
function claimed(spec) {
  const demand = new Demands().ofGroup({ spec }, spec.TaskGroups[0].Name);
  const load = loadOf(node, [], () => demand);
  const held = { index: 0, ports: assignPorts(demand, load, "00000000"), cores: assignCores(demand, load) };
  const { volumes, devices } = demand.requirements;
  return { volumes, devices: JSON.stringify(devices), held, ...resourcesOf(held, demand, node) };
}

// An update in place asks for no room. This tries every value of a job, whatever the table of classes says of it.
test("no change that is applied in place changes what an allocation claims", () => {
  const { job } = admitJob(fullJob());
  const inPlace = pathsIn(job)
    .filter((path) => !["Operand", "Tasks", "TaskGroups"].includes(path.at(-1)))
    .map((path) => ({ path: path.join("."), changed: edited(job, path, another) }))
    .filter(({ changed }) => restartReason(job, changed, "web") === null);

  expect(inPlace.length).toBeGreaterThan(100);
  for (const { path, changed } of inPlace) expect(claimed(changed), path).toEqual(claimed(job));
});

test("a larger secrets folder needs room like any memory, and is shown as memory", () => {
  const world = new World([{ name: "a", memory: 1000 }]);
  const withSecrets = (SecretsMB) => ({ count: 2, task: { Resources: { MemoryMB: 450, SecretsMB } } });
  world.run(withSecrets(0));
  const { failures } = world.run(withSecrets(400));
  expect(failures.main.dimensionExhausted).toEqual({ memory: 1 });
  expect(world.core.state.ledger.load(world.node("a").id).committed.amounts.memory).toBe(900);

  world.run(withSecrets(50));
  const shown = world.active().map((alloc) => resourcesToWire(alloc, world.core.state.version(alloc.versionId)));
  const expected = {
    Resources: { MemoryMB: 500 },
    AllocatedResources: { Tasks: { main: { Memory: { MemoryMB: 500 } } } },
  };
  expect(shown).toMatchObject([expected, expected]);
  expect(world.core.state.ledger.load(world.node("a").id).committed.amounts.memory).toBe(1000);
});

test("a node's own range of dynamic ports is used up, beside a static port in it", () => {
  const world = new World([{ name: "a", dynamicPorts: { first: 5000, last: 5002 } }]);
  world.run({ id: "static", group: { Networks: [{ ReservedPorts: [{ Label: "x", Value: 5001 }] }] } });
  const { failures } = world.run({ count: 3, group: { Networks: [{ DynamicPorts: [{ Label: "x" }] }] } });
  expect(
    world
      .active()
      .map(({ ports }) => ports[0].value)
      .sort(),
  ).toEqual([5000, 5002]);
  expect(failures.main.dimensionExhausted).toEqual({ "network: dynamic ports": 1 });
});
