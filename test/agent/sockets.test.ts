import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { AgentProxy, type SocketTreatment } from "../support/agent-proxy.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { allocationOnce, MS } from "./sketches.ts";

const AUTO = { DROVER_TRANSPORT: "auto" };

let cluster: Cluster;
const proxies: AgentProxy[] = [];

beforeAll(async () => {
  cluster = await Cluster.start({ heartbeatTtl: "12s" });
});

afterAll(async () => {
  await cluster?.stop();
  for (const proxy of proxies) proxy[Symbol.dispose]();
});

async function startProxy(sockets: SocketTreatment) {
  const proxy = await AgentProxy.start(cluster.url);
  proxies.push(proxy);
  proxy.sockets = sockets;
  return proxy;
}

/** A real agent behind a proxy, with a job that is reported running. The node, its pool and the job share the name. */
async function runBehindProxy(name: string, sockets: SocketTreatment, env = AUTO, group = {}) {
  const proxy = await startProxy(sockets);
  await cluster.startAgent({ name, pool: name, env, args: ["--server", proxy.url] });
  await cluster.submit({ id: name, job: { NodePool: name }, group });
  await allocationOnce(cluster, name, "running");
  await cluster.runsOn([name], name);
  return proxy;
}

async function wasNeverMissed(name: string) {
  return (await cluster.node(name)).Events.every(({ Message }: Json) => !Message.includes("missed"));
}

describe.concurrent("each node on its own path", () => {
  test("an idle agent sends nothing but pings, and stays ready", async () => {
    const proxy = await runBehindProxy("idle", "pass");
    // A socket that is slow to open is bridged by HTTP, so only what follows its first poll counts.
    await until("it polls over a socket", () => proxy.messages.includes("poll"));
    const requests = [...proxy.requests];
    await until(
      "it has pinged for longer than the TTL",
      () => proxy.messages.slice(-4).join() === "ping,ping,ping,ping",
    );
    expect(proxy.requests.slice(requests.length).filter((kind) => kind !== "socket")).toEqual([]);
    expect(proxy.count("register")).toBe(1);
    expect(await wasNeverMissed("idle")).toBe(true);
  });

  test("DROVER_TRANSPORT=http opens no socket", async () => {
    const proxy = await runBehindProxy("plain", "pass", { DROVER_TRANSPORT: "http" });
    expect([...new Set(proxy.requests)].sort()).toEqual(["poll", "register", "report"]);
  });

  test.each(["strip", "unknown", "swallow", "cut"] as const)(
    "where sockets meet with %s, an agent uses HTTP, and returns to a socket once it can",
    async (name) => {
      const proxy = await runBehindProxy(name, name);
      await cluster.program(name).says(/polling over plain HTTP/);
      expect(proxy.requests).toContain("poll");

      proxy.sockets = "pass";
      proxy.messages.length = 0;
      await until("it polls over a socket", () => proxy.messages.includes("poll"));
      await cluster.api(`/v1/job/${name}`, undefined, "DELETE");
      await allocationOnce(cluster, name, "complete");
      expect(proxy.messages).toContain("report");
      expect(cluster.started(name)).toHaveLength(1);
    },
  );

  test("pongs alone do not keep stop_on_client_after from stopping a group", async () => {
    const proxy = await runBehindProxy("fooled", "pass", AUTO, { Disconnect: { StopOnClientAfter: 500 * MS } });
    proxy.sockets = "pong";
    await cluster.runsOn([], "fooled");
    await until("it has tried another socket", () => proxy.count("socket") > 1);
  });

  test("a frozen agent is marked down although its socket stays open, and comes back", async () => {
    await runBehindProxy("frozen", "pass");
    cluster.program("frozen").signal("SIGSTOP");
    await until("it is down", async () => (await cluster.node("frozen")).Status === "down");
    cluster.program("frozen").signal("SIGCONT");
    await until("it is ready", async () => (await cluster.node("frozen")).Status === "ready");
  });
});

test("when every socket closes at once, nodes return by socket, and no work restarts", async () => {
  const proxy = await startProxy("pass");
  for (const flags of [[], ["--idle"]]) {
    const nodes = Array.from({ length: 10 }, (_, index) => ({ name: `hollow${flags}-${index}`, pool: "hollow" }));
    const args = ["fleet", "--server", proxy.url, "--file", cluster.file("nodes.json", JSON.stringify(nodes))];
    await cluster.launch([...DROVER, ...args, ...flags], { env: AUTO }).says(/have joined/);
  }
  await cluster.submit({ id: "everywhere", type: "system", job: { NodePool: "hollow" } });
  await until("the idle nodes have begun", () => proxy.count("heartbeat") >= 10);
  const running = cluster.running("idle");

  await cluster.restart("server");
  proxy.messages.length = 0;
  // Each of them pings once as it connects, and then three times in a TTL.
  await until("a TTL has passed", () => proxy.count("ping") >= 20 * 5);
  const nodes = await cluster.api("/v1/node/pool/hollow/nodes");
  expect(nodes.map(({ Status }: Json) => Status)).toEqual(Array(20).fill("ready"));
  expect(await cluster.allocations("everywhere")).toHaveLength(20);
  expect([running.length, cluster.running("idle")]).toEqual([1, running]);
});

test("a transport that does not exist is refused", async () => {
  expect(await cluster.exits(1, "agent", "--server", cluster.url, "--transport", "quic")).toMatch(/Give auto or http/);
});
