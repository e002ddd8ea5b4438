import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { parseExposition } from "../support/exposition.ts";
import { BUSYBOX, Podman, REGISTRY } from "../support/podman.ts";
import { until } from "../support/until.ts";

let podman: Podman;
let cluster: Cluster;

beforeAll(async () => {
  podman = await Podman.start();
  cluster = await Cluster.start();
  await podman.forward(Number(new URL(cluster.url).port));
  mkdirSync(join(cluster.dir, "volume"));
  const node = { drivers: ["docker"], env: { DOCKER_HOST: podman.host }, under: podman.inNetwork };
  await Promise.all([
    cluster.startAgent({ ...node, name: "a", args: ["--host-volume", `shared=${cluster.dir}/volume`] }),
    cluster.startAgent({ ...node, name: "b", pool: "second" }),
  ]);
});

afterEach(async () => {
  for (const { ID } of await cluster.api("/v1/jobs"))
    await cluster.api(`/v1/job/${ID}?purge=true`, undefined, "DELETE");
  await until("every container is removed", async () => (await podman.containerNames()).length === 0);
});

afterAll(async () => {
  await cluster?.stop();
  await podman?.stop();
});

function task(name: string, script: string, { image = BUSYBOX, config = "", rest = "" } = {}) {
  return `task "${name}" {
    driver       = "docker"
    kill_signal  = "SIGKILL"
    config {
      image = "${image}"
      args  = ["sh", "-c", ${JSON.stringify(script)}]
      ${config}
    }
    resources { memory = 32 }
    ${rest}
  }`;
}

/** Runs a job with Nomad's own CLI, which waits for its deployment. */
async function deploy(id: string, group: string, pool = "default") {
  const update = 'update { min_healthy_time = "200ms" }';
  const file = cluster.file(
    `${id}.hcl`,
    `job "${id}" {\n node_pool = "${pool}"\n ${update}\n group "g" {\n${group}\n}\n}`,
  );
  const { code, output } = await cluster.nomad("job", "run", file);
  expect(code, output).toBe(0);
  return (await cluster.allocations(id)).find(({ DesiredStatus }) => DesiredStatus === "run");
}

const logsOf = async ({ ID }: Json, ...flags: string[]) => (await cluster.nomad("alloc", "logs", ...flags, ID)).stdout;

test("a container with a migrating disk moves from one pool to another with its data", async () => {
  const script =
    "for f in /alloc/data/nodes /local/nodes; do echo ${node.unique.name} >> $f; cat $f; done; exec sleep 600";
  const group = `ephemeral_disk {\n sticky = true\n migrate = true\n }\n ${task("main", script)}`;
  const first = await deploy("mover", group);
  expect(first.NodeName).toBe("a");
  await eventually(() => logsOf(first)).toBe("a\na\n");

  const second = await deploy("mover", group, "second");
  expect(second.NodeName).toBe("b");
  await eventually(() => logsOf(second)).toBe("a\nb\na\nb\n");
  await eventually(() => podman.containerNames()).toEqual([`main-${second.ID}`]);
});

test("a bridge group serves a host volume through a mapped port, with checks, exec and statistics", async () => {
  writeFileSync(join(cluster.dir, "volume/index.html"), "from the host");
  const timing = 'interval = "1s"\n timeout = "30s"';
  const alloc = await deploy(
    "pod",
    `network {\n mode = "bridge"\n port "http" { to = 80 }\n }
    volume "pages" {\n type = "host"\n source = "shared"\n read_only = true\n }
    service {
      name = "pod"
      port = "http"
      check {\n type = "http"\n path = "/"\n address_mode = "alloc"\n ${timing}\n }
      check {\n name = "inside"\n type = "script"\n task = "idle"\n command = "wget"\n args = ["-O-", "127.0.0.1"]\n ${timing}\n }
    }
    ${task("web", "exec httpd -f -p $NOMAD_PORT_http -h /www", { rest: 'volume_mount {\n volume = "pages"\n destination = "/www"\n }' })}
    ${task("idle", "exec sleep 600")}`,
  );
  const [{ Address, Port, Healthy }] = await cluster.api("/v1/service/pod");
  expect([Healthy, await podman.get(`http://${Address}:${Port}`)]).toEqual([true, "from the host"]);

  const flags = ["-i=false", "-t=false", "-task", "web"];
  const exec = await cluster.nomad(
    "alloc",
    "exec",
    ...flags,
    alloc.ID,
    "sh",
    "-c",
    "echo $NOMAD_TASK_DIR; touch /www/x",
  );
  expect(exec).toMatchObject({ code: 1, stdout: "/local\n", stderr: expect.stringContaining("Read-only") });
  const { Tasks } = await cluster.api(`/v1/client/allocation/${alloc.ID}/stats`);
  expect(Tasks.web.ResourceUsage.MemoryStats.RSS).toBeGreaterThan(0);
});

test("a scrape has the CPU and memory that a container uses", async () => {
  await deploy("busy", task("main", "ballast=$(yes | head -c 4000000); while :; do usleep 2000; done"));
  await until("it is seen to hold its memory and use the CPU", async () => {
    const { value } = parseExposition(await (await cluster.request("/v1/metrics?format=prometheus")).text());
    const figure = (name: string) => value(`nomad_client_allocs_${name}`, { job: "busy" }) ?? 0;
    return figure("memory_rss") > 4e6 && figure("memory_rss") < 32 * 2 ** 20 && figure("cpu_total_percent") > 0;
  });
});

