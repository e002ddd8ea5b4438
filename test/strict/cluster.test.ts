import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";

const NODES = ["a", "b"];
const script = "while :; do echo tick; sleep 0.2; done";

let cluster: Cluster;
beforeAll(async () => {
  const nodes = NODES.map((name) => ({ name }));
  cluster = await Cluster.start({ nodes, rootSecret: "r".repeat(40), strict: { latencyMs: 5, queryMs: 1 } });
});
afterAll(() => cluster.stop());

/** Shows that the region takes work, and that both nodes fetch it and report. */
async function runsOnEveryNode(id: string) {
  await until(`${id} is taken`, () => cluster.submit({ id, type: "sysbatch", script: "true" }));
  await until(`${id} has run`, async () => {
    const statuses = (await cluster.allocations(id)).map(({ ClientStatus }) => ClientStatus);
    return statuses.join() === "complete,complete";
  });
  expect(cluster.started(id)).toHaveLength(NODES.length);
}

test("through overload, eviction and a deploy, work goes on, and none is restarted or run twice", async () => {
  const { strict } = cluster;
  await cluster.submit({ type: "system", script });
  const processes = await cluster.runsOn(NODES);

  const logs = `/v1/client/fs/logs/${processes[0].allocId}?task=main&type=stdout&follow=true&plain=true`;
  const putPolicy = (Description: string) =>
    cluster.api("/v1/acl/policy/reader", { Description, Rules: 'namespace "default" { policy = "write" }' });
  await putPolicy("first");
  const { SecretID } = await cluster.api("/v1/acl/token", { Type: "client", Policies: ["reader"] });
  const followed = await until("the log opens", async () => {
    const reply = await fetch(cluster.url + logs, { headers: { "X-Nomad-Token": SecretID } });
    return reply.ok && reply.body.getReader();
  });
  // A change of its policy has the relay check the token again.
  await strict.takeCounts();
  await strict.fail({ d1: "reset", matching: '^select.*"policies"', times: 1 });
  await putPolicy("second");
  await until("the check has failed", async () => (await strict.counts()).injectedFaults === 1);

  await strict.fail({ d1: "overloaded", matching: "insert" });
  await strict.takeCounts();
  const held = cluster.api("/v1/var/held", { Items: { through: "overload" } });
  await until("the commit has been sent three times", async () => (await strict.counts()).injectedFaults >= 3);
  expect((await cluster.request("/v1/jobs", { Job: cluster.job({ id: "shed" }) })).status).toBe(429);
  await strict.fail();
  await held;
  await runsOnEveryNode("after-overload");
  const ticks = (await cluster.request(logs.replace("&follow=true", "")).then((reply) => reply.text())).length;
  for (let read = 0; read <= ticks; ) read += (await followed.read()).value.length;
  await followed.cancel();

  await strict.evict();
  await runsOnEveryNode("after-eviction");
  await strict.deploy();
  await runsOnEveryNode("after-deploy");

  expect(cluster.started()).toEqual(processes);
  expect(cluster.running()).toEqual(processes);
  expect((await cluster.api("/v1/nodes")).map(({ Status }: Json) => Status)).toEqual(["ready", "ready"]);
  expect((await cluster.api("/v1/var/held")).Items).toEqual({ through: "overload" });
  expect((await cluster.request("/v1/job/shed")).status).toBe(404);
});
