import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, existsSync, readFileSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { zipSync } from "fflate";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { powerOff } from "../agent/power.ts";
import { allocationOnce, allocPath, eventMessages, linesIn, shellTask, stdoutOf, stopJob } from "../agent/sketches.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { BUSYBOX, Podman } from "../support/podman.ts";
import { mountsBelow, unmountBelow } from "../support/processes.ts";
import { run } from "../support/programs.ts";
import { until } from "../support/until.ts";

const [DAEMON, STRANGER, NOBODY] = [1, 12_345, 65_534];
const TMPFS_MAGIC = 0x01021994;
const Templates = [{ EmbeddedTmpl: "hunter2", DestPath: "secrets/password" }];

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }] });
  chmodSync(cluster.dir, 0o755);
});
afterAll(() => cluster?.stop());

/** The user is in `nobody`'s group, as many system accounts are. */
async function canRead(uid: number, path: string) {
  const { code, output } = await run(["setpriv", `--reuid=${uid}`, `--regid=${NOBODY}`, "--clear-groups", "cat", path]);
  if (code !== 0) expect(output).toContain("Permission denied");
  return code === 0;
}

const mountsOf = (alloc: Json) => mountsBelow(allocPath(cluster, alloc));

async function runTasks(id: string, Tasks: Json[], fields: object = {}) {
  await cluster.submit({ id, group: { Tasks }, ...fields });
  const alloc = await allocationOnce(cluster, id, "running");
  await until("all have spoken", () => Tasks.every(({ Name }) => stdoutOf(cluster, alloc, Name).endsWith("\n")));
  return alloc;
}

function keeper(name: string, fields: object = {}) {
  const script = `cp $NOMAD_SECRETS_DIR/password $NOMAD_TASK_DIR && cp local/password $NOMAD_ALLOC_DIR/data/${name} &&
    cp local/password own && cp own secrets/own && cat secrets/own; echo; exec sleep 600`;
  return shellTask(name, script, { Templates, ...fields });
}

const filesOf = (alloc: Json, task: string) =>
  [`${task}/secrets/password`, `${task}/local/password`, `alloc/data/${task}`, `alloc/logs/${task}.stdout.0`].map(
    (path) => allocPath(cluster, alloc, path),
  );

const readable = (uid: number, paths: string[]) => Promise.all(paths.map((path) => canRead(uid, path)));

test("tasks of different users share their group's folder, and nobody else reads anything", async () => {
  const Tasks = [keeper("one", { User: "nobody" }), keeper("two", { User: "daemon" }), keeper("three")];
  const alloc = await runTasks("users", Tasks);
  for (const { Name } of Tasks) {
    expect(stdoutOf(cluster, alloc, Name)).toBe("hunter2\n");
    expect(await readable(STRANGER, filesOf(alloc, Name))).toEqual([false, false, false, false]);
  }
  expect(await readable(NOBODY, filesOf(alloc, "one"))).toEqual([true, true, true, true]);
  expect(await readable(DAEMON, filesOf(alloc, "one"))).toEqual([false, false, true, true]);
  expect(await readable(DAEMON, filesOf(alloc, "three"))).toEqual([false, false, true, true]);
  expect(statSync(allocPath(cluster, alloc, "one"))).toMatchObject({ uid: NOBODY, mode: 0o41700 });
  expect(statSync(allocPath(cluster, alloc)).uid).toBe(0);

  const other = await runTasks("other", [keeper("main")]);
  expect(await readable(NOBODY, filesOf(other, "main"))).toEqual([false, false, false, false]);
});

/** Stops the agent, and puts the folders as version 0.1.0 had them. */
async function leaveOpen(alloc: Json) {
  await cluster.kill(alloc.NodeName);
  const reopen = (path: string, mode: number) => {
    spawnSync("setfacl", ["--remove-all", path]);
    chownSync(path, 0, 0);
    chmodSync(path, mode);
  };
  reopen(allocPath(cluster, alloc), 0o755);
  for (const task of Object.keys(alloc.TaskStates)) reopen(allocPath(cluster, alloc, task), 0o1777);
}

