import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start({
    nodes: [
      { name: "a", memory: 1000 },
      { name: "b", pool: "other" },
    ],
  });
});
afterAll(() => cluster.stop());

test("a job is planned, run, moved, scaled, reverted, stopped and started", async () => {
  const first = cluster.jobFile({ id: "web", count: 2 });
  expect(await cluster.exits(0, "job", "validate", first)).toContain("is valid");
  expect(await cluster.exits(1, "job", "plan", first)).toMatch(/Plan: 2 to place[\s\S]*--check-index 0/);
  expect(await cluster.exits(0, "job", "run", "-check-index", "0", first)).toMatch(
    /web\.main\[1\] on a: healthy[\s\S]*is deployed/,
  );
  expect(await cluster.exits(1, "job", "run", "-check-index", "0", first)).toContain("already exists");
  expect(await cluster.exits(0, "job", "plan", first)).toContain("is unchanged");
  expect(await cluster.exits(0, "job", "status")).toMatch(/web +service +default +running +2/);

  const moved = cluster.jobFile({ id: "web", count: 2, job: { NodePool: "other" } });
  const plan = await cluster.exits(1, "job", "plan", moved);
  expect(plan).toContain('NodePool: "default" => "other"');
  expect(plan.match(/^move .* a -> b .*pool/gm)).toHaveLength(2);
  expect(await cluster.json("job", "run", moved)).toMatchObject({
    Outcome: "successful",
    Deployment: { JobVersion: 1 },
  });
  await cluster.runsOn(["b", "b"], "web");

  await cluster.exits(0, "job", "scale", "we", "1");
  await cluster.runsOn(["b"], "web");
  expect(await cluster.exits(0, "job", "history", "-p", "web")).toContain('Count: "2" => "1"');
  await cluster.exits(0, "job", "revert", "web", "0");
  await cluster.runsOn(["a", "a"], "web");
  expect(await cluster.exits(0, "job", "revert", "web", "0")).toContain("is already what version 0 was");
  expect((await cluster.json("job", "inspect", "--version", "1", "web")).NodePool).toBe("other");

  expect(await cluster.exits(1, "job", "stop", "we")).toContain("Add --yes");
  await cluster.exits(0, "job", "stop", "web");
  await cluster.runsOn([], "web");
  await cluster.exits(0, "job", "start", "web");
  await cluster.runsOn(["a", "a"], "web");
  await cluster.exits(0, "job", "stop", "-purge", "web");
  expect(await cluster.exits(1, "job", "status", "web")).toContain('No job matches "web"');
});

test("a job with no place exits 2 with the reasons, which status, eval and explain repeat", async () => {
  expect(await cluster.exits(2, "job", "run", cluster.jobFile({ id: "big", memory: 5000 }))).toMatch(
    /memory: exhausted on 1 node[\s\S]*job explain big/,
  );
  expect(await cluster.exits(0, "job", "status", "big")).toMatch(/Waiting for a place[\s\S]*memory/);
  expect(await cluster.exits(0, "job", "explain", "big")).toMatch(/needs 5000 MB[\s\S]*pool/);
  expect(await cluster.exits(2, "deployment", "status", "--monitor", "big")).toContain("memory");
  const [{ ID }] = await cluster.json("eval", "list", "--job", "big", "--status", "blocked");
  expect(await cluster.exits(0, "eval", "status", ID.slice(0, 7))).toMatch(/Status +blocked/);
});

test("a failed deployment exits 1, and says what the task did", async () => {
  const group = { RestartPolicy: { Attempts: 0, Mode: "fail" }, Update: { ProgressDeadline: 0 } };
  const output = await cluster.exits(1, "job", "run", cluster.jobFile({ id: "broken", script: "exit 7", group }));
  expect(output).toMatch(/task main: .*7[\s\S]*Deployment failed/);
  await cluster.exits(0, "job", "stop", "broken");
});