test("a container outlives its agent, and its log loses and repeats nothing", async () => {
  const script =
    "i=0; until [ -e /local/enough ]; do i=$((i + 1)); echo $i; echo $i >&2; usleep 2000; done; echo $i > /local/last; exec sleep 600";
  const alloc = await deploy("counter", `service { name = "counter" }\n ${task("main", script)}`);
  const registered = await cluster.api("/v1/service/counter");
  for (const engineIsLate of [false, true]) {
    if (engineIsLate) await podman.killService();
    await cluster.restart("a");
    if (engineIsLate) {
      await until("the agent says so", async () =>
        JSON.stringify(await cluster.allocations("counter")).includes("Cannot reach"),
      );
      await podman.startService();
    }
    const { length } = await logsOf(alloc);
    await until("the log grows again", async () => (await logsOf(alloc)).length > length);
  }

  const local = join(cluster.dir, "a/alloc", alloc.ID, "main/local");
  writeFileSync(join(local, "enough"), "");
  const last = await until("it has stopped counting", () => Number(readFileSync(join(local, "last"), "utf8")));
  const expected = Array.from({ length: last }, (_, index) => `${index + 1}\n`).join("");
  for (const stream of ["-stdout", "-stderr"]) await eventually(() => logsOf(alloc, stream)).toBe(expected);
  expect((await cluster.allocations("counter"))[0].TaskStates.main.Restarts).toBe(0);
  expect(await cluster.api("/v1/service/counter")).toEqual(registered);
});

test("an update pulls its image before the old task is stopped", async () => {
  await podman.startRegistry();
  const image = await podman.push("app:2", "two");
  const config = `auth {\n username = "${REGISTRY.username}"\n password = "${REGISTRY.password}"\n }`;
  const old = await deploy("pulled", task("main", "exec sleep 600"));
  const updated = await deploy("pulled", task("main", "echo $VERSION; exec sleep 600", { image, config }));
  await eventually(() => logsOf(updated)).toBe("two\n");

  const timeOf = async ({ ID }: Json, words: RegExp) => {
    const { Events } = (await cluster.api(`/v1/allocation/${ID}`)).TaskStates.main;
    return Events.find(({ Type, DisplayMessage }: Json) => words.test(`${Type}: ${DisplayMessage}`)).Time;
  };
  expect(await timeOf(updated, /Downloading image/)).toBeLessThan(await timeOf(old, /^Killing/));
});

test("an update to an image that does not exist leaves the old task running", async () => {
  const policy = 'restart {\n attempts = 0\n mode = "fail"\n }';
  const old = await deploy("typo", `${policy}\n ${task("main", "exec sleep 600")}`);
  const broken = task("main", "exec sleep 600", { image: `${REGISTRY.address}/missing:1` });
  const file = cluster.file("typo.hcl", `job "typo" {\n group "g" {\n${policy}\n${broken}\n}\n}`);
  await cluster.nomad("job", "run", "-detach", file);
  const failed = await until("the successor has failed", async () =>
    (await cluster.allocations("typo")).find(({ ClientStatus }) => ClientStatus === "failed"),
  );
  expect(JSON.stringify(failed.TaskStates)).toContain("Failed to pull");
  expect(await cluster.api(`/v1/allocation/${old.ID}`)).toMatchObject({
    DesiredStatus: "run",
    ClientStatus: "running",
  });
  expect(await podman.containerNames()).toEqual([`main-${old.ID}`]);
});

test("a container's user reads its own template, is signalled when it changes, and may use memory_max", async () => {
  const settings = (await cluster.api("/v1/operator/scheduler/configuration")).SchedulerConfig;
  await cluster.api("/v1/operator/scheduler/configuration", { ...settings, MemoryOversubscriptionEnabled: true });
  await cluster.api("/v1/var/nomad/jobs/owned", { Items: { word: "first" } });
  const template = `user = "1234:1234"
    template {
      data          = "{{ (nomadVar \\"nomad/jobs/owned\\").word }}\\n"
      destination   = "\${NOMAD_SECRETS_DIR}/word"
      perms         = "400"
      uid           = 1234
      change_mode   = "signal"
      change_signal = "SIGHUP"
      splay         = "0s"
    }`;
  const script = "trap 'cat /secrets/word' HUP; cat /secrets/word | tee /alloc/logs/own.log; while :; do sleep 1; done";
  const main = task("main", script, { rest: template }).replace("memory = 32", "\nmemory = 32\nmemory_max = 64\n");
  const alloc = await deploy("owned", main);
  await until("it has read the template", async () => (await logsOf(alloc)) === "first\n");
  await cluster.api("/v1/var/nomad/jobs/owned", { Items: { word: "second" } });
  await until("it has read it again", async () => (await logsOf(alloc)) === "first\nsecond\n");

  expect((await cluster.nomad("alloc", "fs", alloc.ID, "alloc/logs/own.log")).stdout).toBe("first\n");
  const { HostConfig } = await podman.api.call<Json>("GET", `/containers/main-${alloc.ID}/json`);
  expect([HostConfig.MemoryReservation, HostConfig.Memory]).toEqual([32 * 2 ** 20, 64 * 2 ** 20]);
});

test("a container that outlasts max_run_duration is ended, and its job has timed out", async () => {
  const group = `max_run_duration = "8s"\n${task("main", "sleep 600")}`;
  const file = cluster.file("slow.hcl", `job "slow" {\n type = "batch"\n group "g" {\n${group}\n}\n}`);
  expect(await cluster.exits(1, "job", "run", "--wait", file)).toContain('"slow": timed-out');
  await eventually(() => podman.containerNames()).toEqual([]);
});
