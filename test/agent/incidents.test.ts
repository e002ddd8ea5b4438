import { randomBytes } from "node:crypto";
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { bareReport } from "../../src/agent/control/bare-report.ts";
import { allocDir } from "../../src/agent/files/alloc-dir.ts";
import { addIncident, failureOf } from "../../src/agent/runner/incidents.ts";
import { newAllocProgress, newTaskProgress } from "../../src/agent/runner/progress.ts";
import { taskEvent } from "../../src/agent/runner/task-events.ts";
import { TaskRecord } from "../../src/agent/runner/task-record.ts";
import { reportRequestSchema } from "../../src/model/protocol/report.ts";
import { jobSpec } from "../region/world.ts";
import { temporaryFolder } from "../support/programs.ts";

const folder = temporaryFolder();
const dir = allocDir(folder, "one");
mkdirSync(dir.logs, { recursive: true });
afterAll(() => rmSync(folder, { recursive: true }));

const EXIT = taskEvent.terminated({ exitCode: 137, signal: 9, oomKilled: true });

const NODE = { fingerprint: { capacity: {} }, meta: {}, devices: { variablesFor: () => [] } };
const ASSIGNMENT = { id: "one", ports: [], cores: {} };

function taskWith(logs, progress = newTaskProgress(crypto.randomUUID()), tasks = new Map(), written = {}) {
  const { name } = progress;
  const Templates = [{ EmbeddedTmpl: "{{ .key }}", DestPath: "local/key" }];
  const job = { ...jobSpec({ task: { Name: name, Templates, ...written.task } }), ...written.job };
  const alloc = { dir, tasks, job, group: job.TaskGroups[0], node: NODE, assignment: ASSIGNMENT };
  for (const [index, text] of logs.entries()) writeFileSync(join(dir.logs, `${name}.stderr.${index}`), text);
  const task = new TaskRecord(alloc, progress, new Map());
  mkdirSync(task.dir.secrets, { recursive: true });
  tasks.set(name, task);
  return task;
}

function stderrWithout(value: string, log: string) {
  const task = taskWith([log]);
  task.concealed.add([value]);
  return failureOf(task, EXIT).stderr;
}

test("a failure has its cause, and the end of its stderr across a rotation", () => {
  expect(failureOf(taskWith(["old\n", "before\n", "after\n"]), EXIT, undefined, "no more")).toMatchObject({
    exitCode: 137,
    reason: 'Signal: 9, Exit Message: "OOM Killed"; no more',
    stderr: "before\nafter\n",
  });
  const unstarted = failureOf(taskWith(["of an earlier run"]), taskEvent.driverFailure("no such file"));
  expect([unstarted.reason, unstarted.stderr]).toEqual(["Driver Failure: no such file", undefined]);
});

test("a link in the log's place is not followed", () => {
  const task = taskWith([]);
  writeFileSync(join(folder, "outside"), "the agent's own");
  symlinkSync(join(folder, "outside"), join(dir.logs, `${task.name}.stderr.0`));
  expect(failureOf(task, EXIT)).toMatchObject({ exitCode: 137, stderr: undefined });
});

test("a secret is hidden wherever the log is cut, however long it is", () => {
  for (const bytes of [1500, 30_000]) {
    const secret = randomBytes(bytes).toString("hex");
    expect(stderrWithout(secret, `${`key ${secret}\n`.repeat(20)}gave up\n`)).toMatch(
      /^((key )?\[secret\]\n)+gave up\n$/,
    );
  }
});

test.each([
  ["user=app\npassword=hunter2\n", "cannot parse password=hunter2!", "cannot parse [secret]!"],
  ['{"hostname": "db", "password": "hunter2-3"}', "no hostname takes hunter2-3", "no hostname takes [secret]"],
  ["postgres://app:hunter2@db/shop", "wrong password hunter2", "wrong password [secret]"],
  ["eyJhbGciOiJF.eyJzdWIiOiIx.sig;pin=1234", "got eyJhbGciOiJF.eyJzdWIiOiIx.sig;pin=1234", "got [secret]"],
  ["eyJhbGciOiJF.eyJzdWIiOiIx.sig", "got eyJhbGciOiJF.eyJvdGhlciI6.other", "got [secret]"],
  ["user=app\npassword=hunter2\n", "app may not use hunter2", "app may not use [secret]"],
  [btoa("hunter2-decoded"), "bad key hunter2-decoded", "bad key [secret]"],
  ["hunter2", `sent Basic ${btoa("app:hunter2")}`, "sent Basic YXBwOm[secret]I="],
  ["hunter2", `sent ${btoa("hunter2")}`, "sent [secret]g=="],
  ["hunter2", "cannot reach postgres://app:from-elsewhere@db", "cannot reach postgres://app:[secret]@db"],
])("no part of %j is told", (value, log, told) => {
  expect(stderrWithout(value, log)).toBe(told);
});

const artifact = (fields) => ({ task: { Artifacts: [{ GetterSource: "https://example.com/a", ...fields }] } });
const template = (EmbeddedTmpl, DestPath = "local/a") => ({ task: { Templates: [{ EmbeddedTmpl, DestPath }] } });
const command = (...args) => ({ task: { Config: { command: "app", args } } });

