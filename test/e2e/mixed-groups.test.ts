// Sandboxed tasks in a group's network and beside containers. The node runs in Podman's network, and not the machine's.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { allocationOnce, allocPath, NO_RETRIES, stdoutOf, stopJob } from "../agent/sketches.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { BUSYBOX, Podman } from "../support/podman.ts";
import { run } from "../support/programs.ts";
import { until } from "../support/until.ts";

let podman: Podman;
let cluster: Cluster;

beforeAll(async () => {
  [podman, cluster] = await Promise.all([Podman.start(), Cluster.start()]);
  await podman.forward(Number(new URL(cluster.url).port));
  const engine = { env: { DOCKER_HOST: podman.host }, under: podman.inNetwork };
  await cluster.startAgent({ name: "a", drivers: ["docker", "exec"], ...engine });
});

afterAll(async () => {
  await cluster?.stop();
  await podman?.stop();
});

function task(Name: string, Driver: string, script: string, Resources: Json = { CPU: 50, MemoryMB: 32 }) {
  const Config = { command: "sh", args: ["-c", script], ...(Driver === "docker" && { image: BUSYBOX }) };
  return { Name, Driver, Config, Resources, KillSignal: "SIGKILL" };
}

const SERVE = "hostname > /local/index.html; exec busybox httpd -f -p 80 -h /local";
const FETCH = "until busybox wget -Y off -qO- http://127.0.0.1; do sleep 0.1; done; exec sleep 600";
const BRIDGE = [{ Mode: "bridge", Hostname: "inside", DynamicPorts: [{ Label: "http", To: 80 }] }];

async function start(id: string, group: Json) {
  await cluster.submit({ id, group: { ...NO_RETRIES, ...group } });
  return allocationOnce(cluster, id, "running");
}

async function stop(id: string) {
  await stopJob(cluster, id);
  await allocationOnce(cluster, id, "complete");
}

test("exec tasks share a bridge network with a mapped port, which outlives the agent and goes with them", async () => {
  const Tasks = [task("web", "exec", SERVE), task("main", "exec", `echo $NOMAD_ALLOC_INTERFACE_http; ${FETCH}`)];
  const alloc = await start("bridged", { Networks: BRIDGE, Tasks });
  const [{ Value: port }] = alloc.AllocatedResources.Shared.Ports;
  await until("its sibling is answered", () => stdoutOf(cluster, alloc) === "eth0\ninside\n");
  await expect(podman.get("http://127.0.0.1:80")).rejects.toThrow();
  await cluster.restart("a");
  expect(await podman.get(`http://127.0.0.1:${port}`)).toBe("inside\n");

  await stop("bridged");
  await until("its namespace is gone", () => !existsSync(join(cluster.dir, "a/state", alloc.ID, "network-namespace")));
  expect((await run([...podman.inNetwork, "iptables-save"])).stdout).not.toContain(alloc.ID);
});

test("an exec task joins a container's network, and the container is kept off reserved cores", async () => {
  const alloc = await start("mixed", {
    Networks: BRIDGE,
    Tasks: [task("web", "docker", SERVE), task("main", "exec", FETCH)],
  });
  await until("the container answers", () => stdoutOf(cluster, alloc) === "inside\n");

  const { State } = await podman.api.call<Json>("GET", `/containers/web-${alloc.ID}/json`);
  const cores = () => /Cpus_allowed_list:\s*(\S+)/.exec(readFileSync(`/proc/${State.Pid}/status`, "utf8"))?.[1];
  const all = cores();
  await start("owner", { Tasks: [task("main", "exec", "exec sleep 600", { Cores: 1, MemoryMB: 32 })] });
  expect(cores()).not.toBe(all);
  await stop("owner");
  await until("it has every core again", () => cores() === all);
  await stop("mixed");
});

test("a container that stays out of its group's network publishes its port itself", async () => {
  const outsider = task("web", "docker", SERVE);
  const Config = { ...outsider.Config, network_mode: "bridge", hostname: "outside", ports: ["outer"] };
  const Networks = [{ ...BRIDGE[0], DynamicPorts: ["http", "outer"].map((Label) => ({ Label, To: 80 })) }];
  const alloc = await start("split", { Networks, Tasks: [{ ...outsider, Config }, task("main", "docker", SERVE)] });
  for (const { Label, Value } of alloc.AllocatedResources.Shared.Ports) {
    const answer = await until(`${Label} answers`, () => podman.get(`http://127.0.0.1:${Value}`));
    expect(answer).toBe(Label === "outer" ? "outside\n" : "inside\n");
  }
  await stop("split");
});

test("the history has the stderr of a container and a sandbox that fail while their agent is away", async () => {
  const script = String.raw`until [ -e /alloc/data/go ]; do sleep 0.1; done; seq 3000 >&2
    printf '\033[31mrefused\033[0m %s\n\377\033]0;title\007' "$(cat /local/key)" >&2; echo failing; exit 9`;
  const EmbeddedTmpl = '{{ with nomadVar "nomad/jobs/away" }}{{ .key }}{{ end }}';
  const Templates = [{ EmbeddedTmpl, DestPath: "local/key", Once: true }];
  const drivers = ["docker", "exec"];
  await cluster.api("/v1/var/nomad/jobs/away", { Items: { key: "correct-horse" } });
  const groups = drivers.map((Name) => ({
    Name,
    ...NO_RETRIES,
    Tasks: [{ ...task("main", Name, script), Templates }],
  }));
  await cluster.submit({ id: "away", type: "batch", job: { TaskGroups: groups } });
  const allocs = await until("both run", async () => {
    const running = (await cluster.allocations("away")).filter(({ ClientStatus }) => ClientStatus === "running");
    return running.length === 2 && running;
  });

  await cluster.kill("a");
  for (const alloc of allocs) writeFileSync(allocPath(cluster, alloc, "alloc/data/go"), "");
  const sandboxed = allocs.find(({ TaskGroup }) => TaskGroup === "exec");
  await until("the sandbox has failed", () => stdoutOf(cluster, sandboxed) === "failing\n");
  await cluster.restart("a");
  await until("the run has failed", async () => (await cluster.api("/v1/job/away")).Status === "dead");

  const text = await cluster.exits(0, "history", "--job", "away", "--type", "failure", "--since", "yesterday");
  for (const name of drivers) {
    const stderr = String.raw`(.*stderr \| \d+\n){8}.*stderr \| refused \[secret\]\n.*stderr \| \uFFFD\n`;
    expect(text).toMatch(new RegExp(String.raw`Task main of ${name}\[0\] failed with exit code 9.*\n${stderr}`));
  }
});
