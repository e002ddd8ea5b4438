import { readdirSync, readFileSync, statSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { isAlive } from "../support/processes.ts";
import { until } from "../support/until.ts";
import {
  allocationOnce,
  allocPath,
  eventMessages,
  eventTypes,
  linesIn,
  MS,
  NO_RESCHEDULING,
  NO_RETRIES,
  shellTask,
  stdoutOf,
  stopJob,
} from "./sketches.ts";

let cluster: Cluster;

beforeAll(async () => {
  const args = ["--node-class", "small", "--host-network", "private=127.0.0.9"];
  const env = { AGENT_SECRET: "hunter2", TZ: "Europe/Oslo" };
  const node = { name: "a", cpu: 40_000, meta: { rack: "r1" }, env, args };
  cluster = await Cluster.start({ nodes: [node] });
});

afterAll(() => cluster?.stop());

async function runBatch(id: string, sketch: Parameters<Cluster["submit"]>[0], status = "complete") {
  await cluster.submit({ id, type: "batch", ...sketch, group: { ...NO_RETRIES, ...sketch?.group } });
  return allocationOnce(cluster, id, status);
}

describe.concurrent("a raw_exec task", () => {
  test("gets Nomad's environment and the machine's settings, and nothing else of the agent's", async () => {
    const ports = [{ Label: "http" }, { Label: "a-b", To: 80, HostNetwork: "private" }];
    const Env = {
      WHERE: "${node.class} ${meta.rack} ${attr.kernel.name} ${nope}",
      "x.y": "it's $HOME",
      LC_ALL: "C.UTF-8",
      PATH: "${PATH}:/opt/bin",
      CACHE: "${HOME}/cache",
    };
    const alloc = await runBatch("env", {
      job: { Meta: { "team-name": "${node.datacenter}" } },
      group: { Networks: [{ DynamicPorts: ports }] },
      task: { Config: { command: "env" }, Env },
    });
    const lines = stdoutOf(cluster, alloc).trim().split("\n");
    const env = Object.fromEntries(lines.map((line) => line.split(/=(.*)/)));
    expect(env).toMatchObject({
      WHERE: "small r1 linux ${nope}",
      "x.y": "it's $HOME",
      LC_ALL: "C.UTF-8",
      TZ: "Europe/Oslo",
      PATH: `${process.env.PATH}:/opt/bin`,
      CACHE: `${env.HOME}/cache`,
      NOMAD_ALLOC_ID: alloc.ID,
      NOMAD_ALLOC_NAME: "env.main[0]",
      NOMAD_TASK_DIR: allocPath(cluster, alloc, "main/local"),
      NOMAD_META_TEAM_NAME: "dc1",
      NOMAD_META_team_name: "dc1",
      NOMAD_ADDR_http: `127.0.0.1:${env.NOMAD_PORT_http}`,
      NOMAD_IP_a_b: "127.0.0.9",
      NOMAD_PORT_a_b: "80",
      NOMAD_MEMORY_LIMIT: "32",
    });
    expect(env).not.toHaveProperty("AGENT_SECRET");
    expect(eventTypes(alloc)).toEqual(["Received", "Task Setup", "Started", "Terminated"]);
  });

  test("is restarted as its policy allows, and then fails", async () => {
    const RestartPolicy = { Attempts: 2, Delay: 50 * MS, Mode: "fail" };
    const alloc = await runBatch("failing", { script: "exit 3", group: { RestartPolicy } }, "failed");
    expect(cluster.started("failing")).toHaveLength(3);
    expect(alloc.TaskStates.main).toMatchObject({ State: "dead", Failed: true, Restarts: 2 });
    expect(eventMessages(alloc)).toMatch(/Exit Code: 3\nExceeded allowed attempts 2/);
  });

  test("is spared the rest of its restart delay by a restart on request", async () => {
    const RestartPolicy = { Attempts: 1, Delay: 600_000 * MS, Interval: 3_600_000 * MS };
    await cluster.submit({ id: "resting", script: "exit 1", group: { RestartPolicy } });
    const { ID } = await until("it waits to restart", async () =>
      (await cluster.allocations("resting")).find(({ TaskStates }) => TaskStates?.main?.Restarts === 1),
    );
    await cluster.api(`/v1/client/allocation/${ID}/restart`, {});
    await until("it has run again", () => cluster.started("resting").length === 2);
  });

  test("fails at once, by name, if its command is missing", async () => {
    const sketch = { task: { Config: { command: "nonesuch" } }, group: { RestartPolicy: { Attempts: 3 } } };
    const alloc = await runBatch("missing", sketch, "failed");
    expect(eventMessages(alloc)).toMatch(/binary "nonesuch" could not be found\nError was unrecoverable/);
  });

  test("gets its kill signal, is killed after its timeout, and leaves no child behind", async () => {
    const children = `sleep 600 & echo $! >> ${cluster.dir}/children; setsid sleep 600 & echo $! >> ${cluster.dir}/children`;
    const script = `trap 'echo USR1 >> ${cluster.dir}/signals' USR1; ${children}; while :; do sleep 0.05; done`;
    await cluster.submit({ id: "stubborn", script, task: { KillSignal: "SIGUSR1", KillTimeout: 8000 * MS } });
    await until("it has children", () => linesIn(cluster, "children").length === 2);
    await stopJob(cluster, "stubborn");
    const alloc = await allocationOnce(cluster, "stubborn", "complete");
    expect(linesIn(cluster, "signals")).toEqual(["USR1"]);
    expect(eventMessages(alloc)).toMatch(/Exit Code: 137, Signal: 9\nTask successfully killed/);
    expect(linesIn(cluster, "children").map(Number).filter(isAlive)).toEqual([]);
  });

  test("keeps its logs within their bounds, and loses no line in a rotation", async () => {
    const alloc = await runBatch("chatty", { script: "seq 1 700000; echo one >&2; echo two > /dev/stderr" });
    const logs = allocPath(cluster, alloc, "alloc/logs");
    const names = readdirSync(logs).filter((name) => name.startsWith("main.stdout."));
    expect(names).toEqual(["main.stdout.4", "main.stdout.5"]);
    for (const name of names) expect(statSync(`${logs}/${name}`).size).toBeLessThanOrEqual(2 ** 20);
    const kept = names.map((name) => readFileSync(`${logs}/${name}`, "utf8")).join("");
    const whole = Array.from({ length: 700_000 }, (_, index) => `${index + 1}\n`).join("");
    expect(whole.endsWith(kept)).toBe(true);
    expect(readFileSync(`${logs}/main.stderr.0`, "utf8")).toBe("one\ntwo\n");
  });

  test("rotates its logs over a link, and never through it", async () => {
    const script = `echo untouched > local/target; ln -s "$PWD/local/target" ../alloc/logs/main.stdout.1; seq 1 200000`;
    const alloc = await runBatch("linked", { script });
    expect(readFileSync(allocPath(cluster, alloc, "main/local/target"), "utf8")).toBe("untouched\n");
    expect(readFileSync(allocPath(cluster, alloc, "alloc/logs/main.stdout.1"), "utf8")).toMatch(/\n200000\n$/);
  });

  test("starts in its work_dir, on its reserved core", async () => {
    const Config = { command: "sh", args: ["-c", "pwd; nproc"], work_dir: "/usr" };
    const alloc = await runBatch("pinned", { task: { Config, Resources: { Cores: 1, MemoryMB: 16 } } });
    expect(stdoutOf(cluster, alloc)).toBe("/usr\n1\n");
  });

  test("runs as its user, or says why it cannot", async () => {
    const isRoot = process.getuid?.() === 0;
    const script = "id -un > local/me; cp local/me ../alloc/logs/own.log; cat ../alloc/logs/own.log";
    const task = shellTask("main", script, { User: "nobody" });
    const alloc = await runBatch("nobody", { task }, isRoot ? "complete" : "failed");
    if (isRoot) expect(stdoutOf(cluster, alloc)).toBe("nobody\n");
    else expect(eventMessages(alloc)).toMatch(/only an agent that runs as root/);
  });

  test("may be named __proto__", async () => {
    const alloc = await runBatch("odd", { task: { Name: "__proto__" }, script: "true" });
    expect(Object.keys(alloc.TaskStates)).toEqual(["__proto__"]);
  });

  test("finds its dispatch payload", async () => {
    const job = { ParameterizedJob: { Payload: "required", MetaOptional: ["size"] } };
    const script = 'cat local/in/payload; echo " [${NOMAD_META_size}]"';
    await cluster.submit({
      id: "sender",
      type: "batch",
      job,
      script,
      task: { DispatchPayload: { File: "in/payload" } },
    });
    const { DispatchedJobID } = await cluster.api("/v1/job/sender/dispatch", { Payload: btoa("hello") });
    expect(stdoutOf(cluster, await allocationOnce(cluster, DispatchedJobID, "complete"))).toBe("hello []\n");
  });
});

describe.concurrent("a group", () => {
  const note = (file: string, text: string) => `echo ${text} >> ${cluster.dir}/${file}`;

  test("runs its lifecycle in order, and ends its sidecar with its main task", async () => {
    const hook = (Hook: string, Sidecar = false) => ({ Lifecycle: { Hook, Sidecar } });
    const Tasks = [
      shellTask("last", note("order", "poststop"), hook("poststop")),
      shellTask("main", `${note("order", "main")}; until [ -e ../alloc/data/go ]; do sleep 0.05; done`),
      shellTask("after", "touch ../alloc/data/go", hook("poststart")),
      shellTask("side", "exec sleep 600", hook("prestart", true)),
      shellTask("first", `sleep 0.2; ${note("order", "prestart")}`, hook("prestart")),
    ];
    const alloc = await runBatch("ordered", { group: { Tasks } });
    expect(linesIn(cluster, "order")).toEqual(["prestart", "main", "poststop"]);
    expect(eventTypes(alloc, "side")).toContain("Main Tasks Dead");
  });

  test("never starts its main task after a prestart task has failed", async () => {
    const Tasks = [shellTask("main", "true"), shellTask("first", "exit 1", { Lifecycle: { Hook: "prestart" } })];
    const alloc = await runBatch("unready", { group: { Tasks } }, "failed");
    expect(eventTypes(alloc)).toEqual(["Received", "Task Setup", "Sibling Task Failed"]);
  });

  test("ends with its leader", async () => {
    const Tasks = [shellTask("main", "exec sleep 600"), shellTask("lead", "true", { Leader: true })];
    expect(eventTypes(await runBatch("led", { group: { Tasks } }))).toContain("Leader Task Dead");
  });

  test("ends when one of its tasks fails", async () => {
    const Tasks = [shellTask("main", "exec sleep 600"), shellTask("bad", "exit 1")];
    const alloc = await runBatch("broken", { group: { Tasks } }, "failed");
    expect(eventMessages(alloc)).toContain(`Task's sibling "bad" failed`);
    expect(alloc.TaskStates.main).toMatchObject({ State: "dead", Failed: false });
  });

  test("waits out both shutdown delays before it signals", async () => {
    await cluster.submit({ id: "delayed", group: { ShutdownDelay: 400 * MS }, task: { ShutdownDelay: 400 * MS } });
    await allocationOnce(cluster, "delayed", "running");
    const askedAtMs = Date.now();
    await stopJob(cluster, "delayed");
    const alloc = await allocationOnce(cluster, "delayed", "complete");
    expect(Date.parse(alloc.TaskStates.main.FinishedAt) - askedAtMs).toBeGreaterThanOrEqual(800);
  });

  test.each(["group", "task"])("gives up the rest of a %s's shutdown delay when told to", async (level) => {
    const id = `hurried-${level}`;
    await cluster.submit({ id, [level]: { ShutdownDelay: 600_000 * MS } });
    await allocationOnce(cluster, id, "running");
    await stopJob(cluster, id);
    await until("it waits", async () => eventMessages((await cluster.allocations(id))[0]).includes("shutdown_delay"));
    await cluster.api(`/v1/job/${id}?no_shutdown_delay=true`, undefined, "DELETE");
    await allocationOnce(cluster, id, "complete");
  });

  test("is healthy once it has run for a while, and stays up through an update in place", async () => {
    const deployed = (version: number) =>
      until(`version ${version} is deployed`, async () => {
        const { JobVersion, Status } = await cluster.api("/v1/job/steady/deployment");
        return JobVersion === version && Status === "successful";
      });
    await cluster.submit({ id: "steady" });
    await deployed(0);
    await cluster.runsOn(["a"], "steady");
    await cluster.submit({ id: "steady", task: { KillTimeout: 7000 * MS } });
    await deployed(1);
    expect(cluster.started("steady")).toHaveLength(1);
    await stopJob(cluster, "steady");
    expect(eventMessages(await allocationOnce(cluster, "steady", "complete"))).toContain("Waiting 7s");
  });

  test("is unhealthy if it keeps restarting until its deadline", async () => {
    const Update = { MinHealthyTime: 7000 * MS, HealthyDeadline: 9000 * MS };
    const RestartPolicy = { Attempts: 100, Delay: 1000 * MS };
    await cluster.submit({ id: "flapping", script: "exit 1", group: { Update, RestartPolicy, ...NO_RESCHEDULING } });
    await until("it is unhealthy", async () => {
      const [alloc] = await cluster.allocations("flapping");
      return alloc.DeploymentStatus.Healthy === false;
    });
    await stopJob(cluster, "flapping");
  });
});
