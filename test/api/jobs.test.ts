import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { refusal, ScriptedNode } from "./scripted-node.ts";

let cluster: Cluster;
let node: ScriptedNode;

beforeAll(async () => {
  cluster = await Cluster.start({ heartbeatTtl: "10m" });
  node = await ScriptedNode.join(cluster, "a");
});
afterAll(() => cluster.stop());

const ids = async (path: string) => (await cluster.api(path)).map((item) => item.ID);
const filtered = (filter: string) => `filter=${encodeURIComponent(filter)}`;

function deployed(id: string) {
  return until(`${id} is deployed`, async () => {
    await node.obey();
    const deployment = await cluster.api(`/v1/job/${id}/deployment`);
    return deployment.Status === "successful" && deployment;
  });
}

async function pagesOf(path: string) {
  const pages = [];
  for (let token: string | null = ""; token !== null; ) {
    const reply = await cluster.request(`${path}&next_token=${encodeURIComponent(token)}`);
    pages.push((await reply.json()).map((item) => item.ID));
    token = reply.headers.get("X-Nomad-NextToken");
  }
  return pages;
}

test("a job leads to its evaluation, deployment and whole allocation", async () => {
  const group = { Networks: [{ DynamicPorts: [{ Label: "http" }] }] };
  const { EvalID, JobModifyIndex } = await cluster.submit({ id: "web", group });
  const deployment = await deployed("web");
  const evaluation = await cluster.api(`/v1/evaluation/${EvalID}`);
  expect(evaluation).toMatchObject({ Status: "complete", DeploymentID: deployment.ID, FailedTGAllocs: null });
  const [id] = await ids(`/v1/evaluation/${EvalID}/allocations`);
  expect(await ids(`/v1/deployment/allocations/${deployment.ID}`)).toEqual([id]);
  expect(await ids(`/v1/allocations?prefix=${id.replaceAll("-", "").slice(0, 14)}`)).toEqual([id]);

  const alloc = await cluster.api(`/v1/allocation/${id}`);
  expect(alloc).toMatchObject({
    Name: "web.main[0]",
    ClientStatus: "running",
    Outdated: false,
    Job: { ID: "web", Version: 0, Stable: true, Status: "running", JobModifyIndex },
    Resources: { CPU: 50, MemoryMB: 32, DiskMB: 300 },
    Metrics: { NodesEvaluated: 1 },
    DeploymentStatus: { Healthy: true },
    TaskStates: { main: { State: "running", Events: [{ Type: "Started" }] } },
  });
  expect(alloc.Resources.Networks[0].DynamicPorts[0].Value).toBe(alloc.AllocatedResources.Shared.Ports[0].Value);
  expect(await cluster.api(`/v1/node/${node.id}/allocations?${filtered("JobID == web")}`)).toEqual([alloc]);
  expect(await cluster.api("/v1/job/web/summary")).toMatchObject({ Summary: { main: { Running: 1 } } });
});

test("a job that is read and sent back is unchanged", async () => {
  for (const type of ["service", "batch", "system"] as const) {
    await cluster.submit({ id: `echo-${type}`, type });
    const Job = await cluster.api(`/v1/job/echo-${type}`);
    expect(await cluster.api(`/v1/job/echo-${type}/plan`, { Job, Diff: true })).toMatchObject({
      Diff: { Type: "None" },
      Warnings: "",
    });
  }
});

test("a plan has the diff, the counts, each verdict and the failures, and stores nothing", async () => {
  await cluster.submit({ id: "planned" });
  await deployed("planned");
  const plan = (sketch) =>
    cluster.api("/v1/job/planned/plan", { Job: cluster.job({ id: "planned", ...sketch }), Diff: true });
  const grown = await plan({ count: 3, script: "sleep 1" });
  expect(grown.Diff.TaskGroups[0].Updates).toEqual({ create: 2, "create/destroy update": 1 });
  expect(grown.Annotations.DesiredTGUpdates.main).toMatchObject({ Place: 2, DestructiveUpdate: 1 });
  expect(grown.Verdicts.map((each) => each.Verdict).sort()).toEqual(["place", "place", "replace"]);
  expect((await plan({ memory: 900_000 })).FailedTGAllocs.main.DimensionExhausted).toEqual({ memory: 1 });
  expect(await cluster.api("/v1/job/planned")).toMatchObject({ Version: 0 });
});

