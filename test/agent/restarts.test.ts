import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import {
  allocationOnce,
  eventMessages,
  eventTypes,
  linesIn,
  lingeringUntil,
  MS,
  shellTask,
  stopJob,
} from "./sketches.ts";

const SECOND = 1000 * MS;
const FOR_EVER = 600 * SECOND;

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }] });
});
afterAll(() => cluster?.stop());

const isListed = async (name: string) => (await cluster.api(`/v1/service/${name}`)).length > 0;
const setWord = (id: string, word: string) => cluster.api(`/v1/var/nomad/jobs/${id}`, { Items: { word } });
const restart = ({ ID }: Json, body: object = {}) => cluster.request(`/v1/client/allocation/${ID}/restart`, body);
const reread = ({ ID }: Json) => cluster.api(`/v1/allocation/${ID}`);

function wordTemplate(id: string) {
  return { EmbeddedTmpl: `{{ (nomadVar "nomad/jobs/${id}").word }}`, DestPath: "local/word", Splay: 0 };
}

/** A task with a template, and a service with a check that restarts it, in a group with a service. */
async function runListed(id: string, groupDelay: number, taskDelay: number, script?: string) {
  const checked = id.startsWith("group-check") ? "group" : "task";
  const Args = ["-c", `! rm ${cluster.dir}/${id}.sick`];
  const timing = { Interval: SECOND, Timeout: 30 * SECOND, CheckRestart: { Limit: 1, Grace: MS } };
  const check = { Name: "well", Type: "script", TaskName: "main", Command: "/bin/sh", Args, ...timing };
  const services = (level: string) => [{ Name: `${id}-${level}`, Checks: level === checked ? [check] : [] }];
  await setWord(id, "first");
  await cluster.submit({
    id,
    script,
    group: { ShutdownDelay: groupDelay, Services: services("group"), RestartPolicy: { Delay: 10 * MS } },
    task: {
      ShutdownDelay: taskDelay,
      KillTimeout: 60 * SECOND,
      Services: services("task"),
      Templates: [wordTemplate(id)],
    },
  });
  await bothListed(id, true);
  await cluster.runsOn(["a"], id);
  return allocationOnce(cluster, id, "running");
}

function bothListed(id: string, wanted: boolean) {
  return until(`the services of ${id} are ${wanted ? "" : "un"}listed`, async () => {
    return (await isListed(`${id}-group`)) === wanted && (await isListed(`${id}-task`)) === wanted;
  });
}

/** Beside a main task, one whose check fails once, so that it is restarted and then rests. */
async function runWithSickTask(id: string, Lifecycle?: object, TaskName = "") {
  const timing = { Interval: SECOND, Timeout: 30 * SECOND, CheckRestart: { Limit: 1, Grace: MS } };
  const Checks = [{ Type: "script", Command: "/bin/sh", Args: ["-c", `! rm ${cluster.dir}/${id}.sick`], ...timing }];
  const sick = shellTask("sick", "exec sleep 600", { Lifecycle, Services: [{ Name: `${id}-sick`, Checks }] });
  const Tasks = [shellTask("main", "exec sleep 600"), sick];
  const RestartPolicy = { Attempts: 1, Delay: FOR_EVER, Interval: 3 * FOR_EVER };
  await cluster.submit({ id, group: { Tasks, RestartPolicy, Services: [{ Name: id, TaskName }] } });
  await until("both are listed", async () => (await isListed(id)) && (await isListed(`${id}-sick`)));
  cluster.file(`${id}.sick`, "");
  return allocationOnce(cluster, id, "running");
}

const CAUSES: Record<string, (alloc: Json) => unknown> = {
  command: (alloc) => restart(alloc),
  "one-task": (alloc) => restart(alloc, { TaskName: "main" }),
  "all-tasks": (alloc) => restart(alloc, { AllTasks: true }),
  template: ({ JobID }) => setWord(JobID, "second"),
  "task-check": ({ JobID }) => cluster.file(`${JobID}.sick`, ""),
  "group-check": ({ JobID }) => cluster.file(`${JobID}.sick`, ""),
};

