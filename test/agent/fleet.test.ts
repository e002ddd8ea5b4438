import { afterAll, beforeAll, expect, test } from "vitest";
import { readNodeList } from "../../src/agent/fleet/node-list.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ heartbeatTtl: "12s" });
});

afterAll(() => cluster?.stop());

async function startFleet(pool: string, size: number, ...flags: string[]) {
  const nodes = Array.from({ length: size }, (_, index) => ({ name: `${pool}-${index}`, pool }));
  const file = cluster.file(`${pool}.json`, `\uFEFF${JSON.stringify(nodes)}`);
  const fleet = cluster.launch([...DROVER, "fleet", "--server", cluster.url, "--file", file, ...flags]);
  await fleet.says(/have joined/);
  return fleet;
}

async function statuses(pool: string) {
  const nodes = await cluster.api(`/v1/node/pool/${pool}/nodes`);
  return nodes.map(({ Status }: Json) => Status);
}

test("a hollow node can have devices", () => {
  const [{ devices }] = readNodeList([{ name: "a", devices: [{ model: "T4", count: 2 }] }], null);
  expect(devices).toMatchObject([{ vendor: "nvidia", model: "T4", instances: [{ id: "gpu-0-0" }, { id: "gpu-0-1" }] }]);
  expect(() => readNodeList([{ name: "a", devices: [{ model: "T4" }, { model: "T4" }] }], null)).toThrow("twice");
});

test("hollow nodes see a rolling update through", async () => {
  await startFleet("busy", 20);
  for (const version of [0, 1]) {
    const group = { Update: { MaxParallel: 10 } };
    await cluster.submit({ count: 30, job: { NodePool: "busy" }, group, task: { Env: { version: `${version}` } } });
    await until(`version ${version} is deployed`, async () => {
      const { JobVersion, Status } = await cluster.api("/v1/job/app/deployment");
      return JobVersion === version && Status === "successful";
    });
  }
  const running = (await cluster.allocations()).filter(({ ClientStatus }) => ClientStatus === "running");
  expect(running.map(({ JobVersion }) => JobVersion)).toEqual(Array(30).fill(1));
});

test("hollow nodes end batch work when it has run its time, or its time is up", async () => {
  await startFleet("timed", 1, "--finish-after", "1s");
  for (const [id, MaxRunDuration] of Object.entries({ succeeded: 3600e9, "timed-out": 0.5e9 })) {
    await cluster.submit({ id, type: "batch", job: { NodePool: "timed" }, group: { MaxRunDuration } });
    const { Kind } = await until(`${id} has ended`, async () => (await cluster.api(`/v1/job/${id}`)).Outcome);
    expect(Kind).toBe(id);
  }
});

test("idle nodes stay ready for as long as their fleet runs, and come back as the same nodes", async () => {
  await startFleet("idle", 3, "--idle");
  await (await startFleet("ended", 2, "--idle")).kill();
  await until("the ended fleet is down", async () => (await statuses("ended")).join() === "down,down");
  expect(await statuses("idle")).toEqual(["ready", "ready", "ready"]);
  await startFleet("ended", 2, "--idle");
  expect(await statuses("ended")).toEqual(["ready", "ready"]);
});

test.each([
  ['[{"name": "a", "cpu": "fast"}]', /\[0\]\.cpu/],
  ['[{"name": "a"}, {"name": "a"}]', /two nodes are named "a"/],
])("the list %s is refused", async (list, complaint) => {
  const { code, stderr } = await cluster.drover(
    "fleet",
    "--server",
    cluster.url,
    "--file",
    cluster.file("bad.json", list),
  );
  expect([code, stderr]).toEqual([1, expect.stringMatching(complaint)]);
});