test("versions keep their source, can be compared, marked stable and reverted to", async () => {
  const register = (script: string, rest = {}) =>
    cluster.request("/v1/jobs", { Job: cluster.job({ id: "old", script }), Submission: { Source: script }, ...rest });
  await register("first");
  await register("second");
  expect(await refusal(register("third", { EnforceIndex: true }))).toContain("Enforcing job modify index 0");
  await cluster.api("/v1/job/old/stable", { JobVersion: 0, Stable: true });
  expect(await refusal(cluster.request("/v1/job/old/revert", { JobVersion: 1 }))).toMatch(/^400 .*current version/);
  expect(await refusal(cluster.request("/v1/job/old/revert", { JobVersion: 7 }))).toMatch(/^404 version 7/);
  await cluster.api("/v1/job/old/revert", { JobVersion: 0 });

  const { Versions, Diffs } = await cluster.api("/v1/job/old/versions?diffs=true");
  expect(Versions.map(({ Version, Stable }) => `${Version} ${Stable}`)).toEqual(["2 false", "1 false", "0 true"]);
  expect(Diffs.map((diff) => diff.Type)).toEqual(["Edited", "Edited"]);
  expect(await cluster.api("/v1/job/old/submission?version=2")).toMatchObject({ Source: "first" });
});

test("a job that follows a purged one of its name has none of its history", async () => {
  await cluster.submit({ id: "reborn" });
  await cluster.submit({ id: "reborn", count: 2 });
  await cluster.api("/v1/job/reborn?purge=true&global=true&eval_priority=0", undefined, "DELETE");
  expect(await refusal(cluster.request("/v1/job/reborn"))).toBe("404 job not found");
  await cluster.submit({ id: "reborn" });
  expect((await cluster.api("/v1/job/reborn/versions")).Versions).toHaveLength(1);
  expect(await ids("/v1/job/reborn/allocations")).toHaveLength(1);
  expect((await ids("/v1/job/reborn/allocations?all=true")).length).toBeGreaterThan(1);
});

test("scaling changes the count and records an event", async () => {
  await cluster.submit({ id: "scaled" });
  await cluster.api("/v1/job/scaled/scale", { Count: 3, Target: { Group: "main" }, Message: "busy" });
  await deployed("scaled");
  expect((await cluster.api("/v1/job/scaled/scale")).TaskGroups.main).toMatchObject({
    Desired: 3,
    Running: 3,
    Healthy: 3,
    Events: [{ Count: 3, PreviousCount: 1, Message: "busy" }],
  });
});

test("versions made by scaling and stopping keep the job's file, and an edit without one does not", async () => {
  await cluster.submit({ id: "filed" });
  const Job = { ...(await cluster.api("/v1/job/filed")), Priority: 60 };
  await cluster.api("/v1/jobs", { Job, Submission: { Source: "the file", Format: "hcl2" } });
  await cluster.api("/v1/job/filed/scale", { Count: 2, Target: { Group: "main" } });
  await cluster.api("/v1/job/filed", undefined, "DELETE");
  expect(await cluster.api("/v1/job/filed/submission?version=3")).toMatchObject({ Source: "the file", Version: 3 });
  await cluster.api("/v1/jobs", { Job: { ...Job, Priority: 70 } });
  for (const version of [0, 4]) {
    expect((await cluster.request(`/v1/job/filed/submission?version=${version}`)).status).toBe(404);
  }
});

