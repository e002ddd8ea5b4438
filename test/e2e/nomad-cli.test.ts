import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import type { JobSketch } from "../support/job-builder.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }, { name: "b" }] });
});
afterAll(() => cluster.stop());

/** Runs Nomad's CLI, checks its exit code, and gives what it printed. */
async function exits(code: number, command: string, ...rest: string[]) {
  const result = await cluster.nomad(...command.split(" "), ...rest);
  expect(result.code, `nomad ${command}\n${result.output}`).toBe(code);
  return result.output;
}

const nomad = (command: string, ...rest: string[]) => exits(0, command, ...rest);
const run = (sketch: JobSketch, flags = "") => nomad(`job run -json${flags}`, cluster.jobFile(sketch));
const runningAllocation = async (job: string) =>
  (await cluster.allocations(job)).findLast((alloc) => alloc.ClientStatus === "running");

test("a job's life: validate, plan, run, inspect, scale, revert, stop and start", async () => {
  const source = `job "web" {
    group "main" {
      update { min_healthy_time = "200ms" }
      network {
        port "http" {}
      }
      task "main" {
        driver = "raw_exec"
        config {
          command = "sleep"
          args    = ["600"]
        }
      }
    }
  }`;
  const file = cluster.file("web.nomad.hcl", source);
  expect(await nomad("job validate", file)).toContain("validation successful");
  expect(await exits(1, "job validate -json", cluster.jobFile({ memory: 1 }))).toContain("MemoryMB");
  expect(await exits(1, "job plan", file)).toContain('+ Task Group: "main" (1 create)');
  expect(await nomad("job run -check-index 0", file)).toContain("successful");
  expect(await exits(1, "job run -check-index 0", file)).toContain("job already exists");
  expect(await nomad("job plan", file)).toContain("All tasks successfully allocated");
  expect(await nomad("job inspect -hcl web")).toContain(source);
  expect(JSON.parse(await nomad("job inspect web")).Job.ID).toBe("web");

  await nomad("job scale web 2");
  expect(await nomad("job scaling-events web")).toContain("main");
  expect(await nomad("job history -p web")).toContain('Count: "1" => "2"');
  await nomad("job revert web 0");
  await nomad("job eval web");
  for (const command of ["job status", "job status -verbose -evals web", "status web", "job deployments web"]) {
    expect(await nomad(command)).toContain("web");
  }
  expect(await nomad("job allocs web")).toContain("running");

  await nomad("job stop web");
  expect(await nomad("job status -short web")).toContain("dead (stopped)");
  await nomad("job start web");
  await until("it runs again", () => runningAllocation("web"));
  await nomad("job stop -purge web");
  expect(await exits(1, "job status web")).toContain("No job(s)");
});

test("allocations and evaluations are shown and stopped by a prefix of their id", async () => {
  await run({ id: "shown", group: { Networks: [{ DynamicPorts: [{ Label: "http" }] }] } });
  const { ID, EvalID } = await runningAllocation("shown");
  const status = await nomad("alloc status -verbose", ID.slice(0, 8));
  for (const part of ["Placement Metrics", "*http", "32 MiB", "Started"]) expect(status).toContain(part);
  expect(await nomad("eval status -verbose", EvalID.slice(0, 8))).toContain("job-register");
  expect(await nomad("eval list -job shown -per-page 1")).toContain(EvalID.slice(0, 8));
  await nomad("alloc stop", ID.slice(0, 8));
  await until("it is replaced", async () => ![undefined, ID].includes((await runningAllocation("shown"))?.ID));
  await nomad("job restart -reschedule -yes -on-error=fail shown");
  expect(await cluster.allocations("shown")).toHaveLength(3);
});

test("a job that fits nowhere exits 2 and says why", async () => {
  const file = cluster.jobFile({ id: "huge", type: "batch", count: 2, memory: 900_000 });
  const output = await exits(2, "job run -json", file);
  expect(output).toContain("failed to place 2 allocations");
  expect(output).toContain('Dimension "memory" exhausted on 2 nodes');
  expect(await nomad("job status huge")).toContain("Placement Failure");
});

test("versions are tagged, scaling policies shown, and a stopped job starts with its file", async () => {
  await run({ id: "elastic", group: { Scaling: { Min: 1, Max: 4 } } });
  await nomad("job tag apply -name good -description fine elastic");
  await nomad("job scale elastic 2");
  expect(await nomad("job history -p -diff-tag good elastic")).toMatch(/Count: "1" => "2".*Tag Name += good/s);
  await nomad("job revert elastic good");
  await nomad("job tag unset -name good elastic");
  const [policy] = /^[0-9a-f]{8}/m.exec(await nomad("scaling policy list -job elastic"));
  expect(await nomad("scaling policy info", policy)).toMatch(/Max += 4/);
  await nomad("job stop elastic");
  expect(await nomad("job start elastic")).not.toContain("resubmit");
  await nomad("job stop -purge elastic");
});

