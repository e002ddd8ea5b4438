import { appendFileSync, cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { discoveryRoute } from "../../src/model/protocol/discovery.ts";
import { ScriptedNode } from "../api/scripted-node.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { lookUp } from "../support/dns.ts";
import { freePort } from "../support/free-port.ts";
import { programsWith, sendSignal } from "../support/processes.ts";
import { ROOT } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { MS } from "./sketches.ts";

let cluster: Cluster;
let port: number;

const resolvers = () => programsWith(`${cluster.dir}/a/dns `);
const answers = (name: string, expected: Json) =>
  until(`${name} is ${expected}`, async () => `${await lookUp(port, name, { timeoutMs: 500 })}` === expected);

function submit(id: string, more: Json = {}) {
  const Args = ["-c", 'test -e "$0" || exit 2', cluster.file(id, "")];
  const check = { Type: "script", Command: "/bin/sh", Args, Interval: 1000 * MS, Timeout: 5000 * MS };
  const Services = [{ Name: id, PortLabel: "http", TaskName: "main", Checks: [check], ...more }];
  const group = { Networks: [{ DynamicPorts: [{ Label: "http" }] }], Services };
  return cluster.submit({ id, group });
}

beforeAll(async () => {
  port = await freePort();
  cluster = await Cluster.start({ strict: {}, nodes: [{ name: "a", args: ["--dns-listen", `127.0.0.1:${port}`] }] });
  await Promise.all([submit("db"), submit("web")]);
});
afterAll(() => cluster?.stop());

test("a name follows its instance's check", async () => {
  await answers("db.service.consul", "127.0.0.1");
  rmSync(join(cluster.dir, "db"));
  await answers("db.service.consul", "NXDOMAIN");
  cluster.file("db", "");
  await answers("db.service.consul", "127.0.0.1");
  await answers("web.service.consul", "127.0.0.1");
  await answers("a.node.consul", "127.0.0.1");
});

test("a change sends a follower only that service, and costs D1 nothing", async () => {
  const node = await ScriptedNode.join(cluster, "follower", { pool: "x" });
  const topic = { kind: "services", namespace: "default" };
  const ask = ({ id }: ScriptedNode, known: Json) => cluster.api(discoveryRoute(id), { topic, known }, "POST");
  const known = (await ask(node, [])).changed.map(({ name, revision }: Json) => [name, revision]);
  await submit("db", { Tags: ["new"] });
  await answers("new.db.service.consul", "127.0.0.1");

  const commits = async () =>
    (await cluster.api("/v1/metrics")).Counters.find(({ Name }) => /commits/.test(Name)).Count;
  const commitsBefore = await commits();
  await cluster.strict.takeCounts();
  const reply = await ask(node, [...known, ["gone", ":1:1"]]);
  const { queries, workerQueries } = await cluster.strict.counts();
  expect(workerQueries).toBe(0);
  // The agent may report meanwhile.
  expect(queries).toBeLessThanOrEqual((await commits()) - commitsBefore);
  expect(reply).toMatchObject({ changed: [{ name: "db" }], removed: ["gone"] });
});

test("an upgraded agent replaces the resolver, and the names go on", async () => {
  const [before] = resolvers();
  await cluster.kill("a");
  await answers("db.service.consul", "127.0.0.1");
  const copy = join(cluster.dir, "next");
  for (const name of ["package.json", "dist/cli"]) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  appendFileSync(join(copy, "dist/cli/resolver.js"), "// The next version\n");
  const flags = ["--server", cluster.url, "--data-dir", join(cluster.dir, "a"), "--dns-listen", `127.0.0.1:${port}`];
  const node = ["--name", "a", "--address", "127.0.0.1", "--driver", "raw_exec"];
  const agent = cluster.launch([process.execPath, join(copy, "dist/cli/main.js"), "agent", ...flags, ...node]);
  await until("it is replaced", () => resolvers().length === 1 && resolvers()[0].pid !== before.pid);
  await answers("db.service.consul", "127.0.0.1");
  expect(readFileSync(join(cluster.dir, "a/dns/resolver.log"), "utf8")).toBe("");
  sendSignal(agent.pid, "SIGKILL");
  await agent.ended;
});

test("a resolver that dies while there is no agent comes back by itself, each time", async () => {
  const standbys = () => programsWith(`${cluster.dir}/a/dns/orders`);
  for (let deaths = 0; deaths < 2; deaths++) {
    const { parent } = await until("one stands by", () =>
      standbys().find((each) => each.parent === resolvers()[0]?.pid),
    );
    sendSignal(parent, "SIGKILL");
    await until("there is another", () => resolvers().some(({ pid }) => pid !== parent));
    await answers("new.db.service.consul", "127.0.0.1");
  }
});

test("what the node has heard outlasts its processes, and a server that has lost its data", async () => {
  await cluster.kill("server");
  for (const { pid } of resolvers()) sendSignal(pid, "SIGTERM");
  await until("the resolver has ended", () => resolvers().length === 0);
  rmSync(join(cluster.dir, "server"), { recursive: true });
  await cluster.startServer();
  const { agent } = await cluster.launchAgent({ name: "a" });
  await agent.says(/cannot read the region's services/);
  await answers("new.db.service.consul", "127.0.0.1");
  expect(await lookUp(port, "a.node.consul")).toEqual(["127.0.0.1"]);
});

test("a resolver that nothing needs is ended", async () => {
  await cluster.kill("a");
  expect(resolvers()).toHaveLength(1);
  await cluster.launchAgent({ name: "a", args: [] });
  await until("it has ended", () => resolvers().length === 0);
});

test("the machine's address must be on the loopback", async () => {
  expect(await cluster.exits(1, "agent", "--dns-listen", "192.0.2.1:8600")).toContain("Give a loopback address");
});
