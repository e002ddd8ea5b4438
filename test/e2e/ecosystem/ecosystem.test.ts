// These make the calls of programs that neither Debian nor conda-forge has. Their Prometheus is without nomad_sd_configs.

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Json } from "../../support/cluster.ts";
import { until } from "../../support/until.ts";
import { jobFile, Site } from "./site.ts";

const site = new Site();
beforeAll(() => site.start());
afterAll(() => site.stop());

const statusOf = async (path: string) => (await site.request(path)).status;
const countOf = async (id: string) => (await site.call(`job/${id}`)).TaskGroups[0].Count;

describe.concurrent("nomad-pack", () => {
  const packMeta = (deployment: string) => `meta = { "pack.name" = "shop", "pack.deployment_name" = "${deployment}" }`;

  async function runPack(id: string, deployment: string, options = {}) {
    const Source = jobFile(id, { job: packMeta(deployment), update: "" });
    const parse = (Canonicalize: boolean) => site.call("jobs/parse", { JobHCL: Source, Canonicalize }, "POST");
    const written = await parse(false);
    expect([written.Region ?? null, written.Namespace ?? null]).toEqual([null, null]);
    const Job = await site.asGoSendsIt(await parse(true));
    expect(Job).toMatchObject({ ID: id, Name: id, Region: "global", Namespace: "default", Type: "service" });
    const plan = await site.call(`job/${id}/plan`, { Job, Diff: true });
    return { plan, written: await site.call("jobs", { Job, Submission: { Source, Format: "hcl2" }, ...options }) };
  }

  test("runs a pack, finds its jobs by their metadata, and destroys it", async () => {
    expect(await statusOf("job/pack-web")).toBe(404);
    const [{ plan, written }] = await Promise.all([runPack("pack-web", "blue"), runPack("pack-other", "green")]);
    expect(plan).toMatchObject({ Diff: { Type: "Added" }, Annotations: { DesiredTGUpdates: { main: { Place: 1 } } } });
    const deployment = await site.deployed(written);
    expect(await site.call("job/pack-web/deployment")).toMatchObject({ ID: deployment.ID, Status: "successful" });
    const [placed] = await site.call(`evaluation/${written.EvalID}/allocations`);
    expect(await site.call(`deployment/allocations/${deployment.ID}`)).toMatchObject([{ ID: placed.ID }]);
    expect((await site.call("job/pack-web")).Meta).toEqual({ "pack.name": "shop", "pack.deployment_name": "blue" });

    await site.deployed(await site.call("job/pack-web/scale", { Count: 2, Target: { Group: "main" } }));
    const { JobModifyIndex } = await site.call("job/pack-web");
    await runPack("pack-web", "blue", { PreserveCounts: true, EnforceIndex: true, JobModifyIndex });
    expect(await countOf("pack-web")).toBe(2);

    const filter = encodeURIComponent('Meta["pack.deployment_name"] == "blue"');
    const listed = await site.call(`jobs?namespace=*&filter=${filter}`);
    expect(listed).toMatchObject([{ ID: "pack-web", Namespace: "default", ParentID: "", Status: "running" }]);
    await site.call("job/pack-web?purge=true&global=false", undefined, "DELETE");
    expect([await statusOf("job/pack-web"), await statusOf("job/pack-other")]).toEqual([404, 200]);
  });

  test("reads what its templates ask for", async () => {
    await site.call("var/packs/shop", { Path: "packs/shop", Items: { colour: "blue" } });
    expect(await site.call("regions")).toContain("global");
    expect(await site.call("namespaces")).toContainEqual(expect.objectContaining({ Name: "default" }));
    expect(await site.call("namespace/default")).toMatchObject({ Name: "default" });
    expect(await site.call("vars?prefix=packs/")).toMatchObject([{ Path: "packs/shop" }]);
    expect(await site.call("var/packs/shop")).toMatchObject({ Items: { colour: "blue" } });
  });
});

