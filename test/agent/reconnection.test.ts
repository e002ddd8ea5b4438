import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { AgentProxy } from "../support/agent-proxy.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { allocationOnce, MS } from "./sketches.ts";

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start();
});

afterAll(() => cluster?.stop());

test.each(["auto", "http"])("the wait to reconnect ends before stop_on_client_after is up (%s)", async (name) => {
  const proxy = await AgentProxy.start(cluster.url);
  onTestFinished(() => proxy[Symbol.dispose]());
  let hasSlowedIt = false;
  // The agent is told to take its time over reconnecting, as a very large region would tell it.
  proxy.rewrite = (said) => {
    const slowed = said.replace(/"reconnectWithinMs":\d+/, '"reconnectWithinMs":3600000');
    hasSlowedIt ||= slowed !== said;
    return slowed;
  };
  await cluster.startAgent({ name, pool: name, args: ["--server", proxy.url, "--transport", name] });
  const group = { Disconnect: { StopOnClientAfter: 20_000 * MS } };
  await cluster.submit({ id: name, job: { NodePool: name }, group });
  const running = await cluster.runsOn([name], name);
  await allocationOnce(cluster, name, "running");

  const polls = proxy.count("poll");
  expect([hasSlowedIt, proxy.messages.includes("poll")]).toEqual([true, name === "auto"]);
  proxy.cut();
  await until("it has been answered, and polls again", () => proxy.count("poll") >= polls + 2);
  expect(cluster.running(name)).toEqual(running);
});