test("settings that this CLI would drop are refused in a file, and kept by a start", async () => {
  const job = { After: [{ Job: "leader" }], ParameterizedJob: { MaxRunning: 2 } };
  const file = cluster.jobFile({ id: "follower", type: "batch", job, group: { MaxRunDuration: 1e9 } });
  expect(await exits(1, "job run -json", file)).toContain("After: is in the job's file, but was not sent");
  await cluster.exits(0, "job", "run", "--detach", file);
  await nomad("job stop -detach follower");
  await nomad("job start -detach follower");
  expect(await cluster.api("/v1/job/follower")).toMatchObject({
    ...job,
    Stop: false,
    TaskGroups: [{ MaxRunDuration: 1e9 }],
  });
});

test("a failed allocation's coming replacement is shown with its time", async () => {
  const ReschedulePolicy = { Attempts: 1, Interval: 3600e9, Delay: 600e9, DelayFunction: "constant", Unlimited: false };
  const group = { RestartPolicy: { Attempts: 0, Mode: "fail" }, ReschedulePolicy };
  await run({ id: "flaky", type: "batch", script: "exit 1", group });
  const waiting = await until("it waits", async () => (await cluster.allocations("flaky")).find((a) => a.RescheduleAt));
  expect(await nomad("job status flaky")).toMatch(/Future Rescheduling Attempts\n.*\nmain .* \d+m\d*s? from now/);
  expect(await nomad("alloc status", waiting.ID)).toMatch(/Reschedule Eligibility += .* from now/);
  expect(await nomad("eval status -verbose", waiting.EvalID)).toMatch(/Plan Annotations\n.*\nmain +0 +1 /);
  await nomad("job stop -purge flaky");
});

test("a deployment is paused, resumed, promoted and failed", async () => {
  const group = { Update: { Canary: 1, MinHealthyTime: 200_000_000 } };
  const latest = () => cluster.api("/v1/job/canary/deployment");
  await run({ id: "canary", group });
  await run({ id: "canary", group, script: "exec sleep 601" }, " -detach");
  await until("the canary is healthy", async () => (await latest()).TaskGroups.main.HealthyAllocs === 1);
  const id = (await latest()).ID.slice(0, 8);
  await nomad("deployment pause", id);
  expect(await nomad("deployment status", id)).toContain("paused");
  await nomad("deployment resume -detach", id);
  await nomad("deployment promote", id);
  await run({ id: "canary", group, script: "exec sleep 602" }, " -detach");
  await nomad("deployment fail -detach", (await latest()).ID);
  expect(await nomad("deployment list")).toMatch(/canary\s+2\s+failed/);
});

test("jobs are dispatched and forced", async () => {
  const batch = { type: "batch", script: "true" } as const;
  await run({ ...batch, id: "task", job: { ParameterizedJob: { MetaRequired: ["who"] } } });
  expect(await exits(1, "job dispatch task")).toContain("who");
  expect(await nomad("job dispatch -meta who=me task", cluster.file("payload", "hi"))).toContain("task/dispatch-");
  expect(await nomad("job status task")).toContain("task/dispatch-");
  await run({ ...batch, id: "cron", job: { Periodic: { Spec: "0 0 1 1 *", SpecType: "cron" } } });
  await nomad("job periodic force cron");
  expect(await nomad("job status cron")).toContain("cron/periodic-");
});

test("a node is shown, labelled, made ineligible and drained", async () => {
  await run({ id: "moved" });
  const { NodeID, NodeName } = await runningAllocation("moved");
  const id = NodeID.slice(0, 8);
  expect(await nomad("node status -os")).toContain(id);
  expect(await nomad("node status -verbose", id)).toContain("Allocated Resources");
  await nomad("node meta apply -node-id", id, "rack=r9");
  expect(await nomad("node meta read -node-id", id)).toContain("r9");
  await nomad("node eligibility -disable", id);
  expect(await nomad("node drain -enable -yes -m upgrade", id)).toContain("Drain complete");
  await cluster.runsOn([NodeName === "a" ? "b" : "a"], "moved");
  await nomad("node eligibility -enable", id);
});

test("pools and namespaces are applied, shown and deleted", async () => {
  const pool =
    'node_pool "spare" {\n  description = "kept back"\n  scheduler_config { scheduler_algorithm = "spread" }\n}';
  await nomad("node pool apply", cluster.file("pool.hcl", pool));
  expect(await nomad("node pool list")).toContain("kept back");
  expect(await nomad("node pool info spare")).toContain("spread");
  expect(await nomad("node pool nodes default")).toContain("ready");
  expect(await nomad("node pool jobs spare")).toContain("No jobs");
  await nomad("node pool delete spare");

  await nomad("namespace apply -description ours team");
  expect(await nomad("namespace list")).toContain("ours");
  expect(await nomad("namespace status team")).toContain("ours");
  await nomad("namespace delete team");
});

test("an operator configures the scheduler, collects garbage and lists servers", async () => {
  await nomad("operator scheduler set-config -scheduler-algorithm=spread");
  expect(await nomad("operator scheduler get-config")).toMatch(/Algorithm\s+= spread/);
  await nomad("system gc");
  await nomad("system reconcile summaries");
  expect(await nomad("server members")).toMatch(/drover\.global .* alive\s+true/);
  expect(await nomad("operator metrics")).toContain("drover.nodes");
  expect(await exits(1, "job status -region mars")).toContain("No path to region");
});