describe.concurrent("the Terraform provider", () => {
  const Source = `variable "release" {}\n# Kept as it is written.\n${jobFile("terraformed", {
    job: 'datacenters = ["dc1"]\n constraint {\n attribute = "${attr.kernel.name}"\n value = "linux"\n }',
    update: "",
    group: 'meta { tier = "web" }',
    task: "meta { release = var.release }",
  })}`;

  async function apply(release: string, knownIndex: number) {
    const Job = await site.asGoSendsIt(Source, "-var", `release=${release}`);
    const plan = await site.call("job/terraformed/plan", { Job, Diff: false });
    expect(plan.JobModifyIndex).toBe(knownIndex);
    const Submission = { Source, Format: "hcl2", VariableFlags: { release } };
    const written = await site.call("jobs", { Job, Submission, PreserveCounts: false, PreserveResources: false });
    expect((await site.evaluated(written.EvalID)).NextEval ?? "").toBe("");
    expect(await site.deployed(written)).toMatchObject({ Status: "successful" });
    const job = await site.call("job/terraformed");
    expect(job.JobModifyIndex).toBe(written.JobModifyIndex);
    expect(await site.call(`job/terraformed/submission?version=${job.Version}`)).toMatchObject(Submission);
    return job;
  }

  test("applies a job twice with no drift, and destroys it", async () => {
    const first = await apply("1", 0);
    expect(first).toMatchObject({
      ...{ ID: "terraformed", Name: "terraformed", Type: "service", Region: "global", Namespace: "default" },
      ...{ Datacenters: ["dc1"], Status: "running", StatusDescription: "", Version: 0, Stop: false, Priority: 50 },
      ...{ ParentID: "", AllAtOnce: false, Periodic: null, SubmitTime: expect.any(Number) },
      Constraints: [{ LTarget: "${attr.kernel.name}", Operand: "=", RTarget: "linux" }],
      Update: { Stagger: 30e9, MaxParallel: 1 },
    });
    expect(first.TaskGroups).toMatchObject([
      {
        Name: "main",
        Count: 1,
        Meta: { tier: "web" },
        Tasks: [{ Name: "main", Driver: "raw_exec", Meta: { release: "1" } }],
      },
    ]);
    expect(first.TaskGroups[0].Update).toEqual({
      ...{ Stagger: 30e9, MaxParallel: 1, HealthCheck: "checks", MinHealthyTime: 2e8, HealthyDeadline: 300e9 },
      ...{ ProgressDeadline: 600e9, Canary: 0, AutoRevert: false, AutoPromote: false },
    });

    expect(await apply("2", first.JobModifyIndex)).toMatchObject({ Version: 1, CreateIndex: first.CreateIndex });
    expect(await site.call("job/terraformed/allocations?all=false")).toHaveLength(2);
    await site.call("job/terraformed?purge=false", undefined, "DELETE");
    expect(await site.call("job/terraformed")).toMatchObject({ Stop: true });
    await site.call("job/terraformed?purge=true", undefined, "DELETE");
    expect(await statusOf("job/terraformed")).toBe(404);
  });
});

describe.concurrent("levant", () => {
  async function deploy(file: string, change: string) {
    const Job = await site.asGoSendsIt(file);
    expect(await site.call("validate/job", { Job })).toMatchObject({ Error: "" });
    const known = await site.request(`job/${Job.ID}`);
    expect(known.status).toBe(change === "Added" ? 404 : 200);
    if (known.status === 200) Job.TaskGroups[0].Count = JSON.parse(known.text).TaskGroups[0].Count;
    expect((await site.call(`job/${Job.ID}/plan`, { Job, Diff: true })).Diff.Type).toBe(change);
    return site.call("jobs", { Job });
  }

  test("promotes a canary, and sees a failed deployment revert", async () => {
    const group = "restart { attempts = 0 }\n reschedule {\n attempts = 0\n unlimited = false\n }";
    const update = 'auto_revert = true\n progress_deadline = "0s"';
    const first = jobFile("levant", { group, update });
    expect(await site.deployed(await deploy(first, "Added"))).toMatchObject({ Status: "successful" });
    await deploy(first, "None");

    const second = jobFile("levant", { group, update: `${update}\n canary = 1`, script: "exec sleep 601" });
    const { DeploymentID } = await site.evaluated((await deploy(second, "Edited")).EvalID);
    const path = `deployment/${DeploymentID}`;
    const canary = await site.follow(path, ({ TaskGroups }) => TaskGroups.main.HealthyAllocs === 1);
    expect(canary).toMatchObject({ Status: "running", TaskGroups: { main: { DesiredCanaries: 1 } } });
    const promoted = await site.call(`deployment/promote/${DeploymentID}`, { DeploymentID, All: true });
    expect(promoted.EvalID).not.toBe("");
    await site.follow(path, ({ Status }) => Status === "successful");

    // However slow it is to exit, it must not pass for healthy first.
    const broken = jobFile("levant", { group, update, script: "exit 3" }).replace('"200ms"', '"2m"');
    const failed = await site.deployed(await deploy(broken, "Edited"));
    expect(failed).toMatchObject({ Status: "failed", TaskGroups: { main: { AutoRevert: true } } });
    const [{ ID }] = await site.call(`deployment/allocations/${failed.ID}`);
    const { Events } = (await site.call(`allocation/${ID}`)).TaskStates.main;
    expect(Events).toContainEqual(expect.objectContaining({ Type: "Terminated", ExitCode: 3 }));
    const revert = await site.follow("job/levant/deployment", (latest) => latest.ID !== failed.ID);
    expect(revert.JobVersion).toBe(failed.JobVersion + 1);
  });

  test("says why a job has no place", async () => {
    const batch = 'type = "batch"';
    const picky = jobFile("picky", { job: `${batch}\n constraint {\n attribute = "\${meta.rack}"\n value = "r9"\n }` });
    const large = jobFile("large", { job: batch }).replace("memory = 128", "memory = 1000000");
    const failureOf = async (file: string) =>
      (await site.evaluated((await deploy(file, "Added")).EvalID)).FailedTGAllocs.main;
    expect((await failureOf(picky)).ConstraintFiltered).toEqual({ "${meta.rack} = r9": 1 });
    expect(await failureOf(large)).toMatchObject({ NodesExhausted: 1, DimensionExhausted: { memory: 1 } });
  });

  test.each([
    { id: "dispatched", block: 'parameterized { meta_required = ["day"] }', route: "dispatch" },
    { id: "forced", block: 'periodic { crons = ["0 0 1 1 *"] }', route: "periodic/force" },
  ])("follows a $id job until it has run", async ({ id, block, route }) => {
    const registered = await deploy(jobFile(id, { job: `type = "batch"\n ${block}`, script: "true" }), "Added");
    expect(registered.EvalID).toBe("");
    const { EvalID } = await site.call(`job/${id}/${route}`, route === "dispatch" ? { Meta: { day: "1" } } : null);
    const hasRun = ([alloc]: Json[]) => alloc?.TaskStates?.main?.State === "dead";
    expect(await site.follow(`evaluation/${EvalID}/allocations`, hasRun)).toMatchObject([
      { TaskStates: { main: { Failed: false } } },
    ]);
  });
});