test("after many scalings and a collection, the last six submissions are listed, keep their files and can be reverted to", async () => {
  await cluster.submit({ id: "elastic", count: 0 });
  const Job = await cluster.api("/v1/job/elastic");
  for (let turn = 1; turn <= 7; turn++) {
    const Submission = { Source: `file ${turn}`, Format: "hcl2" };
    await cluster.api("/v1/jobs", { Job: { ...Job, Meta: { turn: String(turn) } }, Submission });
  }
  for (let turn = 1; turn <= 24; turn++) {
    await cluster.api("/v1/job/elastic/scale", { Count: turn % 2, Target: { Group: "main" } });
  }
  const listed = async () => (await cluster.api("/v1/job/elastic/versions")).Versions.map(({ Version }) => Version);
  expect((await listed()).slice(19)).toEqual([12, 7, 6, 5, 4, 3, 2]);
  expect(await cluster.api("/v1/job/elastic/submission")).toMatchObject({ Version: 31, Source: "file 7" });

  await cluster.api("/v1/system/gc", {});
  expect(await listed()).toEqual(expect.arrayContaining([31, 7, 6, 5, 4, 3, 2]));
  await cluster.api("/v1/job/elastic/revert", { JobVersion: 2 });
  expect(await cluster.api("/v1/job/elastic/submission")).toMatchObject({ Version: 32, Source: "file 2" });
});

test("a group's scaling block is a policy, which keeps its id and is disabled while the job is stopped", async () => {
  await cluster.submit({ id: "elastic", group: { Scaling: { Min: 1, Max: 4, Policy: { cooldown: "1m" } } } });
  const policies = await cluster.api("/v1/scaling/policies");
  expect(policies).toMatchObject([{ Enabled: true, Target: { Namespace: "default", Job: "elastic", Group: "main" } }]);
  const [{ ID }] = policies;
  expect(await ids(`/v1/scaling/policies?job=elastic&type=horizontal&prefix=${ID.slice(0, 11)}`)).toEqual([ID]);
  expect(await ids("/v1/scaling/policies?job=scaled")).toEqual([]);
  await cluster.api("/v1/job/elastic", undefined, "DELETE");
  const policy = await cluster.api(`/v1/scaling/policy/${ID}`);
  expect(policy).toMatchObject({ Enabled: false, Min: 1, Max: 4, Policy: { cooldown: "1m" } });
  expect(await refusal(cluster.request("/v1/scaling/policy/none"))).toMatch(/^404/);
});

test("an evaluation counts what it did to each group, once", async () => {
  const counted = async (spec) => {
    const { EvalID } = await cluster.submit({ id: "counted", ...spec });
    const { PlanAnnotations } = await cluster.api(`/v1/evaluation/${EvalID}`);
    await deployed("counted");
    return PlanAnnotations.DesiredTGUpdates.main;
  };
  expect(await counted({ count: 3 })).toMatchObject({ Place: 3, Ignore: 0 });
  expect(await counted({ count: 3 })).toMatchObject({ Place: 0, Ignore: 3 });
  expect(await counted({ count: 2, script: "new" })).toMatchObject({ Stop: 1, DestructiveUpdate: 1, Ignore: 1 });
});

test("memory_max draws a warning unless the job's pool may oversubscribe", async () => {
  const task = { Resources: { MemoryMB: 32, MemoryMaxMB: 64 } };
  const { Warnings } = await cluster.submit({ id: "roomy", task });
  expect(Warnings).toContain('memory_max has no effect on "main.main"');
  await cluster.api("/v1/node/pools", { Name: "big", SchedulerConfiguration: { MemoryOversubscriptionEnabled: true } });
  expect((await cluster.submit({ id: "roomy", task, job: { NodePool: "big" } })).Warnings).toBe("");
});

test("a deployment is paused, judged by hand, promoted and failed", async () => {
  const version = (script: string, Update = {}) => cluster.submit({ id: "rolled", script, group: { Update } });
  const latest = () => cluster.api("/v1/job/rolled/deployment");
  await version("one");
  await deployed("rolled");
  await version("two", { Canary: 1, HealthCheck: "manual" });
  const { ID, TaskGroups } = await latest();
  await cluster.api(`/v1/deployment/pause/${ID}`, { Pause: true });
  expect(await latest()).toMatchObject({ Status: "paused" });
  await cluster.api(`/v1/deployment/pause/${ID}`, { Pause: false });
  await node.obey();
  await cluster.api(`/v1/deployment/allocation-health/${ID}`, { HealthyAllocationIDs: TaskGroups.main.PlacedCanaries });
  await cluster.api(`/v1/deployment/promote/${ID}`, { All: true });
  expect((await deployed("rolled")).TaskGroups.main.Promoted).toBe(true);

  await version("three", { AutoRevert: true });
  expect(await cluster.api(`/v1/deployment/fail/${(await latest()).ID}`, {})).toMatchObject({ RevertedJobVersion: 1 });
});

