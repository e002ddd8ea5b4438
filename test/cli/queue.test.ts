import { afterAll, beforeAll, expect, test } from "vitest";
import { Caller, DENIED, ROOT_SECRET } from "../security/callers.ts";
import { Cluster } from "../support/cluster.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET });
  expect(await cluster.exits(0, "queue")).toBe("No job is waiting.\n");
  await cluster.api("/v1/namespace", { Name: "team" });
  await cluster.submit({ id: "first", type: "batch", job: { Priority: 70, Namespace: "team" } });
  await cluster.submit({ id: "second", type: "batch", count: 2 });
  await cluster.submit({ id: "later", type: "batch", job: { After: [{ Job: "second" }] } });
});
afterAll(() => cluster?.stop());

test("`drover queue` lists what waits and why, as far as its limit", async () => {
  const table = await cluster.exits(0, "queue");
  expect(table).toMatch(
    /\n1 +team +first +70 +1 .* node +no ready and eligible node in pool default\n2 +default +second/,
  );
  expect(table).toMatch(/\n- +default +later .* after +it waits for job "second" to succeed\n$/);
  expect(await cluster.exits(0, "queue", "--limit", "1")).toMatch(/first.*\nAnd 2 more/);
  const { Jobs, Total } = await cluster.json("queue", "--namespace", "default", "--limit", "0");
  expect([Total, Jobs[0]]).toMatchObject([2, { JobID: "second", Position: 2, Unplaced: 2, StartsAt: null }]);
});

test("Nomad's route is paged, and shows a token only its namespaces", async () => {
  const page = await cluster.request("/v1/queue/jobs?node_pool=default&sort=priority&per_page=1");
  expect((await page.json()).Workloads).toMatchObject([{ JobID: "first", Position: 1, Status: "queued" }]);
  const rest = await cluster.request(
    `/v1/queue/jobs?sort=priority&next_token=${page.headers.get("X-Nomad-NextToken")}`,
  );
  expect((await rest.json()).Workloads).toMatchObject([{ JobID: "second", Position: 2 }]);
  expect(rest.headers.get("X-Nomad-NextToken")).toBeNull();

  const lister = await Caller.with(cluster, "lister", 'namespace "default" { capabilities = ["list-jobs"] }');
  expect(await lister.tries("/v1/queue/jobs")).toMatch(/^200(?!.*team).*second/);
  expect(await lister.tries("/v1/queue/jobs?namespace=team")).toMatch(DENIED);
  expect(await lister.tries("/drover/v1/queue")).toMatch(DENIED);
});