describe.concurrent("nomad-autoscaler", () => {
  const scaling = `scaling {
    min = 1
    max = 3
    policy {
      cooldown = "1m"
      check "load" {
        query = "avg_memory-allocated"
        strategy "threshold" {
          lower_bound = 70
          delta       = 1
        }
      }
    }
  }`;

  test("finds a policy, measures its group and scales it", async () => {
    const { index } = await site.request("scaling/policies");
    const listing = site.follow("scaling/policies", (policies) => policies.length > 0, index);
    const file = jobFile("elastic", { update: "canary = 1", group: scaling });
    await site.deployed(await site.call("jobs", { Job: await site.asGoSendsIt(file) }));
    const [stub] = await listing;
    const Target = { Namespace: "default", Job: "elastic", Group: "main" };
    expect(stub).toMatchObject({ Enabled: true, Type: "horizontal", Target, ModifyIndex: expect.any(Number) });
    const policy = await site.call(`scaling/policy/${stub.ID}`);
    expect(policy).toMatchObject({ ID: stub.ID, Enabled: true, Min: 1, Max: 3, Target });
    const strategy = [{ threshold: [{ lower_bound: 70, delta: 1 }] }];
    expect(policy.Policy).toEqual({ cooldown: "1m", check: [{ load: [{ query: "avg_memory-allocated", strategy }] }] });

    const [alloc] = await site.call("job/elastic/allocations?all=false");
    expect(alloc).toMatchObject({ TaskGroup: "main", ClientStatus: "running" });
    const [Percent, TotalTicks, Usage] = Array(3).fill(expect.any(Number));
    const { ResourceUsage } = await site.call(`client/allocation/${alloc.ID}/stats`);
    expect(ResourceUsage).toMatchObject({ CpuStats: { Percent, TotalTicks }, MemoryStats: { Usage } });
    expect((await site.call("job/elastic")).TaskGroups[0].Tasks[0].Resources).toMatchObject({ CPU: 50, MemoryMB: 128 });

    const action = { Target: { Job: "elastic", Group: "main" }, Error: false, Meta: { nomad_policy_id: stub.ID } };
    await site.call("job/elastic/scale", { ...action, Count: null, Message: "a dry run" });
    expect(await countOf("elastic")).toBe(1);
    await site.deployed(await site.call("job/elastic/scale", { ...action, Count: 2, Message: "scaling up" }));
    const status = await site.follow("job/elastic/scale", ({ TaskGroups }) => TaskGroups.main.Running === 2);
    const Events = [
      { Count: 2, PreviousCount: 1, Message: "scaling up", Meta: action.Meta },
      { Count: null, Message: "a dry run" },
    ];
    expect(status).toMatchObject({ JobStopped: false, TaskGroups: { main: { Desired: 2, Events } } });
    expect(Math.abs(status.TaskGroups.main.Events[0].Time / 1e6 - Date.now())).toBeLessThan(600_000);
    expect(await site.call("scaling/policies")).toMatchObject([{ ID: stub.ID, ModifyIndex: stub.ModifyIndex }]);

    const update = await site.call("jobs", { Job: await site.asGoSendsIt(file.replace("sleep 600", "sleep 601")) });
    await site.evaluated(update.EvalID);
    const blocked = await site.request("job/elastic/scale", { ...action, Count: 3, Message: "scaling up" });
    expect(blocked.text).toContain("job scaling blocked due to active deployment");
    await site.call("job/elastic", undefined, "DELETE");
    expect(await site.call("job/elastic/scale")).toMatchObject({ JobStopped: true });
  });

  test("elects a leader with a lock", async () => {
    const path = "var/nomad-autoscaler/lock";
    const variable = { Namespace: "default", Path: "nomad-autoscaler/lock", Lock: { TTL: "1m0s", LockDelay: "30s" } };
    const { Lock } = await site.call(`${path}?lock-acquire`, variable);
    expect((await site.request(`${path}?lock-acquire`, variable)).status).toBe(409);
    expect(await site.call(`${path}?lock-renew`, { ...variable, Lock })).toMatchObject({ Lock: { ID: Lock.ID } });
    await site.call(`${path}?lock-release`, { ...variable, Lock: { ID: Lock.ID } });
    expect((await site.call(`${path}?lock-acquire`, variable)).Lock.ID).not.toBe(Lock.ID);
  });
});

