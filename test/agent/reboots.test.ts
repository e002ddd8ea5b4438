import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { sendSignal } from "../support/processes.ts";
import { until } from "../support/until.ts";
import { powerOff } from "./power.ts";
import { allocationOnce, eventTypes, linesIn, MS, NO_RETRIES, shellTask, stopJob } from "./sketches.ts";

const DAY_MS = 86_400_000;

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }] });
});
afterAll(() => cluster?.stop());

function editNotes({ ID, NodeName }: Json, edit: (progress: Json) => void) {
  const path = join(cluster.dir, NodeName, "state", ID, "progress.json");
  const saved = JSON.parse(readFileSync(path, "utf8"));
  edit(saved.state);
  writeFileSync(path, JSON.stringify(saved));
}

const fromAnotherBoot = (progress: Json) => Object.assign(progress, { bootId: "another" });

/** A task that writes its name to the file `id`, and then does `rest`. */
function noting(id: string, name: string, rest: string, Lifecycle?: object) {
  return shellTask(name, `echo ${name} >> ${cluster.dir}/${id}; ${rest}`, { Lifecycle });
}

const linesOnce = (id: string, count: number) =>
  until(`${id} has ${count} lines`, () => linesIn(cluster, id).length >= count && linesIn(cluster, id));

function statesOnce(id: string, wanted: Record<string, string>) {
  return until(`the tasks of ${id} are in their states`, async () => {
    const [alloc] = await cluster.allocations(id);
    return Object.entries(wanted).every(([name, state]) => alloc.TaskStates[name].State === state) && alloc;
  });
}

test("a reboot repeats the whole lifecycle, and a restart of the agent repeats nothing", async () => {
  const Tasks = [
    noting("whole", "before", "true", { Hook: "prestart" }),
    noting("whole", "side", "exec sleep 600", { Hook: "prestart", Sidecar: true }),
    noting("whole", "main", "exec sleep 600"),
    noting("whole", "after", "true", { Hook: "poststart" }),
    noting("whole", "last", "true", { Hook: "poststop" }),
  ];
  const settled = { before: "dead", side: "running", main: "running", after: "dead" };
  await cluster.submit({ id: "whole", group: { Tasks, ...NO_RETRIES } });
  await statesOnce("whole", settled);
  await linesOnce("whole", 4);
  await powerOff(cluster, "a");
  await cluster.startAgent({ name: "a" });
  const again = (await linesOnce("whole", 8)).slice(4);
  expect(again.toSorted()).toEqual(["after", "before", "main", "side"]);
  expect(again.indexOf("before")).toBeLessThan(again.indexOf("main"));

  await statesOnce("whole", settled);
  await cluster.restart("a");
  await stopJob(cluster, "whole");
  await allocationOnce(cluster, "whole", "complete");
  expect(linesIn(cluster, "whole").slice(8)).toEqual(["last"]);
});

test("a batch group's finished work is not done twice, even if no agent saw it finish", async () => {
  const awaiting = (name: string) => `until [ -e ${cluster.dir}/${name} ]; do sleep 0.05; done`;
  const Tasks = [
    noting("parts", "before", "true", { Hook: "prestart" }),
    noting("parts", "early", "true"),
    noting("parts", "unseen", awaiting("first")),
    noting("parts", "late", awaiting("second")),
  ];
  await cluster.submit({ id: "parts", type: "batch", group: { Tasks, ...NO_RETRIES } });
  const { ID } = await statesOnce("parts", { early: "dead", unseen: "running", late: "running" });
  await linesOnce("parts", 4);
  await cluster.kill("a");
  cluster.file("first", "");
  const exitFile = join(cluster.dir, "a/state", ID, "tasks/unseen/run/exit");
  await until("its exit is recorded", () => readFileSync(exitFile, "utf8").trim() === "0");
  await powerOff(cluster, "a");
  cluster.file("second", "");
  await cluster.startAgent({ name: "a" });
  await allocationOnce(cluster, "parts", "complete");
  expect(linesIn(cluster, "parts").slice(4)).toEqual(["before", "late"]);
});

