import { rmSync } from "node:fs";
import { afterEach, expect, test, vi } from "vitest";
import { Watches } from "../../src/agent/control/watches.ts";
import { Discovery } from "../../src/agent/discovery/discovery.ts";
import { parsePolicy } from "../../src/hcl/policy/parse-policy.ts";
import { Discovery as RegionDiscovery } from "../../src/region/engine/discovery.ts";
import { World } from "../region/world.ts";
import { temporaryFolder } from "../support/programs.ts";

const SERVICES = { kind: "services", namespace: "default" } as const;
const DB = {
  id: "db",
  name: "db",
  provider: "consul",
  tags: [],
  meta: {},
  address: "10.0.0.1",
  port: 1,
  healthy: true,
};
const undo = [];

afterEach(() => {
  for (const step of undo.splice(0).reverse()) step();
  vi.restoreAllMocks();
});

/** The node `a` runs the database, and its agent asks the region's real core. */
function setUp() {
  const world = new World(["a", "b", "c", "d"].map((name) => ({ name, pool: name === "a" ? "default" : "other" })));
  world.run();
  const snapshot = world.save();
  world.report(world.active()[0], { status: "running", services: [DB] });
  const answer = (name, request) => {
    const asked = { known: [], ...request, nodeId: world.node(name).id, hasAcls: true };
    return { ...JSON.parse(new RegionDiscovery(world.core.state).answer(asked)), index: world.core.state.index };
  };
  const post = vi.fn(async (_path, request) => answer("a", request));
  const watches = new Watches(() => {});
  const config = { dataDir: temporaryFolder() };
  undo.push(() => rmSync(config.dataDir, { recursive: true }));
  const source = {
    config,
    client: { post },
    watches,
    fingerprint: { id: "a" },
    clusterId: world.core.state.cluster().id,
  };
  const discovery = new Discovery(source);
  const follow = () => {
    const following = discovery.follow(SERVICES);
    undo.push(() => following.release());
    return following;
  };
  const isWatching = () => expect.poll(() => Object.keys(watches.indexes()), { interval: 5 }).not.toEqual([]);
  const askAgain = async () => {
    watches.fire(Object.keys(watches.indexes()));
    await isWatching();
  };
  return { world, snapshot, answer, post, watches, follow, isWatching, askAgain };
}

test("all who follow a topic share one read and one watch, until the last lets go", async () => {
  const { post, watches, follow, isWatching } = setUp();
  const [first, second] = [follow(), follow()];
  await isWatching();
  expect(post).toHaveBeenCalledTimes(1);
  first.release();
  expect(second.heard.parts.get("db")).toMatchObject([DB]);
  second.release();
  await expect.poll(() => watches.indexes()).toEqual({});
});

test("a topic is confirmed by asking the region, once for all who want that within a second", async () => {
  const { world, post, follow, isWatching } = setUp();
  const following = follow();
  await isWatching();
  // No poll has told the node of this.
  world.report(world.active()[0], { status: "running", services: [] });
  let nowMs = performance.now() + 1001;
  vi.spyOn(performance, "now").mockImplementation(() => nowMs);
  const confirm = () => following.confirm(new AbortController().signal);
  expect([...(await Promise.all([confirm(), confirm()])), await confirm()]).toEqual([true, true, true]);
  expect([following.heard.parts.size, post.mock.calls.length]).toEqual([0, 2]);

  nowMs += 1001;
  post.mockRejectedValue(new Error("the region is away"));
  expect(await following.confirm(AbortSignal.timeout(10))).toBe(false);
});

test("a node is sent only the namespaces in which it has work", () => {
  const { answer } = setUp();
  expect(answer("a", { topic: SERVICES }).changed).toHaveLength(1);
  expect(answer("b", { topic: SERVICES })).toMatchObject({ denied: true, changed: [] });
  expect(answer("b", { topic: { kind: "nodes" } })).toMatchObject({ denied: true, changed: [] });
  expect(answer("a", { topic: { kind: "grants", namespace: "team" } })).toMatchObject({ denied: true });
});

test("a service is not given up because most nodes are silent, or a restored region lacks it", async () => {
  const { world, snapshot, answer, follow, isWatching, askAgain } = setUp();
  const following = follow();
  await isWatching();
  world.lose("a", "b", "c");
  await askAgain();
  expect(following.heard.parts.has("db")).toBe(true);
  world.restore(snapshot);
  expect(answer("a", { topic: SERVICES })).toMatchObject({ changed: [], inDoubt: true });
  await askAgain();
  expect(following.heard.parts.has("db")).toBe(true);
});

test("a node is told how the policies of a namespace's tasks bear on services and nodes, and no more", () => {
  const { world, answer } = setUp();
  const attach = (name, text) => {
    const workload = { namespace: "default", jobId: "app", group: "", task: "" };
    world.do("putPolicy", { policy: { name, description: "", rules: parsePolicy(text), workload }, source: text });
  };
  attach("nodes", 'node { policy = "read" }');
  attach("shut", 'namespace "*" { policy = "deny" }');
  attach("unrelated", 'agent { policy = "read" }');
  const { changed } = answer("a", { topic: { kind: "grants", namespace: "default" } });
  expect(changed).toMatchObject([
    { name: "nodes", value: { nodes: "read", deniesServices: false } },
    { name: "shut", value: { nodes: null, deniesServices: true } },
  ]);
});

test("a service that has gone is given up", async () => {
  const { world, follow, isWatching, askAgain } = setUp();
  const following = follow();
  await isWatching();
  const { index } = following.heard;
  world.report(world.active()[0], { status: "running", services: [] });
  await askAgain();
  expect(following.heard.parts.size).toBe(0);
  expect(following.heard.index).toBeGreaterThan(index);
});
