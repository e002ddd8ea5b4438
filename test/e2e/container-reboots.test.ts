import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { allocationOnce, allocPath, NO_RETRIES, shellTask, stopJob } from "../agent/sketches.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { BUSYBOX, Podman } from "../support/podman.ts";
import { sendSignal } from "../support/processes.ts";
import { until } from "../support/until.ts";

let podman: Podman;
let cluster: Cluster;

beforeAll(async () => {
  podman = await Podman.start();
  cluster = await Cluster.start();
  await podman.forward(Number(new URL(cluster.url).port));
  const under = [...podman.inNetwork, "--mount"];
  await cluster.startAgent({ name: "a", drivers: ["docker"], env: { DOCKER_HOST: podman.host }, under });
});
afterAll(async () => {
  await podman?.stop();
  await cluster?.stop();
});

/** A container that writes its name to the allocation's file `order`, between `first` and `rest`. */
function noting(name: string, first: string, rest: string, fields: object = {}, image = BUSYBOX) {
  const args = ["sh", "-c", `${first}; echo ${name} >> /alloc/data/order; ${rest}`];
  return shellTask(name, "", { Driver: "docker", Config: { image, args, network_mode: "host" }, ...fields });
}

const AWAIT_GO = "until [ -e /alloc/data/go ]; do sleep 0.1; done";
const orderOf = (alloc: Json) =>
  readFileSync(allocPath(cluster, alloc, "alloc/data/order"), "utf8")
    .trim()
    .split("\n");
const containerOf = ({ ID }: Json) => `main-${ID}`;

/** Runs a prestart task and a main one, which answers SIGTERM with the exit code. */
async function run(id: string, type: "service" | "batch", exitCode = 0) {
  const Tasks = [
    noting("before", "true", "true", { Lifecycle: { Hook: "prestart" } }),
    noting("main", `trap 'exit ${exitCode}' TERM`, AWAIT_GO),
  ];
  await cluster.submit({ id, type, group: { Tasks, ...NO_RETRIES } });
  return until("its main task runs", async () => {
    const [alloc] = await cluster.allocations(id);
    return alloc.TaskStates.main.State === "running" && orderOf(alloc).length === 2 && alloc;
  });
}

function editNotes({ ID }: Json, edit: (progress: Json) => void) {
  const path = join(cluster.dir, "a/state", ID, "progress.json");
  const saved = JSON.parse(readFileSync(path, "utf8"));
  edit(saved.state);
  writeFileSync(path, JSON.stringify(saved));
}

const fromAnotherBoot = (progress: Json) => Object.assign(progress, { bootId: "another" });

async function startsOver(alloc: Json) {
  await until(`${alloc.JobID} has started over`, () => orderOf(alloc).length === 4);
  expect(orderOf(alloc)).toEqual(["before", "main", "before", "main"]);
}

async function finish(alloc: Json) {
  await stopJob(cluster, alloc.JobID);
  await allocationOnce(cluster, alloc.JobID, "complete");
}

test("containers that were killed with their agent start over, though the boot id is the same", async () => {
  const alloc = await run("killed", "service");
  await cluster.kill("a");
  await podman.command("kill", containerOf(alloc));
  await cluster.startAgent({ name: "a" });
  await startsOver(alloc);
  await finish(alloc);
});

test("a reboot is noticed in the notes of version 0.1.0, which have no boot id", async () => {
  const alloc = await run("upgraded", "service");
  await cluster.kill("a");
  await podman.command("stop", containerOf(alloc));
  editNotes(alloc, (progress) => {
    delete progress.bootId;
    for (const { state } of progress.tasks) for (const event of state.events) event.atMs = 1;
  });
  await cluster.startAgent({ name: "a" });
  await startsOver(alloc);
  await finish(alloc);
});

test("an orderly reboot repeats the batch work that it stopped, and none that had finished", async () => {
  const [calm, alarmed, done] = await Promise.all([
    run("calm", "batch"),
    run("alarmed", "batch", 1),
    run("done", "batch"),
  ]);
  await cluster.kill("a");
  writeFileSync(allocPath(cluster, done, "alloc/data/go"), "");
  await podman.command("wait", containerOf(done));
  await podman.command("stop", "--all");
  for (const alloc of [calm, alarmed, done]) editNotes(alloc, fromAnotherBoot);
  await cluster.startAgent({ name: "a" });
  await Promise.all([calm, alarmed].map(startsOver));
  await allocationOnce(cluster, "done", "complete");
  expect(orderOf(done)).toEqual(["before", "main"]);
  await Promise.all([calm, alarmed].map(finish));
});

test("the agent still stops batch work with its image's signal", async () => {
  const image = "localhost/interruptible:1";
  await podman.command("import", "--change", "STOPSIGNAL SIGUSR1", join(podman.dir, "busybox.tar"), image);
  const main = noting("main", "trap 'echo told >> /alloc/data/order; exit' USR1", AWAIT_GO, {}, image);
  await cluster.submit({ id: "gentle", type: "batch", group: { Tasks: [main] } });
  const alloc = await allocationOnce(cluster, "gentle", "running");
  await until("it has set its trap", () => orderOf(alloc).length === 1);
  await finish(alloc);
  expect(orderOf(alloc)).toEqual(["main", "told"]);
});

test("batch work whose exit the engine never saw, as in a loss of power, is run again", async () => {
  const alloc = await run("unplugged", "batch");
  const pids = await podman.command("inspect", "--format", "{{.State.ConmonPid}} {{.State.Pid}}", containerOf(alloc));
  await cluster.kill("a");
  await podman.killService();
  for (const pid of pids.trim().split(" ")) sendSignal(Number(pid), "SIGKILL");
  // Podman takes the absence of this file, which it keeps in memory, for a new boot.
  rmSync(join(podman.dir, "tmp/alive"));
  await podman.startService();
  editNotes(alloc, fromAnotherBoot);
  await cluster.startAgent({ name: "a" });
  await startsOver(alloc);
});
