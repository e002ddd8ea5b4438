import { once } from "node:events";
import { rmSync } from "node:fs";
import { get } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { freePort } from "../support/free-port.ts";
import { until } from "../support/until.ts";
import { allocationOnce, eventMessages } from "./sketches.ts";

let cluster: Cluster;
let address: string;
let failing: string;

const ask = (path: string, init: RequestInit = {}) =>
  fetch(`http://${address}${path}`, { ...init, headers: { Connection: "close", ...init.headers } });
const indexOf = (reply: Response) => Number(reply.headers.get("X-Consul-Index"));
const filter = (text: string) => `filter=${encodeURIComponent(text)}`;

async function read(path: string): Promise<Json> {
  const reply = await ask(path);
  if (!reply.ok) throw new Error(`${path} answered ${reply.status}: ${await reply.text()}`);
  return reply.json();
}

const nodesOf = async (query: string) =>
  (await read(`/v1/health/service/web?${query}`)).map((entry: Json) => entry.Node.Node);

function submitService(name: string, job = {}, service = {}, type: "service" | "system" = "service") {
  const group = {
    Networks: [{ DynamicPorts: [{ Label: "http" }] }],
    Services: [{ Name: name, PortLabel: "http", ...service }],
  };
  return cluster.submit({ id: name, type, job, group });
}

/** Fails the check of `web` on node b for as long as the work takes. */
async function whileFailing(work: () => Promise<void>) {
  cluster.file("failing-b", "");
  await work();
  rmSync(`${failing}b`);
  await until("both pass again", async () => (await nodesOf("passing")).length === 2);
}

beforeAll(async () => {
  const port = await freePort();
  address = `127.0.0.1:${port}`;
  const shown = ["default", "shop", "elsewhere"].flatMap((name) => ["--consul-api-namespace", name]);
  const more = ["--consul-api-address", "127.0.0.2", "--consul-api-datacenter", "lab"];
  cluster = await Cluster.start({
    rootSecret: "a-root-secret-that-is-long-enough-0123456789",
    nodes: [
      { name: "a", args: ["--consul-api-port", `${port}`, ...shown, ...more] },
      { name: "b", datacenter: "dc2" },
    ],
  });
  failing = `${cluster.dir}/failing-`;
  for (const Name of ["shop", "private", "elsewhere"]) await cluster.api("/v1/namespace", { Name });
  const check = {
    Type: "script",
    TaskName: "main",
    Command: "/bin/sh",
    Args: ["-c", `test ! -e '${failing}\${node.unique.name}' || exit 2`],
    Interval: 1e9,
    Timeout: 10e9,
  };
  const tags = ["urlprefix-/web", `on-\${node.unique.name}`];
  await submitService("web", {}, { Tags: tags, Meta: { tier: "front" }, Checks: [check] }, "system");
  await submitService("till", { Namespace: "shop", Datacenters: ["dc1"] });
  await submitService("hidden", { Namespace: "private", Datacenters: ["dc1"] });
  await submitService("far", { Namespace: "elsewhere", Datacenters: ["dc2"] });
  await until(
    "all four services are registered",
    async () => (await cluster.api("/v1/services?namespace=*")).length === 4,
  );
  await until(
    "the node has heard",
    async () => (await nodesOf("passing")).length === 2 && (await read("/v1/catalog/services")).till,
  );
});
afterAll(() => cluster?.stop());

test("it shows the chosen namespaces, as far as the node may read them", async () => {
  const reply = await ask("/v1/catalog/services");
  expect(await reply.json()).toEqual({ till: [], web: ["on-a", "on-b", "urlprefix-/web"] });
  expect(reply.headers.get("X-Consul-Results-Filtered-By-ACLs")).toBe("true");
  expect(await read("/v1/catalog/services?ns=shop")).toEqual({ till: [] });
  const byHeader = await ask("/v1/catalog/services", { headers: { "X-Consul-Namespace": "shop" } });
  expect(await byHeader.json()).toEqual({ till: [] });
  expect(await read("/v1/health/service/hidden")).toEqual([]);
  await expect(read("/v1/catalog/services?ns=private")).rejects.toThrow(/403.*does not show/);
  await expect(read("/v1/catalog/services?ns=elsewhere")).rejects.toThrow(/403.*runs nothing in/);
});

