// More children than a head holds, on a real server.
import { afterAll, beforeAll, expect, test } from "vitest";
import { SHELF_LIMITS } from "../../src/model/region-limits.ts";
import { Cluster } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";

const CHILDREN = SHELF_LIMITS.head + 100;
let cluster: Cluster;
let ids: string[];

const pathOf = (id: string) => `/v1/job/${encodeURIComponent(id)}`;
const counts = async () => (await cluster.api("/v1/job/work/summary")).Children;

async function dispatchAll() {
  const Rows = Array.from({ length: CHILDREN }, (_, n) => ({ Meta: { n: String(n) }, IdempotencyToken: `row ${n}` }));
  const { Children } = await cluster.api("/drover/v1/job/work/dispatch", { Rows });
  return Children.map(({ DispatchedJobID }) => DispatchedJobID);
}

beforeAll(async () => {
  cluster = await Cluster.start({ heartbeatTtl: "10m" });
  await cluster.submit({ id: "work", type: "batch", job: { ParameterizedJob: { MetaOptional: ["n"] } } });
  ids = await dispatchAll();
});
afterAll(() => cluster?.stop());

test("a child in the tail reads as a pending job, and can be explained, stopped and purged", async () => {
  const [read, stopped, purged] = ids.slice(-3);
  expect(await cluster.api(pathOf(read))).toMatchObject({ Status: "pending", Meta: { n: String(CHILDREN - 3) } });
  expect(await cluster.api(`${pathOf(read)}/evaluations`)).toEqual([]);
  expect(await cluster.api(`/drover/v1/job/${encodeURIComponent(read)}/explain`)).toHaveProperty("Groups.main");
  const parents = await cluster.api(`/v1/jobs?prefix=work&filter=${encodeURIComponent('ParentID == ""')}`);
  expect(parents.map(({ ID }) => ID)).toEqual(["work"]);

  await cluster.api(pathOf(stopped), undefined, "DELETE");
  await cluster.api(`${pathOf(purged)}?purge=true`, undefined, "DELETE");
  expect(await cluster.api(pathOf(stopped))).toMatchObject({ Status: "dead", Stop: true });
  expect((await cluster.request(pathOf(purged))).status).toBe(404);
  expect(await counts()).toMatchObject({ Pending: CHILDREN - 2, Dead: 2 });
});

test("concurrent dispatches with one token make one child in the tail", async () => {
  const dispatch = () => cluster.api("/v1/job/work/dispatch?idempotency_token=same", {});
  const replies = await Promise.all(Array.from({ length: 12 }, dispatch));
  expect(new Set(replies.map(({ DispatchedJobID }) => DispatchedJobID)).size).toBe(1);
  expect(await counts()).toMatchObject({ Pending: CHILDREN - 1 });
});

test("after a restore and a restart each child runs once, keeps its token, and goes with a collection", async () => {
  await cluster.exits(0, "snapshot", "save", "backup.snap");
  await cluster.exits(0, "snapshot", "restore", "backup.snap");
  await cluster.restart("server");
  const file = cluster.file("fleet.json", JSON.stringify([{ name: "hollow", cpu: 1e6, memory: 1e6 }]));
  cluster.launch([...DROVER, "fleet", "--server", cluster.url, "--file", file, "--finish-after", "1ms"]);
  await until("all have finished", async () => (await counts()).Dead === CHILDREN + 1, 120_000);

  const allocations = await cluster.api("/v1/allocations");
  expect(allocations.filter(({ ClientStatus }) => ClientStatus === "complete")).toHaveLength(CHILDREN - 1);
  expect(new Set(allocations.map(({ JobID }) => JobID)).size).toBe(allocations.length);
  expect((await dispatchAll()).slice(0, -1)).toEqual(ids.slice(0, -1));

  await until("the purged one has run as a new child", async () => (await counts()).Dead === CHILDREN + 2);
  await cluster.api("/v1/system/gc", {});
  expect((await cluster.api("/v1/jobs")).map(({ ID }) => ID)).toEqual(["work"]);
  expect(await cluster.api("/v1/allocations")).toEqual([]);
}, 180_000);
