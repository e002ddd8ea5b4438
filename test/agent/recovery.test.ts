import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { isAlive, listProcesses, processTrees, sendSignal } from "../support/processes.ts";
import { until } from "../support/until.ts";
import {
  allocationOnce,
  allocPath,
  eventMessages,
  eventTypes,
  linesIn,
  MS,
  NO_RETRIES,
  stdoutOf,
  stopJob,
} from "./sketches.ts";

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }] });
});

afterAll(() => cluster?.stop());

const awaitFile = (name: string) => `until [ -e ${cluster.dir}/${name} ]; do sleep 0.05; done`;

test("a task outlives its agent, keeps logging, and is stopped by the next", async () => {
  const { ID } = await cluster.node("a");
  await cluster.submit({ id: "lasting", script: `${awaitFile("speak")}; echo still here; exec sleep 600` });
  const alloc = await allocationOnce(cluster, "lasting", "running");
  await cluster.kill("a", "SIGTERM");
  cluster.file("speak", "");
  await until("it logs", () => stdoutOf(cluster, alloc) === "still here\n");

  await cluster.startAgent({ name: "a" });
  expect((await cluster.node("a")).ID).toBe(ID);
  await stopJob(cluster, "lasting");
  expect(eventMessages(await allocationOnce(cluster, "lasting", "complete"))).toContain("Exit Code: 130, Signal: 2");
  expect(cluster.started("lasting")).toHaveLength(1);
  expect(cluster.running("lasting")).toEqual([]);
});

test("a task that exits while the agent is away keeps its exit code, and is not run again", async () => {
  await cluster.submit({ id: "brief", type: "batch", script: `${awaitFile("leave")}; exit 42`, group: NO_RETRIES });
  await cluster.runsOn(["a"], "brief");
  await cluster.kill("a");
  cluster.file("leave", "");
  await cluster.runsOn([], "brief");
  await cluster.startAgent({ name: "a" });
  expect(eventMessages(await allocationOnce(cluster, "brief", "failed"))).toContain("Exit Code: 42");
  expect(cluster.started("brief")).toHaveLength(1);
});

test("a stop that one agent began is finished by the next, with no second signal", async () => {
  const script = `trap 'echo INT >> ${cluster.dir}/signals' INT; touch ${cluster.dir}/trapping; while :; do sleep 0.05; done`;
  await cluster.submit({ id: "stubborn", script, task: { KillTimeout: 4000 * MS } });
  await until("it has its trap", () => existsSync(join(cluster.dir, "trapping")));
  await stopJob(cluster, "stubborn");
  await until("the stop is reported", async () =>
    eventTypes((await cluster.allocations("stubborn"))[0]).includes("Killing"),
  );
  await cluster.restart("a");
  const alloc = await allocationOnce(cluster, "stubborn", "complete");
  expect(eventTypes(alloc).slice(3)).toEqual(["Killing", "Terminated", "Killed"]);
  expect(linesIn(cluster, "signals")).toEqual(["INT"]);
});

test("after a reboot a task starts again, and a stranger with its old pid is left alone", async () => {
  await cluster.submit({ id: "rebooted", group: NO_RETRIES });
  const alloc = await allocationOnce(cluster, "rebooted", "running");
  await cluster.runsOn(["a"], "rebooted");
  await cluster.kill("a");
  for (const { pid } of processTrees(({ commandLine }) => commandLine.includes(alloc.ID))) sendSignal(pid, "SIGKILL");
  await until("all has died", () => !listProcesses().some(({ commandLine }) => commandLine.includes(alloc.ID)));

  const stranger = cluster.launch(["sleep", "600"]);
  const notes = join(cluster.dir, "a/state", alloc.ID, "progress.json");
  writeFileSync(notes, readFileSync(notes, "utf8").replace(/"(pid|wrapperPid)":\d+/g, `"$1":${stranger.pid}`));
  await cluster.startAgent({ name: "a" });
  await until("it has started again", () => cluster.started("rebooted").length === 2);
  await stopJob(cluster, "rebooted");
  await allocationOnce(cluster, "rebooted", "complete");
  expect(isAlive(stranger.pid)).toBe(true);
});