test.each([
  ...["PGPASSWORD", "MYSQL_PWD", "SECRET_KEY_BASE", "apiKey", "NOMAD_TOKEN"].map((name) => ({
    task: { Env: { [name]: "hunter2-3" } },
  })),
  { task: { Env: { DATABASE_URL: "postgres://app:hunter2-3@db/shop" } } },
  { task: { Env: { AUTH_URL: "https://login.example/a?token=hunter2-3" } } },
  { task: { Env: { WEBHOOK_URL: "hunter2-3" } } },
  { job: { Meta: { api_token: "hunter2-3" } } },
  { job: { Payload: btoa("hunter2-3") } },
  { job: { Payload: btoa('{"word": "hunter2-3"}') } },
  { task: { Driver: "docker", Config: { image: "app", auth: [{ username: "app", password: "hunter2-3" }] } } },
  command("--db-password=hunter2-3"),
  command("--token", "hunter2-3"),
  command("-c", "app --token 'hunter2-3' serve"),
  artifact({ GetterSource: "https://example.com/a?v=1&X-Amz-Signature=hunter2-3&b=2" }),
  artifact({ GetterHeaders: { Authorization: "Bearer hunter2-3" } }),
  template("db:\n  password: hunter2-3\n"),
  template('password = "hunter2-3"'),
  template("hunter2-3\n", "secrets/word"),
])("a secret that is written in the job is hidden: %j", (written) => {
  const task = taskWith(["app refused hunter2-3!"], undefined, undefined, written);
  expect(failureOf(task, EXIT).stderr).toBe("app refused [secret]!");
  expect(failureOf(task, taskEvent.driverFailure("no hunter2-3")).reason).toBe("Driver Failure: no [secret]");
});

test("so is a token that is meant for a secret's plugin", () => {
  const Secrets = [{ Name: "db", Provider: "store", Path: "db", Env: { STORE_TOKEN: "hunter2-3" } }];
  const task = taskWith([], undefined, undefined, { task: { Secrets } });
  expect(failureOf(task, taskEvent.hookFailure("no hunter2-3")).reason).toMatch(/: no \[secret\]$/);
});

test("the job's other settings stay readable", () => {
  const Env = { HOST: "db.example", AUTHOR: "ops-team", PWD: "/srv/app", KEY_FILE: "/etc/key", USE_AUTH: "true" };
  const { task: files } = template("port = 5432\npassword = {{ .word }}\n", "secrets/app.conf");
  const log = `${Object.values(Env).join(" ")} port = 5432 invalid token: expired`;
  const task = { Env, ...files, ...command("-c", `echo '${log}' >&2`).task };
  expect(failureOf(taskWith([log], undefined, undefined, { task }), EXIT).stderr).toBe(log);
});

test("so do those that only describe a secret", () => {
  const Env = { AUTH_URL: "https://login.example/a", COOKIE_DOMAIN: "shop.example", SECRET_NAME: "database" };
  const log = Object.values(Env).join(" ");
  expect(failureOf(taskWith([log], undefined, undefined, { task: { Env } }), EXIT).stderr).toBe(log);
});

test("a secret that repeats itself is hidden to its end, also where it overlaps its own start", () => {
  expect(stderrWithout(`${"a".repeat(16_000)}-end`, `${"a".repeat(16_100)}-end!`)).toBe("[secret]!");
  expect(stderrWithout(`${"ab".repeat(10)}-end`, `got ${"ab".repeat(13)}-end!`)).toBe("got [secret]!");
});

test("what another task of the allocation has read is hidden too", () => {
  const tasks = new Map();
  taskWith([], undefined, tasks).concealed.add(["from-the-prestart"]);
  expect(failureOf(taskWith(["got from-the-prestart"], undefined, tasks), EXIT).stderr).toBe("got [secret]");
});

test("the next agent hides what the last one had read, and sends no stderr while it may not know all of that", async () => {
  const progress = newTaskProgress("keeper");
  const first = taskWith(["bad key hunter2\n"], progress);
  const toldByNextAgent = async (changes = {}) => {
    const task = taskWith([], { ...progress, ...changes });
    task.setSecrets(new Map([["secret.db.key", "of-a-block"]]));
    await task.concealed.restore();
    return failureOf(task, EXIT).stderr;
  };
  first.concealed.add(["hunter2"]);
  expect([await toldByNextAgent(), await toldByNextAgent({ variablesSeen: undefined })]).toEqual([
    undefined,
    undefined,
  ]);
  await first.concealed.save(false);
  expect(await toldByNextAgent()).toBe("bad key [secret]\n");
  first.concealed.add(["unsaved"]);
  expect(await toldByNextAgent()).toBeUndefined();
});

test("the end of a huge line is kept, and bytes that are not text make a valid report", () => {
  expect(failureOf(taskWith([`${"x".repeat(1e6)} no route\nbye\n`]), EXIT).stderr).toMatch(
    /^x{2000,} no route\nbye\n$/,
  );
  const progress = newAllocProgress();
  addIncident(progress, failureOf(taskWith([Buffer.concat([randomBytes(50_000), Buffer.from("\nbye")])]), EXIT));
  const reports = [{ ...bareReport("alloc", 1, "running"), incidents: progress.incidents }];
  expect(reportRequestSchema.parse({ reports }).reports[0].incidents[0].stderr).toMatch(/\nbye$/);
});

test.each(["界", "\u0001", "x"])("however often a task fails with a flood of %j, its report stays valid", (text) => {
  const [task, progress] = [taskWith([text.repeat(50_000)]), newAllocProgress()];
  for (let turn = 0; turn < 30; turn++) addIncident(progress, failureOf(task, EXIT));
  const report = { ...bareReport("alloc", 1, "running"), incidents: progress.incidents };
  expect(reportRequestSchema.safeParse({ reports: [report] }).error).toBeUndefined();
  expect(JSON.stringify(report).length).toBeLessThan(17_000);
  expect(progress.incidents.at(-1)).toMatchObject({ number: 30, stderr: expect.stringMatching(`^${text}{600,}$`) });
});