test("nodes, instances and checks have Consul's shapes", async () => {
  const registered = (await cluster.api("/v1/service/web")).find((each: Json) => each.Datacenter === "dc2");
  const { ID, Port, NodeID } = registered;
  const node = { ID: NodeID, Node: "b", Address: "127.0.0.1", Datacenter: "dc2" };
  const service = { ID, Service: "web", Port, Address: "127.0.0.1", Meta: { tier: "front" } };
  const check = { Node: "b", ServiceID: ID, ServiceName: "web", Status: "passing" };
  expect(await read("/v1/health/service/WEB?dc=dc2")).toMatchObject([
    { Node: node, Service: service, Checks: [{ CheckID: "serfHealth" }, check] },
  ]);
  expect(await read("/v1/catalog/service/web?dc=dc2")).toMatchObject([{ ...node, ServiceID: ID, ServicePort: Port }]);
  expect(await read("/v1/catalog/node/b")).toMatchObject({ Node: node, Services: { [ID]: service } });
  expect(await read("/v1/catalog/node/nobody")).toBeNull();
  expect(await read("/v1/catalog/nodes")).toMatchObject([{ Node: "a" }, node]);
  expect(await read("/v1/catalog/datacenters")).toEqual(["dc1", "dc2"]);
  expect(await read("/v1/health/checks/web")).toMatchObject([{ Node: "a" }, check]);
  expect(await read("/v1/health/node/b")).toMatchObject([{ CheckID: "serfHealth" }, check]);
  const own = Object.values<Json>(await read("/v1/agent/services"));
  expect(own.map(({ Service }) => Service).sort()).toEqual(["till", "web"]);
  expect(await read("/v1/status/leader")).toBe(address);
  expect((await cluster.node("a")).Attributes["drover.consul_api"]).toBe(address);
});

test("parameters narrow the answer", async () => {
  expect(await nodesOf("stale=&cached=&dc=&token=old")).toEqual(["a", "b"]);
  expect(await nodesOf("dc=lab")).toEqual(["a", "b"]);
  expect(await nodesOf("tag=urlprefix-/web&tag=ON-B")).toEqual(["b"]);
  expect(await nodesOf("tag=on-a&tag=on-b")).toEqual([]);
  expect(await nodesOf(filter('Service.Meta.tier == front and "on-a" in Service.Tags'))).toEqual(["a"]);
  expect(await nodesOf(filter("Service.Meta.absent == x"))).toEqual([]);
  expect(await read(`/v1/catalog/services?${filter('ServiceName != "web"')}`)).toEqual({ till: [] });
});

test.each([
  ["/v1/health/service/web?node-meta=rack:r1", 400, "other nodes' metadata"],
  ["/v1/health/service/web?peer=other", 400, '"peer" is not served'],
  ["/v1/catalog/service/web?passing", 400, '"passing" is not served'],
  ["/v1/health/service/web?passing=perhaps", 400, "passing: must be true or false"],
  ["/v1/health/service/web?dc=mars", 400, 'datacenter "mars"'],
  ["/v1/health/service/web?index=1&wait=soon", 400, "wait: must be a duration"],
  ["/v1/health/service/web?stale&consistent", 400, "not both"],
  [`/v1/health/service/web?${filter("Node.Meta.rack == r1")}`, 400, "no field Node.Meta.rack"],
  [`/v1/health/service/web?${filter("Checks.Status == passing")}`, 400, "any Checks as"],
  ["/v1/health/service/%zz", 400, "bad escape"],
  ["/v1/health/state/fine", 400, "any, passing, warning or critical"],
  ["/v1/kv/app/config", 501, "variables"],
  ["/v1/health/connect/web", 501, "upstream"],
  ["/v1/snapshot", 501, "does not serve GET /v1/snapshot"],
])("%s is refused", async (path, status, words) => {
  const reply = await ask(path);
  expect([reply.status, await reply.text()]).toEqual([status, expect.stringContaining(words)]);
});