test("the folders of running tasks that were left open, with secrets on disk, are closed in place", async () => {
  const alloc = await runTasks("open", [keeper("main", { User: "nobody" })]);
  await leaveOpen(alloc);
  unmountBelow(allocPath(cluster, alloc));
  writeFileSync(allocPath(cluster, alloc, "main/secrets/password"), "hunter2");
  expect(await readable(STRANGER, filesOf(alloc, "main"))).not.toContain(false);

  await cluster.startAgent({ name: "a" });
  await until("it is closed", async () => !(await readable(STRANGER, filesOf(alloc, "main"))).includes(true));
  expect(await readable(NOBODY, filesOf(alloc, "main"))).not.toContain(false);
  await cluster.api(`/v1/client/allocation/${alloc.ID}/restart`, {});
  await until("it has read its secret again", () => stdoutOf(cluster, alloc) === "hunter2\nhunter2\n");
});

/** It starts as root, and has a worker that runs as each of these users. */
function dropper(uids: number[], fields: object = {}) {
  const worker = (uid: number) =>
    `setpriv --reuid=${uid} --regid=${uid} --clear-groups sh -c 'echo up; exec sleep 600' &`;
  const script = `${uids.map(worker).join(" ")} exec sleep 600`;
  return shellTask("main", script, { Templates, ...fields });
}

const secretOf = (alloc: Json, task = "main") => allocPath(cluster, alloc, `${task}/secrets/password`);
const whoReads = (path: string) => Promise.all([NOBODY, DAEMON, STRANGER].map((uid) => canRead(uid, path)));

test.each([
  ["one", [NOBODY], [true, false, false]],
  ["two", [NOBODY, DAEMON], [true, true, false]],
])("a running task that has become %s of the users keeps its folders as they are closed", async (id, uids, readers) => {
  const alloc = await runTasks(id, [dropper(uids)]);
  await until("the workers run", () => stdoutOf(cluster, alloc) === "up\n".repeat(uids.length));
  await leaveOpen(alloc);
  await cluster.startAgent({ name: "a" });
  await until("it is closed", () => (statSync(allocPath(cluster, alloc)).mode & 0o007) === 0);
  expect(await whoReads(secretOf(alloc))).toEqual(readers);

  await cluster.restart("a");
  await cluster.api(`/v1/client/allocation/${alloc.ID}/restart`, {});
  await until("they run again", () => stdoutOf(cluster, alloc) === "up\n".repeat(2 * uids.length));
  expect(await whoReads(secretOf(alloc))).toEqual(readers);
});

test("a new task that becomes another user names it as a template's owner", async () => {
  const alloc = await runTasks("named", [dropper([DAEMON], { Templates: [{ ...Templates[0], Uid: DAEMON }] })]);
  expect(await whoReads(secretOf(alloc))).toEqual([false, true, false]);
});

describe("on a file system without ACLs", () => {
  const job = { NodePool: "plain" };
  beforeAll(async () => {
    execFileSync("mount", ["--mkdir", "-t", "ramfs", "none", `${cluster.dir}/plain`]);
    await cluster.startAgent({ name: "plain", pool: "plain", args: ["--disk", "10000"] });
  });

  test("a task with a user runs, is closed in place, and restarts", async () => {
    const alloc = await runTasks("alone", [keeper("main", { User: "daemon" })], { job });
    await leaveOpen(alloc);
    await cluster.startAgent({ name: "plain" });
    await until("it is closed", async () => !(await readable(STRANGER, filesOf(alloc, "main"))).includes(true));
    await cluster.api(`/v1/client/allocation/${alloc.ID}/restart`, {});
    await until("it has read its secret again", () => stdoutOf(cluster, alloc) === "hunter2\nhunter2\n");
  });

  test("tasks of different users each keep their secrets, and are told that the shared folder is passable", async () => {
    const Tasks = [keeper("one", { User: "nobody" }), keeper("two", { User: "daemon" }), keeper("three")];
    const alloc = await runTasks("mixed", Tasks, { job });
    expect(Tasks.map(({ Name }) => stdoutOf(cluster, alloc, Name))).toEqual(Array(3).fill("hunter2\n"));
    expect(await whoReads(secretOf(alloc, "one"))).toEqual([true, false, false]);
    expect(await whoReads(secretOf(alloc, "two"))).toEqual([false, true, false]);
    expect(await whoReads(secretOf(alloc, "three"))).toEqual([false, false, false]);
    expect(eventMessages(alloc, "one")).toContain("Other users of the machine can reach alloc/");
  });
});