describe.concurrent("a deliberate restart", () => {
  test.each(Object.keys(CAUSES))("by %s unlists while the task still runs", async (cause) => {
    const id = `${cause}-held`;
    const alloc = await runListed(id, FOR_EVER, 0);
    const [first] = cluster.running(id);
    const caused = CAUSES[cause]?.(alloc);
    await bothListed(id, false);
    expect(cluster.running(id)).toEqual([first]);
    const reply = await caused;
    if (reply instanceof Response) await reply.body?.cancel();
  });

  test.each(Object.keys(CAUSES))("by %s waits out both delays, and lists again", async (id) => {
    const alloc = await runListed(id, SECOND, SECOND);
    const caused = CAUSES[id]?.(alloc);
    await until("it has started again", () => cluster.started(id).length === 2);
    await until("that is reported", async () => eventTypes(await reread(alloc)).includes("Restarting"));
    await bothListed(id, true);

    const events: Json[] = (await reread(alloc)).TaskStates.main.Events;
    const timeOf = (type: string) => events.find(({ Type }) => Type === type).Time;
    expect(timeOf("Terminated") - timeOf("Restart Signaled")).toBeGreaterThan(1.9 * SECOND);
    const reply = await caused;
    if (reply instanceof Response) expect(await reply.json()).toEqual({ Index: 0 });
  });

  test("keeps its caller's connection busy during a long delay, and gives way to a stop", async () => {
    const alloc = await runListed("patient", FOR_EVER, 0);
    const reader = (await restart(alloc, { AllTasks: true })).body?.getReader();
    for (const _ of [1, 2]) expect(Buffer.from((await reader?.read())?.value).toString()).toMatch(/^ +$/);
    expect(cluster.running("patient")).toHaveLength(1);

    await cluster.api("/v1/job/patient?no_shutdown_delay=true", undefined, "DELETE");
    await allocationOnce(cluster, "patient", "complete");
    expect(cluster.started("patient")).toHaveLength(1);
    await reader?.cancel();
  });

  test("starts nothing again once its allocation is told to stop", async () => {
    const alloc = await runListed("overtaken", 4 * SECOND, 0, lingeringUntil(cluster, "told"));
    const reply = restart(alloc);
    await bothListed("overtaken", false);
    await stopJob(cluster, "overtaken");
    await until("its node has heard", async () => eventTypes(await reread(alloc)).includes("Killing"));
    cluster.file("told", "");
    await allocationOnce(cluster, "overtaken", "complete");
    expect(cluster.started("overtaken")).toHaveLength(1);
    await (await reply).text();
  });

  test("of one task leaves its sibling's service listed", async () => {
    const Tasks = ["one", "two"].map((Name) => shellTask(Name, "exec sleep 600", { Services: [{ Name }] }));
    await cluster.submit({ id: "pair", group: { Tasks, ShutdownDelay: FOR_EVER, Services: [{ Name: "both" }] } });
    await until("all are listed", async () => (await isListed("one")) && (await isListed("two")));
    const reply = await restart(await allocationOnce(cluster, "pair", "running"), { TaskName: "one" });
    await until("two are unlisted", async () => !(await isListed("one")) && !(await isListed("both")));
    expect(await isListed("two")).toBe(true);
    await reply.body?.cancel();
  });

  test("of a sidecar keeps the group's service away only until the sidecar has stopped", async () => {
    const alloc = await runWithSickTask("shipped", { Hook: "poststart", Sidecar: true });
    await until("the sidecar rests", async () => eventTypes(await reread(alloc), "sick").includes("Restarting"));
    await until("the service is back", () => isListed("shipped"));
    expect((await reread(alloc)).TaskStates.sick.State).toBe("pending");
  });

  test("of the task that a group's service names keeps it away until that task is back", async () => {
    const alloc = await runWithSickTask("named", undefined, "sick");
    await until("the task rests", async () => eventTypes(await reread(alloc), "sick").includes("Restarting"));
    expect(await isListed("named")).toBe(false);
    await (await restart(alloc, { TaskName: "sick" })).text();
    await until("the service is back", () => isListed("named"));
  });

  test("does not repeat batch work that finishes by itself during the delay", async () => {
    const script = `echo run >> ${cluster.dir}/once; until [ -e ${cluster.dir}/finish ]; do sleep 0.05; done`;
    await cluster.submit({ id: "once", type: "batch", script, task: { ShutdownDelay: FOR_EVER } });
    const alloc = await allocationOnce(cluster, "once", "running");
    const reply = restart(alloc);
    await until("it waits", async () => eventTypes(await reread(alloc)).includes("Waiting for shutdown delay"));
    cluster.file("finish", "");
    await allocationOnce(cluster, "once", "complete");
    expect(linesIn(cluster, "once")).toEqual(["run"]);
    await (await reply).text();
  });

  test("repeats batch work that answers its signal with a success", async () => {
    const script = `trap 'exit 0' INT; echo run >> ${cluster.dir}/twice; while :; do sleep 0.05; done`;
    await cluster.submit({ id: "twice", type: "batch", script });
    await until("it runs", () => linesIn(cluster, "twice").length === 1);
    await (await restart(await allocationOnce(cluster, "twice", "running"))).text();
    await until("it runs again", () => linesIn(cluster, "twice").length === 2);
  });

  test("that has to wait for its turn says so", async () => {
    await setWord("queue", "first");
    const task = { Templates: [wordTemplate("queue")], ShutdownDelay: FOR_EVER };
    await cluster.submit({ id: "queue", count: 2, task });
    await until("it is deployed", async () => (await cluster.api("/v1/job/queue/deployment")).Status === "successful");
    await setWord("queue", "second");
    const waiting = await until("one of them waits", async () =>
      (await cluster.allocations("queue")).find((alloc) => {
        return eventTypes(alloc).includes("Restart Waiting") && !eventTypes(alloc).includes("Restart Signaled");
      }),
    );
    expect(eventMessages(waiting)).toMatch(/re-rendered; the restart waits for its turn under update.max_parallel/);
  });
});