test("without the control plane tasks restart, but for those that ask to be stopped", async () => {
  await cluster.submit({ id: "alone", group: { RestartPolicy: { Attempts: 5, Delay: 50 * MS } } });
  await cluster.submit({ id: "tethered", group: { Disconnect: { StopOnClientAfter: 500 * MS } } });
  const tether = { ...NO_RETRIES, Disconnect: { StopOnClientAfter: 500 * MS } };
  await cluster.submit({ id: "unfinished", type: "batch", group: tether });
  await cluster.runsOn(["a"], "unfinished");
  const [first] = await cluster.runsOn(["a"], "alone");
  await cluster.runsOn(["a"], "tethered");
  await cluster.kill("server");
  sendSignal(first?.pid ?? Number.NaN, "SIGKILL");
  await until("it has restarted", () => cluster.started("alone").length === 2);
  await cluster.runsOn([], "tethered");
  await cluster.runsOn([], "unfinished");

  await cluster.startServer();
  expect((await allocationOnce(cluster, "unfinished", "failed")).ClientDescription).toMatch(/stop_on_client_after/);
  await until("the restart is reported", async () => {
    const [alloc] = await cluster.allocations("alone");
    return alloc.TaskStates.main.Restarts === 1 && alloc.ClientStatus === "running";
  });
  await Promise.all([stopJob(cluster, "alone"), stopJob(cluster, "tethered")]);
});

test("a second agent on the same data directory is refused", async () => {
  const { code, stderr } = await cluster.drover("agent", "--server", cluster.url, "--data-dir", join(cluster.dir, "a"));
  expect([code, stderr]).toEqual([1, expect.stringMatching(/another agent \(pid \d+\) uses/)]);
});

test.each([
  [["--driver", "qemu"], /no driver "qemu"/],
  [["--node-pool", "a b", "--driver", "raw_exec"], /pool/],
  [["--reserved-ports", "9-1"], /--reserved-ports/],
  [["--host-volume", "data=/no/such/folder"], /does not exist/],
])("the flags %j are refused", async (flags, complaint) => {
  const { code, stderr } = await cluster.drover("agent", "--server", cluster.url, ...flags);
  expect([code, stderr]).toEqual([1, expect.stringMatching(complaint)]);
});

test("an ephemeral agent takes its tasks with it, and the next starts them again", async () => {
  await cluster.startAgent({ name: "b", pool: "brief", args: ["--ephemeral"] });
  await cluster.submit({ id: "tied", job: { NodePool: "brief" }, group: NO_RETRIES });
  await cluster.runsOn(["b"], "tied");
  await cluster.kill("b", "SIGINT");
  expect(cluster.running("tied")).toEqual([]);
  await cluster.startAgent({ name: "b" });
  await cluster.runsOn(["b"], "tied");
  expect(await cluster.allocations("tied")).toHaveLength(1);
});

test("with --drain-on-shutdown, SIGTERM moves the work away first", async () => {
  await cluster.startAgent({ name: "c", pool: "leaving", args: ["--drain-on-shutdown", "1m"] });
  await cluster.submit({ id: "moving", job: { NodePool: "leaving" } });
  await cluster.runsOn(["c"], "moving");
  await cluster.startAgent({ name: "d", pool: "leaving" });
  await cluster.kill("c", "SIGTERM");
  expect(cluster.running("moving").filter(({ node }) => node === "c")).toEqual([]);
  await cluster.runsOn(["d"], "moving");
});

test("only the latest finished allocations keep their folders", async () => {
  await cluster.startAgent({ name: "e", pool: "tidy", args: ["--keep-allocations", "1"] });
  const folders: string[] = [];
  for (const id of ["older", "newer"]) {
    await cluster.submit({ id, job: { NodePool: "tidy" } });
    await cluster.runsOn(["e"], id);
    await stopJob(cluster, id);
    folders.push(allocPath(cluster, await allocationOnce(cluster, id, "complete")));
  }
  await cluster.submit({ id: "newest", job: { NodePool: "tidy" } });
  await until("the older folder is gone", () => !existsSync(folders[0] ?? ""));
  expect(existsSync(folders[1] ?? "")).toBe(true);
});

test("a folder goes when the region collects its allocation, and a running one's stays", async () => {
  await cluster.submit({ id: "staying" });
  const staying = allocPath(cluster, await allocationOnce(cluster, "staying", "running"));
  for (const type of ["service", "batch"]) {
    const id = `collected-${type}`;
    await cluster.submit({ id, type, script: type === "batch" ? "true" : "exec sleep 600" });
    await until("it has started", () => cluster.started(id).length === 1);
    if (type === "service") await stopJob(cluster, id);
    const folder = allocPath(cluster, await allocationOnce(cluster, id, "complete"));
    expect(existsSync(folder)).toBe(true);
    await cluster.api("/v1/system/gc", {});
    await until("the folder is gone", () => !existsSync(folder));
  }
  expect(existsSync(staying)).toBe(true);
});