test("what stays mounted when a data directory is deleted is unmounted by the next agent", async () => {
  await cluster.startAgent({ name: "wiped", pool: "wiped" });
  const alloc = await runTasks("wiped", [keeper("main")], { job: { NodePool: "wiped" } });
  await cluster.kill("wiped");
  spawnSync("rm", ["-rf", `${cluster.dir}/wiped`]);
  expect(mountsOf(alloc)).toHaveLength(1);
  await cluster.launchAgent({ name: "wiped" });
  await until("it is unmounted", () => mountsOf(alloc).length === 0);
});

test("secrets are in memory, limited only where the job says so, and gone at the end", async () => {
  const fill = "head -c 20000000 /dev/zero > secrets/large && echo fits || echo full; exec sleep 600";
  const Resources = { CPU: 20, MemoryMB: 16, SecretsMB: 2 };
  const alloc = await runTasks("sizes", [
    shellTask("free", fill, { Resources: { CPU: 20, MemoryMB: 64 } }),
    shellTask("sized", fill, { Resources }),
  ]);
  expect([stdoutOf(cluster, alloc, "free"), stdoutOf(cluster, alloc, "sized")]).toEqual(["fits\n", "full\n"]);
  const { blocks, bsize } = statfsSync(allocPath(cluster, alloc, "sized/secrets"));
  expect(blocks * bsize).toBe(2 * 2 ** 20);

  await cluster.restart("a");
  expect(mountsOf(alloc)).toHaveLength(2);
  await stopJob(cluster, "sizes");
  await allocationOnce(cluster, "sizes", "complete");
  expect(mountsOf(alloc)).toEqual([]);
  expect(existsSync(allocPath(cluster, alloc, "free/secrets"))).toBe(false);
});

test("a folder is collected even if something is still mounted in it", async () => {
  await cluster.submit({ id: "left", type: "batch", script: "true" });
  const alloc = await allocationOnce(cluster, "left", "complete");
  const secrets = allocPath(cluster, alloc, "main/secrets");
  execFileSync("mount", ["--mkdir", "-t", "tmpfs", "none", secrets]);
  await cluster.api("/v1/system/gc", {});
  await until("its folder is gone", () => !existsSync(allocPath(cluster, alloc)));
});

test("an ephemeral agent leaves nothing mounted", async () => {
  await cluster.startAgent({ name: "brief", pool: "brief", args: ["--ephemeral"] });
  const alloc = await runTasks("brief", [keeper("main")], { job: { NodePool: "brief" } });
  expect(mountsOf(alloc)).toHaveLength(1);
  await cluster.kill("brief", "SIGINT");
  expect(mountsOf(alloc)).toEqual([]);
});

test("an agent that may not mount keeps secrets on disk, closed, and tells a job that sized them", async () => {
  await cluster.startAgent({
    name: "weak",
    pool: "weak",
    under: ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"],
  });
  const Resources = { CPU: 20, MemoryMB: 16, SecretsMB: 2 };
  const alloc = await runTasks("weak", [keeper("main", { Resources })], { job: { NodePool: "weak" } });
  expect([stdoutOf(cluster, alloc), mountsOf(alloc)]).toEqual(["hunter2\n", []]);
  expect(await readable(STRANGER, filesOf(alloc, "main"))).not.toContain(true);
  expect(eventMessages(alloc)).toContain("The secrets folder is on disk");
});

test("after a reboot, all that was in secrets comes back", async () => {
  const report = `echo $(ls secrets) >> ${cluster.dir}/found; exec sleep 600`;
  const Tasks = [
    shellTask("before", "echo made > ../main/secrets/made", { Lifecycle: { Hook: "prestart" } }),
    shellTask("main", report, {
      Templates: [...Templates, { EmbeddedTmpl: "once", DestPath: "secrets/once", Once: true }],
      Identity: { File: true },
      DispatchPayload: { File: "../secrets/payload" },
    }),
  ];
  await cluster.submit({ id: "again", type: "batch", group: { Tasks }, job: { ParameterizedJob: {} } });
  const { DispatchedJobID } = await cluster.api("/v1/job/again/dispatch", { Payload: btoa("given") });
  await until("it has run", () => linesIn(cluster, "found").length === 1);
  await powerOff(cluster, "a");
  await cluster.startAgent({ name: "a" });
  await until("it has run again", () => linesIn(cluster, "found").length === 2);
  expect(linesIn(cluster, "found")).toEqual(Array(2).fill("api.sock made nomad_token once password payload"));
  const alloc = await allocationOnce(cluster, DispatchedJobID, "running");
  expect(readFileSync(allocPath(cluster, alloc, "main/secrets/payload"), "utf8")).toBe("given");
  expect(mountsOf(alloc)).toHaveLength(2);
});