test("a restart that one agent began is finished by the next", async () => {
  const Tasks = [
    shellTask("init", `echo init >> ${cluster.dir}/order`, { Lifecycle: { Hook: "prestart" } }),
    shellTask("main", `echo main >> ${cluster.dir}/order; exec sleep 600`),
  ];
  const group = { Tasks, ShutdownDelay: 4 * SECOND, Services: [{ Name: "handed" }], RestartPolicy: { Attempts: 0 } };
  await cluster.submit({ id: "handed", group });
  await until("it runs", () => linesIn(cluster, "order").length === 2);
  const alloc = await allocationOnce(cluster, "handed", "running");
  const reply = restart(alloc, { AllTasks: true }).then((answer) => answer.text());
  await until("it waits", async () => eventTypes(await reread(alloc)).includes("Waiting for shutdown delay"));
  await cluster.restart("a");
  await reply;
  await until("it runs again", () => linesIn(cluster, "order").length === 4);
  expect(linesIn(cluster, "order")).toEqual(["init", "main", "init", "main"]);
  await until("it is listed again", () => isListed("handed"));
});

test("batch work that finishes during a restart's delay is not repeated by the next agent", async () => {
  const script = `echo run >> ${cluster.dir}/unseen; until [ -e ${cluster.dir}/unseen.go ]; do sleep 0.05; done`;
  await cluster.submit({ id: "unseen", type: "batch", script, task: { ShutdownDelay: FOR_EVER } });
  const alloc = await allocationOnce(cluster, "unseen", "running");
  const reply = restart(alloc).then((answer) => answer.text());
  await until("it waits", async () => eventTypes(await reread(alloc)).includes("Waiting for shutdown delay"));
  await cluster.kill("a");
  cluster.file("unseen.go", "");
  await cluster.startAgent({ name: "a" });
  await allocationOnce(cluster, "unseen", "complete");
  expect(linesIn(cluster, "unseen")).toEqual(["run"]);
  await reply;
});
