// Children of periodic and parameterized jobs that a restored snapshot lacks.
import { expect, onTestFinished, test } from "vitest";
import { allocationOnce } from "../agent/sketches.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

async function start() {
  const cluster = await Cluster.start({ nodes: [{ name: "a" }], heartbeatTtl: "8s" });
  onTestFinished(() => cluster.stop());
  return cluster;
}

test("a dispatched child whose id no submitted job may have is declared like any other", async () => {
  const cluster = await start();
  const id = "j".repeat(180);
  await cluster.submit({ id, type: "batch", job: { ParameterizedJob: {} } });
  await cluster.exits(0, "snapshot", "save", "backup.snap");
  const { DispatchedJobID } = await cluster.api(`/v1/job/${id}/dispatch`, { IdPrefixTemplate: "a b" });
  const { ID } = await allocationOnce(cluster, DispatchedJobID, "running");
  await cluster.exits(0, "snapshot", "restore", "backup.snap");
  await until(
    "the region has stopped it",
    async () => (await cluster.api(`/v1/allocation/${ID}`)).ClientStatus === "complete",
  );
});

test("a periodic job's child that was launched since runs on, as the dry run says", async () => {
  const cluster = await start();
  await cluster.submit({ type: "batch", job: { Periodic: { Specs: ["@yearly"] } } });
  await cluster.exits(0, "snapshot", "save", "backup.snap");
  await cluster.api("/v1/job/app/periodic/force", {});
  const { ID: child } = (await cluster.api("/v1/jobs")).find(({ ParentID }) => ParentID);
  const { ID } = await allocationOnce(cluster, child, "running");

  expect(await cluster.json("snapshot", "restore", "backup.snap")).toMatchObject({ Kept: 1, Stops: { Count: 0 } });
  await until(
    "its job runs",
    async () => (await cluster.api(`/v1/job/${encodeURIComponent(child)}`)).Status === "running",
  );
  expect(await cluster.allocations(child)).toMatchObject([{ ID, DesiredStatus: "run", ClientStatus: "running" }]);
});

test("a child and a scaled job come back whole, though what they were derived from had been replaced", async () => {
  const cluster = await start();
  const parent = { id: "work", type: "batch", count: 0, job: { ParameterizedJob: {} } } as const;
  await cluster.submit(parent);
  const { DispatchedJobID } = await cluster.api("/v1/job/work/dispatch", { Payload: btoa("hello") });
  await cluster.submit({ ...parent, task: { Env: { version: "2" } } });
  await cluster.submit({ count: 0 });
  await cluster.api("/v1/job/app/scale", { Count: 2, Target: { Group: "main" } });
  await until("both run", () => cluster.running("app").length === 2);
  const path = `/v1/job/${encodeURIComponent(DispatchedJobID)}`;
  const { TaskGroups, Payload } = await cluster.api(path);
  await cluster.exits(0, "snapshot", "save", "backup.snap");
  await cluster.api("/v1/system/gc", {});

  expect(await cluster.json("snapshot", "restore", "backup.snap")).toMatchObject({ Kept: 2, Stops: { Count: 0 } });
  expect(await cluster.api(path)).toMatchObject({ TaskGroups, Payload });
  expect((await cluster.api("/v1/job/app")).TaskGroups).toMatchObject([{ Count: 2 }]);
});