test("a request for another host is refused, as a web page would send", async () => {
  const statusFor = async (host: string) => {
    const [reply] = await once(get(`http://${address}/v1/agent/self`, { headers: { host }, agent: false }), "response");
    return reply.resume().statusCode;
  };
  expect(await statusFor("localhost:8500")).toBe(200);
  expect(await statusFor("consul.service.consul:8500")).toBe(200);
  expect(await statusFor("127.0.0.1.example.com:8500")).toBe(403);
});

test("it also answers on an address that the operator has chosen", async () => {
  const reply = await fetch(`http://${address.replace("127.0.0.1", "127.0.0.2")}/v1/catalog/services`);
  expect(await reply.json()).toHaveProperty("web");
});

test("only a call that asks for it is confirmed by the region", async () => {
  const consistencyOf = async (query: string) =>
    (await ask(`/v1/health/service/web?${query}`)).headers.get("X-Consul-Effective-Consistency");
  expect(await consistencyOf("")).toBe("stale");
  await until("it is confirmed in time", async () => (await consistencyOf("consistent")) === "consistent");
});

test("a task that would find no catalogue is told which flag its node lacks", async () => {
  async function adviceFor(id: string, node: string, CONSUL: string) {
    const Constraints = [{ LTarget: "${attr.unique.consul.name}", Operand: "=", RTarget: node }];
    await cluster.submit({ id, job: { Constraints }, task: { Env: { CONSUL } } });
    return /--consul-api\S*/.exec(eventMessages(await allocationOnce(cluster, id, "running")))?.[0];
  }
  const atNode = "${attr.unique.network.ip-address}:8500";
  const advice = await Promise.all([
    adviceFor("local", "b", "localhost:8500"),
    adviceFor("outer", "b", atNode),
    adviceFor("served", "a", atNode),
    adviceFor("unrelated", "b", "localhost:85000"),
  ]);
  expect(advice).toEqual(["--consul-api", "--consul-api-address", undefined, undefined]);
});

test("a blocking query waits for its own answer to change", async () => {
  const index = indexOf(await ask("/v1/health/service/web"));
  const blocked = ask(`/v1/health/service/web?passing&index=${index}`);
  const listed = ask(`/v1/catalog/services?index=${index}`);
  expect((await ask(`/v1/health/service/web?index=${index}&wait=50ms`)).status).toBe(200);
  expect((await ask(`/v1/health/service/web?index=${index + 1e9}`)).status).toBe(200);

  await submitService("other");
  expect(await (await listed).json()).toHaveProperty("other");
  await whileFailing(async () => {
    const reply = await blocked;
    expect(await reply.json()).toMatchObject([{ Node: { Node: "a" } }]);
    expect(indexOf(reply)).toBeGreaterThan(index);
    expect(await nodesOf(filter("any Checks as check { check.Status == critical }"))).toEqual(["b"]);
    expect(await read("/v1/health/state/critical")).toMatchObject([{ Node: "b", ServiceName: "web" }]);
  });
});

