import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";

const ONCE = { RestartPolicy: { Attempts: 0, Mode: "fail" }, ReschedulePolicy: { Attempts: 0, Unlimited: false } };

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }], heartbeatTtl: "10m" });
});
afterAll(() => cluster.stop());

const batch = (id, script, { group = {}, ...more } = {}) => ({
  id,
  type: "batch",
  script,
  group: { ...ONCE, ...group },
  ...more,
});
const waitFor = (name) => `until [ -e ${cluster.dir}/${name} ]; do sleep 0.1; done`;
const runAndWait = (code, sketch) => cluster.exits(code, "job", "run", "--wait", cluster.jobFile(sketch));

/** A command that waits, once its job is running. */
async function waiting(sketch) {
  const program = cluster.launch([...DROVER, "job", "run", "--wait", cluster.jobFile(sketch)]);
  await until("it has seen the job run", () => program.output.includes("on a: running"));
  return program;
}

describe.concurrent("--wait", () => {
  test("exits 1 with the exit code of a failure, runs nothing for the same file, and 0 after a retry", async () => {
    const sketch = batch("report", `[ -e ${cluster.dir}/mended ] || exit 7`);
    expect(await runAndWait(1, sketch)).toMatch(/"report": failed \(exit code 7\)[\s\S]*job retry report/);
    expect(await runAndWait(1, sketch)).toMatch(/is unchanged and had finished[\s\S]*failed/);
    expect(await cluster.exits(0, "job", "status", "--outcome", "failed")).toMatch(/report .* dead +failed +7/);

    cluster.file("mended", "");
    expect(await cluster.exits(0, "job", "retry", "--wait", "report")).toContain("succeeded (exit code 0)");
    expect(await cluster.exits(1, "job", "retry", "report")).toContain("add --whole");
    expect(await cluster.allocations("report")).toHaveLength(2);
  });

  test("exits 1 when time runs out, although the allocation is complete", async () => {
    const file = cluster.jobFile(batch("slow", "exec sleep 600", { group: { MaxRunDuration: 1e9 } }));
    const { code, stdout } = await cluster.drover("job", "run", "--wait", "--json", file);
    expect([code, JSON.parse(stdout).Outcome.Kind]).toEqual([1, "timed-out"]);
    expect(await cluster.allocations("slow")).toMatchObject([
      { ClientStatus: "complete", ClientDescription: "allocation exceeded max_run_duration" },
    ]);
  });

  test("refuses what has no end, and submits nothing", async () => {
    expect(await runAndWait(1, { id: "web" })).toContain("is a service job");
    expect(await runAndWait(1, batch("web", "true", { job: { ParameterizedJob: {} } }))).toContain("job dispatch");
    expect((await cluster.request("/v1/job/web")).status).toBe(404);
  });

  test.each([
    ["stopped", (id) => cluster.api(`/v1/job/${id}`, undefined, "DELETE"), /"stopped": stopped/],
    ["purged", (id) => cluster.api(`/v1/job/${id}?purge=true`, undefined, "DELETE"), /is gone/],
    ["replaced", (id) => cluster.submit(batch(id, "true")), /replaced by version 1/],
  ])("exits 1 if the job is %s meanwhile", async (id, change, message) => {
    const program = await waiting(batch(id, "exec sleep 600"));
    await change(id);
    expect(await program.ended).toMatchObject({ code: 1, output: expect.stringMatching(message) });
  });
});

test("--wait outlasts an update in place and a restart of the server", async () => {
  const program = await waiting(batch("patient", waitFor("go")));
  await cluster.submit(batch("patient", waitFor("go"), { group: { MaxRunDuration: 3600e9 } }));
  await cluster.kill("server");
  await until("it has missed the server", () => program.output.includes("Waiting for the server"));
  cluster.file("go", "");
  await cluster.startServer();
  expect(await program.ended).toMatchObject({ code: 0, output: expect.stringContaining("succeeded") });
});

test("an agent that starts while the server is away ends what has run out of time", async () => {
  await cluster.submit(batch("unwatched", "exec sleep 600"));
  const { allocId } = await until("it has started", () => cluster.started("unwatched")[0]);
  await cluster.submit(batch("unwatched", "exec sleep 600", { group: { MaxRunDuration: 4e9 } }));
  const orders = join(cluster.dir, "a", "state", allocId, "orders.json");
  await until("its agent knows the limit", () => readFileSync(orders, "utf8").includes("MaxRunDuration"));
  await Promise.all([cluster.kill("server"), cluster.kill("a")]);
  await cluster.launchAgent({ name: "a" });
  await until("its process has ended", () => cluster.running("unwatched").length === 0);
  await cluster.startServer();
  await until("it has timed out", async () => (await cluster.api("/v1/job/unwatched")).Outcome?.Kind === "timed-out");
  expect(cluster.started("unwatched")).toHaveLength(1);
});

