import { expect, test } from "vitest";
import { inWords } from "../../src/model/reasons.ts";
import { World } from "../region/world.ts";

const nodes = [
  { name: "a", meta: { net: "storage" }, hostNetworks: { storage: "10.0.0.1", "dc1-storage": "10.0.1.1" } },
  { name: "b", meta: { net: "default" }, hostNetworks: { storage: "10.0.0.2" } },
  { name: "c", meta: { net: "storage" } },
  { name: "d", hostNetworks: { "": "10.0.0.4", global: "10.0.1.4" } },
];

const dynamic = (HostNetwork: string) => ({ Networks: [{ DynamicPorts: [{ Label: "http", HostNetwork }] }] });

function fixed(...networks: string[]) {
  const ReservedPorts = networks.map((HostNetwork, n) => ({ Label: `p${n}`, Value: 80, HostNetwork }));
  return { Networks: [{ ReservedPorts }] };
}

const misplaced = (world) => world.active().map((alloc) => inWords(alloc.misplaced));

function addresses(world: World, jobId = "app") {
  return world.active(jobId).map(({ nodeName, ports }) => `${nodeName} ${ports[0].hostIp}`);
}

function reasons(world: World) {
  return world.ask("explainJob", world.ref()).Groups.main.Nodes.map(({ Name, Reasons }) => `${Name}: ${Reasons}`);
}

test.each([
  ["${meta.net}", ["a 10.0.0.1", "b 127.0.0.1"]],
  ["${node.datacenter}-${meta.net}", ["a 10.0.1.1"]],
  ["${node.region}", ["d 10.0.1.4"]],
])("the host network %s is resolved on each node", (written, expected) => {
  const world = new World(nodes);
  world.run({ type: "system", group: dynamic(written) });
  expect(addresses(world)).toEqual(expected);
});

test("a static port is claimed on the address that its network comes to, and each refusal says why", () => {
  const world = new World(nodes);
  world.run({ id: "other", count: 2, group: fixed("storage") });
  world.run({ count: 2, group: fixed("${meta.net}") });
  expect(addresses(world)).toEqual(["b 127.0.0.1"]);
  expect(reasons(world).sort()).toEqual([
    "a: port 80 is in use",
    "b: port 80 is in use",
    "c: node has no host network storage (from ${meta.net})",
    "d: host network ${meta.net}: node has no value",
  ]);
});

test("one static port is not given twice where two networks come to one address", () => {
  const world = new World(nodes.slice(0, 2));
  world.run({ count: 2, group: fixed("${meta.net}", "storage") });
  expect(addresses(world)).toEqual(["b 127.0.0.1"]);
  expect(reasons(world)).toContain("a: port 80 is asked for twice on one address");
});

test("a change of a node's metadata lets waiting work in, and marks work that no longer fits", () => {
  const world = new World([nodes[2]]);
  world.run({ group: dynamic("${meta.net}") });
  expect(addresses(world)).toEqual([]);
  world.join({ name: "c", meta: { net: "default" } });
  world.settle();
  expect(addresses(world)).toEqual(["c 127.0.0.1"]);
  world.join(nodes[2]);
  expect(misplaced(world)).toEqual(["node has no host network storage (from ${meta.net})"]);
});

test("when the metadata chooses another network, work is marked, and its next version moves to that address", () => {
  const world = new World([nodes[0]]);
  const group = dynamic("${meta.net}");
  world.run({ group });
  world.join({ ...nodes[0], meta: { net: "default" } });
  expect(misplaced(world)).toEqual(["port http is on 10.0.0.1, host network ${meta.net} is 127.0.0.1"]);
  world.run({ group, job: { Priority: 60 } });
  expect(addresses(world)).toEqual(["a 127.0.0.1"]);
});

test("a rebalance moves such work to another node", () => {
  const world = new World([nodes[0]]);
  world.run({ group: dynamic("${meta.net}") });
  world.join({ ...nodes[0], meta: { net: "default" } });
  world.join(nodes[1]);
  world.do("rebalance", { namespaces: null, jobId: null });
  world.settle();
  expect(addresses(world)).toEqual(["b 127.0.0.1"]);
});
