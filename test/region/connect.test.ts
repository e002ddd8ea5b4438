import { expect, test } from "vitest";
import { causeOf } from "../../src/model/evaluation.ts";
import { mayCall } from "../../src/model/intention.ts";
import { CONNECT_ATTRIBUTE } from "../../src/model/job/sidecars.ts";
import { inWords } from "../../src/model/reasons.ts";
import { mayFollow } from "../../src/region/core/discovery.ts";
import { World } from "./world.ts";

const ABLE = { attributes: { [CONNECT_ATTRIBUTE]: "2.6.12" } };

function group(connect = {}) {
  const Upstreams = [{ DestinationName: "db", DestinationNamespace: "data", LocalBindPort: 5432 }];
  const Connect = { SidecarService: { Proxy: { Upstreams } }, ...connect };
  return { Networks: [{ Mode: "bridge" }], Services: [{ Name: "web", PortLabel: "80", Connect }] };
}

function rule(action, source, destination) {
  const [[sourceNamespace, from], [namespace, to]] = [source.split("/"), destination.split("/")];
  return { action, sourceNamespace, source: from, namespace, destination: to };
}

function addNamespace(world, name) {
  world.do("putNamespaces", {
    namespaces: [{ name, description: "", meta: {}, enabledDrivers: [], disabledDrivers: [] }],
  });
}

test("a job with a sidecar waits for a node that can run it, and holds a port there", () => {
  const world = new World([{ name: "old" }]);
  world.run({ group: group() });
  const { failures } = world.core.state.queue.blockedEvaluation(world.ref());
  expect(inWords(causeOf(failures.main))).toContain("Connect support (haproxy");
  world.join({ name: "new", ...ABLE });
  world.settle();
  expect(world.where()).toBe("new");
  expect(world.active()[0].ports).toEqual([expect.objectContaining({ label: "connect-proxy-web" })]);
});

test("a sidecar's memory is counted", () => {
  const world = new World([{ name: "a", memory: 1000, ...ABLE }]);
  world.run({ count: 10, memory: 100, group: group({ SidecarTask: { Resources: { MemoryMB: 400 } } }) });
  expect(world.active()).toHaveLength(2);
});

test("the most exact rule decides, and with none only the namespace's own may call", () => {
  const may = (caller, ...rules) => {
    const [namespace, name] = caller.split("/");
    return mayCall({ namespace, name }, { namespace: "data", name: "db" }, rules);
  };
  expect([may("data/web"), may("shop/web"), may("Data/web")]).toEqual([true, false, false]);
  expect(may("shop/web", rule("allow", "shop/web", "shop/db"), rule("allow", "shop/web", "data/other"))).toBe(false);
  expect(may("data/web", rule("deny", "*/*", "data/*"))).toBe(false);
  expect(may("shop/web", rule("deny", "shop/*", "data/db"), rule("allow", "shop/web", "data/db"))).toBe(true);
  expect(may("shop/web", rule("allow", "*/web", "data/db"), rule("deny", "shop/*", "data/db"))).toBe(false);
  expect(may("shop/web", rule("allow", "shop/web", "data/*"), rule("deny", "*/*", "data/db"))).toBe(false);
});

test("a node learns of another namespace only the upstreams that its sidecars may call", () => {
  const world = new World([{ name: "a", ...ABLE }]);
  addNamespace(world, "data");
  world.run({ group: group() });
  const may = (topic) =>
    mayFollow(world.core.state, {
      nodeId: world.node("a").id,
      hasAcls: true,
      known: [],
      topic: { namespace: "data", ...topic },
    });
  expect(may({ kind: "services", name: "db" })).toBe(false);
  world.do("putIntention", { rule: rule("allow", "default/web", "data/*") });
  expect(may({ kind: "services", name: "db" })).toBe(true);
  expect([{ kind: "services", name: "other" }, { kind: "services" }, { kind: "intentions" }].filter(may)).toEqual([]);
});

test("rules are stored and counted, and go with either of their namespaces", () => {
  const world = new World();
  expect(() => world.do("putIntention", { rule: rule("allow", "*/*", "data/db") })).toThrow(
    'nonexistent namespace "data"',
  );
  addNamespace(world, "data");
  const kept = rule("deny", "default/web", "default/db");
  for (const each of [kept, rule("allow", "data/a", "default/b"), rule("allow", "default/a", "data/b")]) {
    world.do("putIntention", { rule: each });
  }
  world.restart();
  expect(world.records("intention")).toHaveLength(3);
  expect(world.core.state.memory.uses().get("intentions")).toBeGreaterThan(0);
  world.do("deleteNamespace", { name: "data" });
  expect(world.records("intention")).toEqual([expect.objectContaining(kept)]);
});