describe.concurrent("Prometheus's nomad_sd_configs", () => {
  const query = "namespace=default&region=global&stale=";

  async function refresh(): Promise<Json[]> {
    const names = (await site.call(`services?${query}`)).flatMap(({ Services }: Json) => Services);
    return (
      await Promise.all(names.map(({ ServiceName }: Json) => site.call(`service/${ServiceName}?${query}`)))
    ).flat();
  }

  test("finds a service while it runs", async () => {
    expect(await refresh()).toEqual([]);
    const service = 'service {\n name = "exporter"\n port = "http"\n provider = "nomad"\n tags = ["metrics", "v1"]\n }';
    const file = jobFile("exporter", { group: `network {\n port "http" {}\n }\n ${service}` });
    await site.call("jobs", { Job: await site.asGoSendsIt(file) });
    await until("there is a target", async () => (await refresh()).length > 0);
    const [{ ID }] = await site.call("job/exporter/allocations");
    const { NodeID, AllocatedResources } = await site.call(`allocation/${ID}`);
    const [{ HostIP: Address, Value: Port }] = AllocatedResources.Shared.Ports;
    const target = { ServiceName: "exporter", Namespace: "default", Datacenter: "dc1", Tags: ["metrics", "v1"] };
    expect(await refresh()).toMatchObject([{ ...target, ID: expect.stringContaining(ID), NodeID, Address, Port }]);

    await site.call("job/exporter", undefined, "DELETE");
    await until("the target has gone", async () => (await refresh()).length === 0);
    // It may go between the two calls, and one failure would fail the whole refresh.
    expect(await site.call(`service/exporter?${query}`)).toEqual([]);
  });
});

test("nomad-autoscaler weighs a node, drains it and purges it", async () => {
  const [stub] = await site.call("nodes?resources=true");
  expect(stub).toMatchObject({
    ...{ Status: "ready", SchedulingEligibility: "eligible", Drain: false, Datacenter: "dc1", NodePool: "default" },
    NodeResources: { Cpu: { CpuShares: 4000 }, Memory: { MemoryMB: 8192 } },
    ReservedResources: { Cpu: { CpuShares: 0 }, Memory: { MemoryMB: 0 } },
  });
  const path = `node/${stub.ID}`;
  expect((await site.call(path)).Attributes).toMatchObject({ "unique.hostname": expect.any(String) });
  const running = (await site.call(`${path}/allocations`)).find(({ JobID }: Json) => JobID === "pack-other");
  expect(running).toMatchObject({ DesiredStatus: "run", Resources: { CPU: 50, MemoryMB: 128 } });

  await site.call(`${path}/eligibility`, { NodeID: stub.ID, Eligibility: "ineligible" });
  const Meta = { drained_by: "nomad-autoscaler" };
  await site.call(`${path}/drain`, { NodeID: stub.ID, DrainSpec: { Deadline: 1e9, IgnoreSystemJobs: false }, Meta });
  const drained = await site.follow(path, ({ DrainStrategy }) => DrainStrategy === null);
  expect(drained).toMatchObject({ SchedulingEligibility: "ineligible", LastDrain: { Status: "complete", Meta } });
  const hasEnded = ({ ClientStatus }: Json) => ClientStatus === "complete" || ClientStatus === "failed";
  await site.follow(`${path}/allocations`, (allocs) => allocs.every(hasEnded));
  expect(await site.call(`${path}/purge`, null)).toMatchObject({ NodeModifyIndex: expect.any(Number) });
});