test("children of a parameterized job are reached with a slash or its escape", async () => {
  await cluster.submit({ id: "task", type: "batch", job: { ParameterizedJob: { MetaRequired: ["who"] } } });
  const dispatch = () =>
    cluster.api("/v1/job/task/dispatch?idempotency_token=t", { Payload: "aGk=", Meta: { who: "x" } });
  const { DispatchedJobID: child } = await dispatch();
  expect(await dispatch()).toMatchObject({ DispatchedJobID: child });
  for (const written of [child, encodeURIComponent(child)]) {
    const Job = await cluster.api(`/v1/job/${written}`);
    expect(Job).toMatchObject({ ParentID: "task", Payload: "aGk=" });
    expect(await ids(`/v1/job/${written}/allocations`)).toHaveLength(1);
    expect(await refusal(cluster.request("/v1/jobs", { Job }))).toMatch(/^400 .*Dispatched/);
  }
  expect(await ids(`/v1/jobs?${filtered('ParentID == "" and ParameterizedJob is not nil')}`)).toEqual(["task"]);
});

test("a periodic job is forced", async () => {
  const { EvalID } = await cluster.submit({ id: "cron", type: "batch", job: { Periodic: { Spec: "0 0 1 1 *" } } });
  expect(EvalID).toBe("");
  await cluster.api("/v1/job/cron/periodic/force", undefined, "PUT");
  expect(await ids("/v1/jobs?prefix=cron/periodic-")).toHaveLength(1);
  expect(await ids(`/v1/jobs?${filtered("Periodic.Enabled == true")}`)).toEqual(["cron"]);
});

test("a job file is parsed and validated without being stored", async () => {
  const JobHCL = 'variable "n" {}\njob "parsed" {\n  priority = var.n\n}';
  const Job = await cluster.api("/v1/jobs/parse", { JobHCL, Variables: "n = 7" });
  expect(Job).toMatchObject({ ID: "parsed", Priority: 7 });
  expect((await cluster.api("/v1/validate/job", { Job })).ValidationErrors.join()).toContain("TaskGroups");
  const reading = cluster.request("/v1/jobs/parse", { JobHCL: 'job "a" {\n  name = file("a.txt")\n}' });
  expect(await refusal(reading)).toMatch(/^400 .*file/s);
});

test("a placement failure says how much of the exhausted resource is wanted", async () => {
  const sketch = { id: "greedy", count: 3, memory: 900_000 };
  const failed = { main: { ResourcesExhausted: { main: { CPU: 0, MemoryMB: 2_700_000 } } } };
  expect((await cluster.api("/v1/job/greedy/plan", { Job: cluster.job(sketch) })).FailedTGAllocs).toMatchObject(failed);
  const { EvalID } = await cluster.submit(sketch);
  expect((await cluster.api(`/v1/evaluation/${EvalID}`)).FailedTGAllocs).toMatchObject(failed);
  expect(await cluster.api("/v1/job/greedy/evaluations")).toMatchObject([
    { Status: "complete", FailedTGAllocs: failed },
    { Status: "blocked", FailedTGAllocs: failed },
  ]);
});

test("jobs are listed newest first with their allocations, deployments and launches", async () => {
  await cluster.submit({ id: "shown-web", count: 2 });
  const deployment = await deployed("shown-web");
  await cluster.submit({ id: "shown-call", type: "batch", job: { ParameterizedJob: { Payload: "optional" } } });
  const { DispatchedJobID } = await cluster.api("/v1/job/shown-call/dispatch", {});

  const running = { Group: "main", ClientStatus: "running", NodeID: node.id, DeploymentStatus: { Healthy: true } };
  const LatestDeployment = { ID: deployment.ID, Status: "successful", IsActive: false, RequiresPromotion: false };
  const web = { ID: "shown-web", GroupCountSum: 2, Allocs: [running, running], ChildStatuses: null, LatestDeployment };
  const call = { ID: "shown-call", Allocs: null, ChildStatuses: ["running"], LatestDeployment: null };
  const path = "/v1/jobs/statuses?prefix=shown-";
  expect(await cluster.api(path)).toMatchObject([call, web]);
  expect(await pagesOf(`${path}&include_children=true&per_page=2`)).toEqual([[DispatchedJobID, call.ID], [web.ID]]);
  expect(await ids(`${path}&${filtered("Type == service")}`)).toEqual([web.ID]);
  expect(await cluster.api("/v1/jobs/statuses", { Jobs: [{ ID: web.ID }, { ID: "none" }] }, "POST")).toMatchObject([
    web,
  ]);
  expect(await cluster.api(`${path}&pretty`)).toEqual(await cluster.api(path));

  await cluster.api(`/v1/job/${encodeURIComponent(DispatchedJobID)}?purge=true`, undefined, "DELETE");
  await cluster.submit({ id: "shown-call/stranger", count: 0 });
  expect((await cluster.api(path)).find(({ ID }) => ID === call.ID).ChildStatuses).toEqual([]);
});

