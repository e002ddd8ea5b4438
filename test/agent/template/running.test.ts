import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cluster, type Json } from "../../support/cluster.ts";
import type { JobSketch } from "../../support/job-builder.ts";
import { until } from "../../support/until.ts";

const SECOND_NS = 1e9;
const QUICK_RESTARTS = { RestartPolicy: { Attempts: 50, Delay: 1e8, Interval: 600 * SECOND_NS, Mode: "delay" } };

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a", meta: { rack: "r1" } }] });
});
afterAll(() => cluster?.stop());

const put = (path: string, Items: Record<string, string>) => cluster.api(`/v1/var/${path}`, { Items });
const valueIn = (path: string) => `{{ (nomadVar "${path}").v }}`;
const logPath = (id: string) => join(cluster.dir, `${id}.log`);
const lines = (id: string) => (existsSync(logPath(id)) ? readFileSync(logPath(id), "utf8").trim().split("\n") : []);
const logs = (id: string, ...expected: string[]) =>
  until(`${id} logs ${expected}`, () => {
    expect(lines(id)).toEqual(expected);
    return true;
  });

/** By default the task logs `$V` as it starts, and each template is an environment file. */
function submit(id: string, templates: Json[], sketch: JobSketch = {}) {
  const Templates = templates.map((template) => ({ DestPath: "local/out", Envvars: true, Splay: 0, ...template }));
  return cluster.submit({ id, script: `echo "$V" >> ${logPath(id)}; exec sleep 600`, ...sketch, task: { Templates } });
}

async function taskFile(id: string, path = "local/out") {
  const [{ ID }] = await cluster.allocations(id);
  return join(cluster.dir, "a", "alloc", ID, "main", path);
}

const holds = (id: string, content: string, path?: string) =>
  until(`${id}'s file holds ${content}`, async () => readFileSync(await taskFile(id, path), "utf8") === content);

const stateWithEvent = (id: string, pattern: RegExp) =>
  until(`${id} has the event ${pattern}`, async () => {
    const state = (await cluster.allocations(id))[0].TaskStates.main;
    return state.Events.some((event: Json) => pattern.test(event.DisplayMessage)) && state;
  });