test("after a reboot an artifact in secrets is fetched again, and one on disk is not", async () => {
  const requests: string[] = [];
  const archive = zipSync({ "keys/key": Buffer.from("zipped ") });
  const server = createServer(({ url = "" }, reply) => {
    requests.push(url);
    reply.end(url.endsWith(".zip") ? archive : "plain ");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const Artifacts = [
    { GetterSource: `${origin}/a.zip`, RelativeDest: "secrets" },
    { GetterSource: `${origin}/b`, RelativeDest: "${NOMAD_SECRETS_DIR}/b", GetterMode: "file" },
    { GetterSource: `${origin}/c` },
  ];
  const script = `echo $(cat secrets/keys/key secrets/b local/c) >> ${cluster.dir}/fetched; exec sleep 600`;
  await cluster.submit({ id: "fetching", script, task: { Artifacts } });
  await until("it has run", () => linesIn(cluster, "fetched").length === 1);
  await powerOff(cluster, "a");
  await cluster.startAgent({ name: "a" });
  await until("it has run again", () => linesIn(cluster, "fetched").length === 2);
  expect(linesIn(cluster, "fetched")).toEqual(Array(2).fill("zipped plain plain"));
  expect(requests).toEqual(["/a.zip", "/b", "/c", "/a.zip", "/b"]);
});

test.each([
  ["nothing", {}, 1],
  ["a key", { "secrets/key": Buffer.from("key") }, 2],
])("after a reboot an artifact that put %s in secrets leaves the task's data alone", async (_, inSecrets, fetches) => {
  let requests = 0;
  const server = createServer((_request, reply) => {
    requests++;
    reply.end(zipSync({ "local/db": Buffer.from("seed "), ...inSecrets }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const GetterSource = `http://127.0.0.1:${(server.address() as AddressInfo).port}/a.zip`;
  const id = `seeded${fetches}`;
  const script = `echo row >> local/db; echo $(cat local/db secrets/key) >> ${cluster.dir}/${id}; exec sleep 600`;
  await cluster.submit({ id, script, task: { Artifacts: [{ GetterSource, RelativeDest: "." }] } });
  await until("it has run", () => linesIn(cluster, id).length === 1);
  await powerOff(cluster, "a");
  await cluster.startAgent({ name: "a" });
  await until("it has run again", () => linesIn(cluster, id).length === 2);
  const key = fetches === 2 ? " key" : "";
  expect(linesIn(cluster, id)).toEqual([`seed row${key}`, `seed row row${key}`]);
  expect(requests).toBe(fetches);
});

describe("a container's user reads its secrets", () => {
  let podman: Podman;
  beforeAll(async () => {
    podman = await Podman.start();
    await podman.forward(Number(new URL(cluster.url).port));
  });
  afterAll(() => podman?.stop());

  test.each([
    ["from memory, where the engine sees the agent's mounts", "together", ["--mount"], true],
    ["from disk, where it does not", "apart", [], false],
  ])("%s", async (_, name, flags, isInMemory) => {
    const [env, under] = [{ DOCKER_HOST: podman.host }, [...podman.inNetwork, ...flags]];
    await cluster.startAgent({ name, pool: name, drivers: ["docker"], env, under });
    const script =
      "echo $(cp /secrets/password /secrets/own && cat /secrets/own && stat -f -c ' %t' /secrets); sleep 600";
    const Config = { image: BUSYBOX, args: ["sh", "-c", script] };
    const task = shellTask("main", "", { Driver: "docker", Config, User: "1234", KillSignal: "SIGKILL", Templates });
    const alloc = await runTasks(name, [task], { job: { NodePool: name } });

    const ownType = isInMemory ? TMPFS_MAGIC : statfsSync(cluster.dir).type;
    expect(stdoutOf(cluster, alloc)).toBe(`hunter2 ${ownType.toString(16)}\n`);
    expect(await canRead(1234, allocPath(cluster, alloc, "alloc/logs/main.stdout.0"))).toBe(false);
    expect(await podman.containerNames()).toEqual([`main-${alloc.ID}`]);
    await stopJob(cluster, name);
    await allocationOnce(cluster, name, "complete");
  });
});