// Neither Debian nor conda-forge has Fabio. These are its calls with its default settings, and the fields that it reads.
test("Fabio's calls give it a route to each passing instance", async () => {
  expect((await read("/v1/agent/self")).Config.Datacenter).toBe("dc1");
  // It logs this, and carries on.
  const registered = await ask("/v1/agent/service/register", { method: "PUT", body: '{"Name":"fabio"}' });
  expect([registered.status, await registered.text()]).toEqual([501, expect.stringContaining("service block")]);
  for (const key of ["fabio/config", "/fabio/noroute.html"]) {
    const manual = await ask(`/v1/kv/${key}?consistent=&recurse=`);
    expect([manual.status, manual.headers.get("X-Consul-LastContact")]).toEqual([404, "0"]);
    expect(indexOf(manual)).toBeGreaterThan(0);
  }

  let index = 0;
  async function nextRoutes() {
    const reply = await ask(`/v1/health/state/any?consistent=${index > 0 ? `&index=${index}` : ""}`);
    index = indexOf(reply);
    const checks: Json = await reply.json();
    const passing = checks.filter(
      (each: Json) => each.Status === "passing" && each.ServiceTags.includes("urlprefix-/web"),
    );
    const instances = await read(`/v1/catalog/service/${passing[0].ServiceName}?consistent=`);
    return instances
      .filter(({ Node, ServiceID }: Json) =>
        passing.some((each: Json) => each.Node === Node && each.ServiceID === ServiceID),
      )
      .map(({ ServiceAddress, ServicePort }: Json) => `${ServiceAddress}:${ServicePort}`);
  }
  const registrations: Json[] = await cluster.api("/v1/service/web");
  const [onA, onB] = ["dc1", "dc2"].map(
    (dc) => `127.0.0.1:${registrations.find((each) => each.Datacenter === dc).Port}`,
  );
  expect(await nextRoutes()).toEqual([onA, onB]);
  await whileFailing(async () => {
    await until("the failing instance has no route", async () => (await nextRoutes()).join() === onA);
  });
});

test("it answers as before while the server is away, and after the agent restarts", async () => {
  const before = await ask("/v1/health/service/web");
  const entries = await before.json();
  expect(before.headers.get("X-Consul-KnownLeader")).toBe("true");
  await cluster.kill("server");
  await cluster.kill("a");
  await cluster.launchAgent({ name: "a" });
  const after = await until("the agent knows that it is cut off", async () => {
    const reply = await ask("/v1/health/service/web");
    return reply.headers.get("X-Consul-KnownLeader") === "false" && reply;
  });
  expect(await after.json()).toEqual(entries);
  expect(after.headers.get("X-Consul-Effective-Consistency")).toBe("stale");
  expect(indexOf(after)).toBeGreaterThanOrEqual(indexOf(before));
});

test("meanwhile a consistent call fails, as in Consul, unless it is Fabio's", async () => {
  for (const path of ["catalog/services", "health/service/web", "catalog/service/web"]) {
    await expect(read(`/v1/${path}?consistent`)).rejects.toThrow(/503: No cluster leader/);
  }
  expect((await read("/v1/agent/self?consistent")).Config.Datacenter).toBe("dc1");
  expect((await ask("/v1/kv/fabio/config?consistent=&recurse=")).status).toBe(404);
  expect(await read("/v1/health/state/any?consistent=")).toContainEqual(
    expect.objectContaining({ ServiceName: "web" }),
  );
  const instances = await ask("/v1/catalog/service/web?consistent=");
  expect(instances.headers.get("X-Consul-Effective-Consistency")).toBe("stale");
  expect(await instances.json()).toHaveLength(2);
  await expect(read("/v1/health/service/web?consistent")).rejects.toThrow(/503/);
});

test("a node that has never heard the catalogue does not say that it is empty", async () => {
  const port = await freePort();
  await cluster.kill("server");
  await cluster.launchAgent({ name: "d", args: ["--consul-api-port", `${port}`], env: { DROVER_JOIN_TOKEN: "" } });
  const reply = await until("it answers", () => fetch(`http://127.0.0.1:${port}/v1/catalog/services`));
  expect([reply.status, await reply.text()]).toEqual([503, expect.stringContaining("yet to hear")]);
});

test("an agent whose port is taken says so, and does not start", async () => {
  const args = ["--consul-api-port", new URL(`http://${address}`).port];
  const { agent } = await cluster.launchAgent({ name: "c", args, env: { DROVER_JOIN_TOKEN: "" } });
  expect(await agent.ended).toMatchObject({ code: 1, output: expect.stringMatching(/EADDRINUSE.*--consul-api-port/) });
});