test("canaries wait for promotion, and a deployment can be paused and failed", async () => {
  const group = { Update: { Canary: 1, MinHealthyTime: 200_000_000 } };
  const version = (n: number) => cluster.jobFile({ id: "shop", group, task: { Env: { V: `${n}` } } });
  await cluster.exits(0, "job", "run", version(0));
  expect(await cluster.exits(0, "job", "run", version(1))).toContain("drover job promote shop");
  await cluster.runsOn(["a", "a"], "shop");
  await cluster.exits(0, "deployment", "pause", "shop");
  expect((await cluster.json("deployment", "status", "shop")).Status).toBe("paused");
  await cluster.exits(0, "deployment", "resume", "-detach", "shop");
  expect(await cluster.exits(0, "job", "promote", "shop")).toContain("Version 1");
  await cluster.runsOn(["a"], "shop");

  const { Deployment } = await cluster.json("job", "run", version(2));
  await cluster.exits(0, "deployment", "fail", Deployment.ID.slice(0, 8));
  expect(await cluster.exits(0, "deployment", "list")).toMatch(/shop +2 +failed/);
});

test("a parameterized job gets its payload and metadata", async () => {
  const job = { ParameterizedJob: { Payload: "required", MetaRequired: ["who"] } };
  const script = 'echo "$NOMAD_META_who $(cat "$NOMAD_TASK_DIR/in")"';
  const task = { DispatchPayload: { File: "in" } };
  await cluster.exits(0, "job", "run", cluster.jobFile({ id: "greet", type: "batch", script, job, task }));
  const dispatch = cluster.launch([...DROVER, "job", "dispatch", "--json", "-meta", "who=ann", "greet", "-"], {
    input: "hi",
  });
  const { DispatchedJobID } = JSON.parse((await dispatch.ended).stdout);
  expect(await cluster.exits(0, "job", "status", "greet")).toContain(DispatchedJobID);
  await until(
    "it has run",
    async () => (await cluster.drover("alloc", "logs", "--job", DispatchedJobID)).stdout === "ann hi\n",
  );
});

test("a job's tasks are restarted in place, or replaced", async () => {
  await cluster.exits(0, "job", "run", cluster.jobFile({ id: "pair", count: 2 }));
  const allocIds = () => new Set(cluster.started("pair").map(({ allocId }) => allocId));
  await cluster.exits(0, "job", "restart", "pair");
  await until("both have started again", () => cluster.started("pair").length === 4);
  expect(allocIds().size).toBe(2);
  await cluster.exits(0, "job", "restart", "-reschedule", "-batch-size=100%", "pair");
  await until("both are replaced", () => allocIds().size === 4);
  expect(await cluster.exits(1, "job", "restart", "--task", "nope", "pair")).toContain("It has: main");
});

test("a followed deployment survives a restart of the server", async () => {
  const group = { Update: { HealthCheck: "manual" } };
  const running = cluster.launch([...DROVER, "job", "run", cluster.jobFile({ id: "slow", group })]);
  await running.says(/0 of 1 healthy/);
  await cluster.kill("server");
  await running.says(/Waiting for the server/);
  await cluster.startServer();
  const [{ allocId }] = await cluster.runsOn(["a"], "slow");
  const { ID } = await cluster.api("/v1/job/slow/deployment");
  await cluster.api(`/v1/deployment/allocation-health/${ID}`, { HealthyAllocationIDs: [allocId] });
  expect((await running.ended).code).toBe(0);
});

test("a system job is an error only if none of its groups matches a node, or a matching node has no room", async () => {
  const job = cluster.job({ id: "edges", type: "system" });
  const [main] = job.TaskGroups;
  const nowhere = { ...main, Name: "gpu", Constraints: [{ LTarget: "${meta.gpu}", Operand: "is_set" }] };
  const huge = { ...main, Name: "huge", Tasks: [{ ...main.Tasks[0], Resources: { MemoryMB: 5000 } }] };
  const run = (code: number, ...TaskGroups: object[]) =>
    cluster.exits(code, "job", "run", cluster.file("edges.json", JSON.stringify({ ...job, TaskGroups })));
  const warnedAndDeployed = /Group "gpu": no place[\s\S]*meta\.gpu[\s\S]*is deployed/;
  expect(await run(0, main, nowhere)).toMatch(warnedAndDeployed);
  expect(await run(0, main, nowhere)).toMatch(warnedAndDeployed);
  expect(await run(2, nowhere)).toContain("meta.gpu");
  expect(await run(2, main, huge)).toContain("memory: exhausted");
});