test("a parent's failed children are listed and retried, and the rest are stopped with it", async () => {
  const job = { ParameterizedJob: { MetaRequired: ["code"], MaxRunning: 2 } };
  const parent = (script) => cluster.submit(batch("rows", script, { job }));
  await parent("exit $NOMAD_META_code");
  expect(await cluster.exits(0, "job", "dispatch", "--wait", "--meta", "code=0", "rows")).toContain("succeeded");
  const rows = cluster.file("rows.csv", "code\n0\n3\n4\n");
  expect(await cluster.exits(1, "job", "dispatch", "--wait", "--each", rows, "rows")).toMatch(/3 children.*2 failed/);

  const status = await cluster.exits(0, "job", "status", "--outcome", "failed,timed-out", "rows");
  expect(status).toMatch(/Children +2 succeeded, 2 failed/);
  expect(status.match(/rows\/dispatch.* failed +[34]/g)).toHaveLength(2);
  expect((await cluster.request("/v1/jobs?outcome=lost")).status).toBe(400);

  await parent('[ "$NOMAD_META_code" -gt 2 ]');
  expect(await cluster.exits(0, "job", "retry", "--wait", "rows")).toContain('2 children of "rows" ended: 2 succeeded');
  expect(await cluster.exits(0, "job", "retry", "rows")).toContain("none is retried");

  await parent("exec sleep 600");
  await cluster.api("/drover/v1/job/rows/dispatch", { Rows: Array(5).fill({ Meta: { code: "0" } }) });
  expect(await cluster.exits(0, "job", "stop", "rows")).toMatch(/leaves 5 children[\s\S]*stop --children rows/);
  await cluster.exits(0, "job", "stop", "--children", "rows");
  expect((await cluster.api("/v1/job/rows/summary")).ChildOutcomes).toMatchObject({
    Succeeded: 4,
    Failed: 0,
    Stopped: 5,
  });
});

test("more children than one request takes are each retried once, by two commands at the same time", async () => {
  const job = { ParameterizedJob: {}, Datacenters: ["nowhere"] };
  await cluster.submit(batch("many", "true", { job }));
  await cluster.api("/drover/v1/job/many/dispatch", { Rows: Array(700).fill({}) });
  await cluster.exits(0, "job", "stop", "--children", "many");
  await cluster.exits(0, "job", "start", "many");
  const replies = await Promise.all([1, 2].map(() => cluster.json("job", "retry", "--outcome", "stopped", "many")));
  const ids = replies.flatMap(({ Retried }) => Retried.map(({ JobID }) => JobID));
  expect([ids.length, new Set(ids).size]).toEqual([700, 700]);
  expect(await cluster.exits(0, "job", "status", "many")).toMatch(/Children +700 waiting[\s\S]*the last 100/);

  const rows = cluster.file("many.jsonl", '{"payload": "row"}\n'.repeat(60));
  const waiter = cluster.launch([...DROVER, "job", "dispatch", "--wait", "--each", rows, "many"]);
  await waiter.says(/Children: 760 waiting/);
  await cluster.exits(0, "job", "stop", "--children", "many");
  expect(await waiter.ended).toMatchObject({ code: 1, output: expect.stringContaining("ended: 60 stopped") });

  await cluster.exits(0, "job", "stop", "--children", "--purge", "many");
  expect(await cluster.api("/v1/jobs?prefix=many&outcome=stopped")).toHaveLength(760);
  expect((await cluster.request("/v1/job/many")).status).toBe(404);
});

test("a long list leaves children out, and those that a purge left can still be stopped together", async () => {
  const parent = batch("crowd", "true", { job: { ParameterizedJob: {}, Datacenters: ["nowhere"] } });
  await cluster.submit(parent);
  for (const rows of [1000, 501]) await cluster.api("/drover/v1/job/crowd/dispatch", { Rows: Array(rows).fill({}) });
  const list = await cluster.exits(0, "job", "status");
  expect(list).toMatch(/^crowd [\s\S]*leaves out children/m);
  expect(list).not.toContain("/dispatch-");
  expect(await cluster.exits(0, "job", "status", "--short", "cro")).toMatch(/ID +crowd\n/);

  expect(await cluster.exits(0, "job", "stop", "--purge", "crowd")).toMatch(/leaves 1501 children[\s\S]*file again/);
  expect(await cluster.exits(1, "job", "status", "crowd")).toContain("matches over 1500 children");
  await cluster.submit(parent);
  await cluster.exits(0, "job", "stop", "--children", "--purge", "crowd");
  expect(await cluster.api("/v1/jobs?prefix=crowd&outcome=stopped")).toHaveLength(1501);
});