describe.concurrent("on a running cluster", () => {
  test("a task waits, visibly, for a variable, and restarts when it changes", async () => {
    await submit("waits", [{ EmbeddedTmpl: `V=${valueIn("waits")} {{ env "meta.rack" }}` }]);
    expect((await stateWithEvent("waits", /^Missing: variable waits$/)).State).toBe("pending");
    await put("waits", { v: "1" });
    await logs("waits", "1 r1");
    await put("waits", { v: "2" });
    await logs("waits", "1 r1", "2 r1");
  });

  test("the allocations of a group restart one at a time, each after the last is healthy", async () => {
    await put("turns", { v: "1" });
    const group = { Update: { MaxParallel: 1, MinHealthyTime: SECOND_NS } };
    await submit("turns", [{ EmbeddedTmpl: `V=${valueIn("turns")}` }], { count: 3, group });
    await until("it is deployed", async () => (await cluster.api("/v1/job/turns/deployment")).Status === "successful");
    await logs("turns", "1", "1", "1");
    await put("turns", { v: "2" });
    await logs("turns", "1", "1", "1", "2", "2", "2");
    // The agent's own times, as a task may be slow to note its start.
    const [first = 0, second = 0, third = 0] = await until("that is reported", async () => {
      const states = (await cluster.allocations("turns")).map(({ TaskStates }) => TaskStates.main);
      const restarted = states.filter(({ State, Restarts }) => State === "running" && Restarts === 1);
      return restarted.length === 3 && restarted.map(({ StartedAt }) => Date.parse(StartedAt)).sort((a, b) => a - b);
    });
    expect(Math.min(second - first, third - second)).toBeGreaterThan(900);
  });

  test("noop rewrites, signal signals, script runs and once stays, all with no restart", async () => {
    await put("modes", { v: "1" });
    const EmbeddedTmpl = `V=${valueIn("modes")}`;
    const ChangeScript = { Command: "/bin/sh", Args: ["-c", `cat local/script >> ${logPath("modes-script")}`] };
    const templates = [
      { EmbeddedTmpl, ChangeMode: "noop" },
      { EmbeddedTmpl, DestPath: "local/once", Once: true },
      { EmbeddedTmpl, DestPath: "local/signal", ChangeMode: "signal", ChangeSignal: "SIGUSR1" },
      { EmbeddedTmpl, DestPath: "local/script", ChangeMode: "script", ChangeScript },
    ].map((template) => ({ ...template, Envvars: false }));
    const log = `>> ${logPath("modes")}`;
    await submit("modes", templates, {
      script: `trap 'echo usr1 ${log}' USR1; echo up ${log}; while :; do sleep 0.2; done`,
    });
    await logs("modes", "up");
    await put("modes", { v: "2" });
    await Promise.all([logs("modes", "up", "usr1"), logs("modes-script", "V=2"), holds("modes", "V=2")]);
    await holds("modes", "V=1", "local/once");
    expect(cluster.started("modes")).toHaveLength(1);
  });

  test("a change script that outlasts its timeout fails the task, if asked to", async () => {
    await put("slow", { v: "1" });
    const ChangeScript = { Command: "/bin/sleep", Args: ["600"], Timeout: 2e8, FailOnError: true };
    await submit("slow", [{ EmbeddedTmpl: valueIn("slow"), Envvars: false, ChangeMode: "script", ChangeScript }]);
    await cluster.runsOn(["a"], "slow");
    await put("slow", { v: "2" });
    expect((await stateWithEvent("slow", /failed to run script .* more than 200 ms/)).Failed).toBe(true);
  });

  test("wait holds a change back until its maximum, but not the first rendering", async () => {
    await put("settles", { v: "1" });
    const EmbeddedTmpl = `V=${valueIn("settles")}`;
    await submit("settles", [
      { EmbeddedTmpl, DestPath: "local/long", Wait: { Min: 600 * SECOND_NS, Max: 600 * SECOND_NS } },
      { EmbeddedTmpl, ChangeMode: "noop", Wait: { Min: 2e8, Max: 4e8 } },
    ]);
    await logs("settles", "1");
    await put("settles", { v: "2" });
    await holds("settles", "V=2");
    await holds("settles", "V=1", "local/long");
  });

  test("a source template, `file`, permissions and binary output", async () => {
    const Templates = [
      { SourcePath: "${NOMAD_ALLOC_DIR}/source", DestPath: "secrets/a/b", LeftDelim: "[[", RightDelim: "]]" },
      { EmbeddedTmpl: '{{ base64Decode "/wCA" }}', DestPath: "${NOMAD_TASK_DIR}/bytes", Perms: "600" },
    ];
    const source = cluster.file("source", '\ufeff[[ file "local/bytes" | base64Encode ]]');
    const Job: Json = cluster.job({ id: "files", task: { Templates } });
    const Config = { command: "/bin/cp", args: [source, "${NOMAD_ALLOC_DIR}/source"] };
    Job.TaskGroups[0].Tasks.push({ Name: "fetch", Driver: "raw_exec", Lifecycle: { Hook: "prestart" }, Config });
    await cluster.api("/v1/jobs", { Job });
    await cluster.runsOn(["a"], "files");
    await holds("files", "/wCA", "secrets/a/b");
    expect(statSync(await taskFile("files", "local/bytes")).mode & 0o777).toBe(0o600);
  });

  test.each([
    ["syntax", { EmbeddedTmpl: "\n{{ nope }}" }, /local\/out: line 2, column 4: function "nope" is not defined/],
    ["env", { EmbeddedTmpl: "no assignment" }, /line 1 of the output is not NAME=value/],
    ["outside", { EmbeddedTmpl: '{{ file "../../../../processes" }}' }, /escapes the allocation's folder/],
    ["source", { SourcePath: "local/none" }, /there is no source file local\/none/],
  ])("a fault at the first rendering fails the task: %s", async (id, template, reason) => {
    await submit(id, [template]);
    await stateWithEvent(id, reason);
    await until("it has failed", async () => (await cluster.allocations(id))[0].ClientStatus === "failed");
    expect(cluster.started(id)).toEqual([]);
  });

  test.each([
    ["removed", false, "rm local/out", ["fresh", "fresh"]],
    ["edited", false, "echo edited > local/out", ["fresh", "edited"]],
    ["rerendered", true, "echo edited > local/out", ["fresh", "fresh"]],
  ])("a restart finds a file that was %s, with render_templates = %s", async (id, RenderTemplates, spoil, expected) => {
    const script = `cat local/out >> ${logPath(id)}; test -e local/again && exec sleep 600; touch local/again; ${spoil}`;
    const group = { RestartPolicy: { ...QUICK_RESTARTS.RestartPolicy, RenderTemplates } };
    await submit(id, [{ EmbeddedTmpl: "fresh\n", Envvars: false }], { script, group });
    await logs(id, ...expected);
  });

  test("a folder that the task has swapped for a link is not written through", async () => {
    await put("linked", { v: "1" });
    const script = `rm -r local/conf; ln -s ${cluster.dir} local/conf; echo up >> ${logPath("linked")}; exec sleep 600`;
    await submit("linked", [{ EmbeddedTmpl: `V=${valueIn("linked")}`, DestPath: "local/conf/escaped" }], { script });
    await logs("linked", "up");
    await put("linked", { v: "2" });
    await stateWithEvent("linked", /escapes the allocation's folder/);
    expect(existsSync(join(cluster.dir, "escaped"))).toBe(false);
  });

  test("data that breaks a template, or goes away, leaves the task on its last output", async () => {
    await put("breaks", { v: "1" });
    await submit("breaks", [{ EmbeddedTmpl: 'V={{ (nomadVar "breaks").v | parseInt }}' }]);
    await logs("breaks", "1");
    await put("breaks", { v: "one" });
    await stateWithEvent("breaks", /not a 64-bit integer; the last output stays/);
    await cluster.api("/v1/var/breaks", undefined, "DELETE");
    await stateWithEvent("breaks", /^Missing: variable breaks$/);
    await put("breaks", { v: "3" });
    await logs("breaks", "1", "3");
  });

  test("a template follows a service as it comes and goes", async () => {
    const EmbeddedTmpl = '{{ range service "blue.web" }}{{ .Node }}:{{ .Port }}{{ else }}none{{ end }}';
    await submit("client", [{ EmbeddedTmpl, Envvars: false, ChangeMode: "noop" }]);
    await holds("client", "none");
    const group = {
      Networks: [{ ReservedPorts: [{ Label: "http", Value: 28_123 }] }],
      Services: [{ Name: "web", PortLabel: "http", Tags: ["blue"] }],
    };
    await cluster.submit({ id: "web", group });
    await holds("client", "a:28123");
    await cluster.api("/v1/job/web", undefined, "DELETE");
    await holds("client", "none");
  });
});

test("after an agent's restart, only the templates whose data changed meanwhile restart their tasks", async () => {
  await Promise.all([put("same", { v: "1" }), put("moved", { v: "1" }), put("marker", { v: "1" })]);
  await submit("same", [
    { EmbeddedTmpl: `V=${valueIn("same")}\nAT={{ timestamp "15:04:05.000" }}` },
    { EmbeddedTmpl: valueIn("marker"), DestPath: "local/marker", Envvars: false, ChangeMode: "noop" },
  ]);
  await submit("moved", [{ EmbeddedTmpl: `V=${valueIn("moved")}` }]);
  await Promise.all([logs("same", "1"), logs("moved", "1")]);
  const before = readFileSync(await taskFile("same"), "utf8");

  await cluster.kill("a");
  await Promise.all([put("moved", { v: "2" }), put("marker", { v: "2" })]);
  await cluster.startAgent({ name: "a" });
  await Promise.all([logs("moved", "1", "2"), holds("same", "2", "local/marker")]);
  expect(readFileSync(await taskFile("same"), "utf8")).toBe(before);
  expect(cluster.started("same")).toHaveLength(1);
});

test("after an agent's restart, a task's services and script checks still have its templates' environment", async () => {
  const check = { Type: "script", Command: "/bin/sh", Interval: SECOND_NS, Timeout: 10 * SECOND_NS };
  const Checks = [{ ...check, Args: ["-c", `echo "[$V]" >> ${logPath("kept")}`] }];
  const Templates = [{ EmbeddedTmpl: "V=rendered", DestPath: "secrets/env", Envvars: true }];
  await cluster.submit({ id: "kept", task: { Templates, Services: [{ Name: "kept", Tags: ["${V}"], Checks }] } });
  await until("the check has run", () => lines("kept").length > 0);

  await cluster.restart("a");
  const { length } = lines("kept");
  await until("the check has run again", () => lines("kept").length > length + 1);
  expect(new Set(lines("kept"))).toEqual(new Set(["[rendered]"]));
  expect((await cluster.api("/v1/service/kept"))[0].Tags).toEqual(["rendered"]);
});

test("with the server away, even a restarted agent restarts a task on its last output", async () => {
  await put("alone", { v: "1" });
  await submit("alone", [{ EmbeddedTmpl: `V=${valueIn("alone")}`, DestPath: "secrets/env" }], {
    group: QUICK_RESTARTS,
  });
  await logs("alone", "1");
  const crash = () => process.kill(cluster.started("alone").at(-1)?.pid ?? Number.NaN, "SIGKILL");

  await cluster.kill("server");
  crash();
  await logs("alone", "1", "1");
  await cluster.kill("a");
  const rejoined = cluster.startAgent({ name: "a" });
  crash();
  await logs("alone", "1", "1", "1");

  await cluster.startServer();
  await rejoined;
  await put("alone", { v: "2" });
  await logs("alone", "1", "1", "1", "2");
});