describe("lists", () => {
  const names = ["é-1", "é-2", "é-3", "é-4", "é-5"];

  beforeAll(async () => {
    await cluster.api("/v1/namespace", { Name: "team" });
    for (const [number, id] of names.entries()) {
      await cluster.submit({ id, count: 0, job: { Namespace: "team", Meta: { odd: `${number % 2}` } } });
    }
  });

  test("keep to their namespace", async () => {
    expect(await ids("/v1/jobs?prefix=é")).toEqual([]);
    expect(await ids("/v1/jobs?namespace=team")).toEqual(names);
    expect(await ids("/v1/jobs?namespace=*&prefix=é")).toEqual(names);
    expect(await cluster.api("/v1/evaluations/count?namespace=team&job=é-1")).toMatchObject({ Count: 1 });
  });

  test("page forwards, backwards and through a filter", async () => {
    const path = "/v1/jobs?namespace=team&per_page=2";
    expect(await pagesOf(path)).toEqual([["é-1", "é-2"], ["é-3", "é-4"], ["é-5"]]);
    expect(await pagesOf(`${path}&reverse=true`)).toEqual([["é-5", "é-4"], ["é-3", "é-2"], ["é-1"]]);
    expect(await pagesOf(`${path}&${filtered("Meta.odd == 0")}`)).toEqual([["é-1", "é-3"], ["é-5"]]);
  });

  test("stream what is longer than a page of the store", async () => {
    await cluster.submit({ id: "many", type: "batch", count: 2100, cpu: 1, memory: 10, job: { Namespace: "team" } });
    const all = await until("all are placed", async () => {
      const placed = await ids("/v1/allocations?namespace=team");
      return placed.length === 2100 && placed;
    });
    expect((await pagesOf("/v1/job/many/allocations?namespace=team&per_page=900")).flat()).toEqual(all);
  });

  test("join each allocation to its own version, however many there are", async () => {
    const sizes = Array.from({ length: 30 }, (_, number) => 100 + number);
    await cluster.api("/v1/namespace", { Name: "sized" });
    await Promise.all(sizes.map((memory) => cluster.submit({ id: `${memory}`, memory, job: { Namespace: "sized" } })));
    const path = `/v1/allocations?namespace=sized&resources=true&${filtered("Resources.MemoryMB != 129")}`;
    const listed = await until("all are placed", async () => {
      const allocs = await cluster.api(path);
      return allocs.length === 29 && allocs;
    });
    const memoryOf = (alloc) => `${alloc.AllocatedResources.Tasks.main.Memory.MemoryMB}`;
    expect(listed.map(memoryOf)).toEqual(listed.map((alloc) => alloc.JobID));
  });

  test("are searched by prefix and by part of a name", async () => {
    expect(await cluster.api("/v1/search?namespace=team", { Prefix: "é", Context: "all" })).toMatchObject({
      Matches: { jobs: names, allocs: null },
      Truncations: { jobs: false },
    });
    const { Matches, Truncations } = await cluster.api("/v1/search/fuzzy?namespace=team", { Text: "MAI" });
    expect(Matches.tasks).toContainEqual({ ID: "main", Scope: ["team", "é-1", "main"] });
    expect([Matches.allocs.length, Truncations.allocs]).toEqual([100, true]);
  });
});