test("a task that an orderly shutdown ended has not failed, and one that was resting rests no longer", async () => {
  const before = (id: string) => noting(id, "before", "true", { Hook: "prestart" });
  const [main] = cluster.job({ id: "orderly" }).TaskGroups[0].Tasks;
  await cluster.submit({ id: "orderly", type: "batch", group: { Tasks: [before("orderly"), main], ...NO_RETRIES } });
  const Tasks = [before("resting"), noting("resting", "main", "exit 1")];
  await cluster.submit({ id: "resting", group: { Tasks, RestartPolicy: { Delay: 600_000 * MS } } });
  const [{ pid }] = await cluster.runsOn(["a"], "orderly");
  await until("it rests", async () => eventTypes((await cluster.allocations("resting"))[0]).includes("Restarting"));
  const allocations = [...(await cluster.allocations("orderly")), ...(await cluster.allocations("resting"))];

  await cluster.kill("a");
  sendSignal(pid, "SIGTERM");
  await cluster.runsOn([], "orderly");
  for (const alloc of allocations) editNotes(alloc, fromAnotherBoot);
  await cluster.startAgent({ name: "a" });
  await cluster.runsOn(["a"], "orderly");
  expect(linesIn(cluster, "orderly")).toEqual(["before", "before"]);
  expect(await linesOnce("resting", 4)).toEqual(["before", "main", "before", "main"]);
});

test("times of day that version 0.1.0 saved, under a clock that was ahead, delay nothing", async () => {
  await cluster.submit({ id: "ahead" });
  const alloc = await allocationOnce(cluster, "ahead", "running");
  await cluster.runsOn(["a"], "ahead");
  await powerOff(cluster, "a");
  const tomorrowMs = Date.now() + DAY_MS;
  editNotes(alloc, (progress) => {
    delete progress.bootId;
    const [task] = progress.tasks;
    Object.assign(task.state, { state: "pending", lastRestartAtMs: tomorrowMs });
    Object.assign(task, { handle: null, notBeforeMs: tomorrowMs + 100, window: { startMs: tomorrowMs, failures: 1 } });
  });
  await cluster.startAgent({ name: "a" });
  await until("it has started again", () => cluster.started("ahead").length === 2);
});

test("a clock that jumps delays no restart, and the region goes on hearing reports", async () => {
  const offsetFile = cluster.file("offset", `${DAY_MS}`);
  const source = `const now = Date.now; Date.now = () => now() + Number(require("fs").readFileSync("${offsetFile}"));`;
  const env = { NODE_OPTIONS: `--require ${cluster.file("clock.cjs", source)}` };
  await cluster.startAgent({ name: "b", pool: "drifting", env });
  const RestartPolicy = { Attempts: 1, Delay: 10 * MS, Interval: 5000 * MS, Mode: "delay" };
  await cluster.submit({ id: "jumpy", job: { NodePool: "drifting" }, group: { RestartPolicy } });
  const crash = async () => {
    const [{ pid }] = await cluster.runsOn(["b"], "jumpy");
    const count = cluster.started("jumpy").length;
    sendSignal(pid, "SIGKILL");
    await until("it has started again", () => cluster.started("jumpy").length > count);
    await until("that is reported", async () => {
      const { State, Restarts } = (await cluster.allocations("jumpy"))[0].TaskStates.main;
      return State === "running" && Restarts === count;
    });
  };
  await crash();
  cluster.file("offset", `${-DAY_MS}`);
  await crash();

  // As if its notes were those of long ago.
  await cluster.kill("b");
  editNotes((await cluster.allocations("jumpy"))[0], (progress) => {
    progress.sequence = 1;
  });
  await cluster.startAgent({ name: "b" });
  await crash();
});
