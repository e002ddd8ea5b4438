// The drivers `exec` and `java`, and the limits of all three process drivers. It needs root, bubblewrap and a JDK.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, readdirSync, readFileSync, readlinkSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { findLayout } from "../../src/agent/cgroups/find-layout.ts";
import { expandRanges } from "../../src/agent/machine/cores.ts";
import { allocationOnce, allocPath, eventMessages, NO_RETRIES, stdoutOf, stopJob } from "../agent/sketches.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { listProcesses } from "../support/processes.ts";
import { until } from "../support/until.ts";

const SYSTEM = ["/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr"];

const DEVICES = `/dev/drover-test-${process.pid}`;

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start();
  mkdirSync(join(cluster.dir, "volume"));
  chmodSync(join(cluster.dir, "volume"), 0o777);
  chmodSync(cluster.dir, 0o755);
  // The node shows the very folder that holds its own data and settings.
  const shown = [...SYSTEM.map((path) => `"${path}" = "${path}"`), `"${cluster.dir}" = "/shown"`];
  mkdirSync(DEVICES);
  const zeros = ["0", "1"].map((id) => {
    execFileSync("mknod", ["-m", "666", `${DEVICES}/${id}`, "c", "1", "5"]);
    return `instance "${id}" { paths = ["${DEVICES}/${id}"] }`;
  });
  const config = `client {\n chroot_env {\n ${shown.join("\n")}\n }\n device "test/zero/z" {\n ${zeros.join("\n")}\n }\n }`;
  const args = ["--config", cluster.file("agent.hcl", config), "--host-volume", `data=${cluster.dir}/volume`];
  await cluster.startAgent({ name: "a", drivers: ["raw_exec", "exec", "java"], args });
});
afterAll(async () => {
  await cluster?.stop();
  rmSync(DEVICES, { recursive: true, force: true });
});

function task(script: string, { config = {}, ...fields }: Json = {}) {
  return { Driver: "exec", Config: { command: "sh", args: ["-c", script], ...config }, ...fields };
}

async function batch(id: string, fields: Json, status = "complete", group: Json = {}) {
  await cluster.submit({ id, type: "batch", task: fields, group: { ...NO_RETRIES, ...group } });
  return allocationOnce(cluster, id, status);
}

async function service(id: string, fields: Json, group: Json = {}) {
  await cluster.submit({ id, task: fields, group: { ...NO_RETRIES, ...group } });
  return allocationOnce(cluster, id, "running");
}

function says(alloc: Json, text: string) {
  return until(`it has said ${text}`, () => stdoutOf(cluster, alloc).includes(text));
}

function pidOf(commandLine: string) {
  return listProcesses().find(
    (each) => each.commandLine.trim().endsWith(commandLine) && !each.commandLine.includes("-c"),
  )?.pid;
}

function execIn(alloc: Json, script: string) {
  return cluster.nomad("alloc", "exec", "-i=false", "-t=false", alloc.ID, "sh", "-c", script);
}

function cgroupsOf(alloc: Json) {
  const names = findLayout().mounts.flatMap((mount) => readdirSync(join(mount, "drover.slice")));
  return names.filter((name) => name.startsWith(alloc.ID));
}

describe("an exec task", () => {
  const CAPABILITIES = "grep -E '^(Cap(Eff|Bnd)|NoNewPrivs)' /proc/self/status | cut -f2 | xargs";
  let neighbour: Json;

  beforeAll(async () => {
    const script = `trap 'echo hangup' HUP; sleep 7001 & echo "$(cat secrets/key) $(cat /etc/app.conf)"; while :; do wait; done`;
    const Templates = [
      { EmbeddedTmpl: "hunter2", DestPath: "secrets/key", Perms: "0600" },
      { EmbeddedTmpl: "configured", DestPath: "/etc/app.conf" },
    ];
    const check = { Name: "who", Type: "script", Command: "id", Args: ["-un"], Interval: 1e9, Timeout: 5e9 };
    const Services = [{ Name: "neighbour", Checks: [check] }];
    neighbour = await service("neighbour", task(script, { Templates, Services, KillSignal: "SIGTERM" }));
    await says(neighbour, "hunter2 configured");
  });

  test("cannot see or signal its neighbour, or read its secrets or the agent's", async () => {
    const pid = await until("the neighbour sleeps", () => pidOf("sleep 7001"));
    const key = allocPath(cluster, neighbour, "main/secrets/key");
    cluster.file("plain", "visible\n");
    const paths = [
      key,
      key.replace(cluster.dir, "/shown"),
      "/shown/a/credential.json",
      "/shown/agent.hcl",
      "/etc/shadow",
    ];
    const script = `id -un; cat /shown/plain ${paths.join(" ")}; grep -l '700[1]' /proc/[0-9]*/cmdline
      kill -9 ${pid} && echo killed; touch /usr/planted && echo planted; echo mine > /own; ${CAPABILITIES}`;
    const alloc = await batch(
      "prying",
      task("", {
        config: { command: "pry", args: [] },
        Templates: [{ EmbeddedTmpl: `#!/bin/sh\n${script}`, DestPath: "local/pry" }],
      }),
    );
    expect(stdoutOf(cluster, alloc)).toBe("nobody\nvisible\n00000000a80405fb 00000000a80405fb 1\n");
    expect(readFileSync(allocPath(cluster, alloc, "main/own"), "utf8")).toBe("mine\n");
    expect(readFileSync(key, "utf8")).toBe("hunter2");
    expect(pidOf("sleep 7001")).toBe(pid);
  });

  test("outlives the agent, and then takes commands, terminals, signals and checks", async () => {
    const pid = pidOf("sleep 7001");
    await cluster.restart("a");
    const inside = `id -un; cat $NOMAD_SECRETS_DIR/key; echo; grep -l '700[1]' /proc/[0-9]*/cmdline | grep -c .; ${CAPABILITIES}; exit 7`;
    expect(await execIn(neighbour, inside)).toMatchObject({
      code: 7,
      stdout: "nobody\nhunter2\n2\n00000000a80405fb 00000000a80405fb 1\n",
    });
    const inTerminal = `stty rows 33 cols 99; nomad alloc exec ${neighbour.ID} sh -c 'tty; stty size'`;
    const terminal = await cluster.launch(["script", "-qec", inTerminal, "/dev/null"], { input: null }).ended;
    expect(terminal.stdout).toMatch(/\/dev\/pts\/0\s+33 99/);

    await cluster.api(`/v1/client/allocation/${neighbour.ID}/signal`, { Signal: "SIGHUP" });
    await says(neighbour, "hangup");
    await until("its check has run inside", async () =>
      JSON.stringify(await cluster.api(`/v1/client/allocation/${neighbour.ID}/checks`)).includes("nobody"),
    );
    const { MemoryStats } = (await cluster.api(`/v1/client/allocation/${neighbour.ID}/stats`)).ResourceUsage;
    expect(MemoryStats.Usage).toBeGreaterThan(100_000);
    expect(pidOf("sleep 7001")).toBe(pid);
  });

  test.each(["raw_exec", "exec"])("lives on while a %s task is killed for its memory", async (Driver) => {
    const greedy = "exec dd if=/dev/zero of=/dev/null bs=100M count=1";
    const killed = await batch(`greedy-${Driver}`, task(greedy, { Driver }), "failed");
    expect(eventMessages(killed)).toContain('Exit Code: 137, Signal: 9, Exit Message: "OOM Killed"');
    await batch(`unlimited-${Driver}`, task(greedy, { Driver, Resources: { CPU: 20, MemoryMB: 32, MemoryMaxMB: -1 } }));
    expect(pidOf("sleep 7001")).toBeDefined();
    expect(cgroupsOf(killed)).toEqual([]);
  });

  test("is kept off a core for as long as that is reserved", async () => {
    const coresOf = (pid?: number) =>
      /Cpus_allowed_list:\s*(\S+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
    const pid = pidOf("sleep 7001");
    const all = coresOf(pid);
    const Resources = { Cores: 1, MemoryMB: 16 };
    const owner = await service(
      "owner",
      task("echo has $NOMAD_CPU_CORES; exec sleep 7002", { Driver: "raw_exec", Resources }),
    );
    const reserved = coresOf(await until("it sleeps", () => pidOf("sleep 7002")));
    await says(owner, `has ${reserved}\n`);
    const later = await batch("later", task("grep Cpus_allowed_list /proc/self/status | cut -f2"));
    expect(stdoutOf(cluster, later).trim()).toBe(coresOf(pid));
    expect(expandRanges(`${coresOf(pid)}`)).toEqual(expandRanges(`${all}`).filter((core) => `${core}` !== reserved));
    await stopJob(cluster, "owner");
    await until("it has every core again", () => coresOf(pid) === all);
  });

  test("takes all that it forked, and its cgroup, along when it stops", async () => {
    expect(cgroupsOf(neighbour)).not.toEqual([]);
    await stopJob(cluster, "neighbour");
    expect(eventMessages(await allocationOnce(cluster, "neighbour", "complete"))).toContain("Signal: 15");
    expect(pidOf("sleep 7001")).toBeUndefined();
    expect(cgroupsOf(neighbour)).toEqual([]);
  });
});

test("a raw_exec task's daemon ends with it, though it has left its session and its environment", async () => {
  await batch(
    "forker",
    task("setsid env -i sh -c 'touch local/up; exec sleep 7003' & until [ -e local/up ]; do sleep 0.01; done", {
      Driver: "raw_exec",
    }),
  );
  expect(pidOf("sleep 7003")).toBeUndefined();
});

test("a raw_exec task has its oom_score_adj, and lacks its denied_envvars", async () => {
  const config = { oom_score_adj: 321, denied_envvars: ["SECRET_*", "PATH"] };
  const script = "cat /proc/self/oom_score_adj; env | grep -e ^SECRET -e ^PATH=";
  const Env = { SECRET_KEY: "a", SECRETARY: "b" };
  const alloc = await batch("scrubbed", task(script, { Driver: "raw_exec", User: "nobody", config, Env }));
  expect(stdoutOf(cluster, alloc)).toBe("321\nSECRETARY=b\n");
});

test("volumes are mounted, even in the machine's folders, and the options hold", async () => {
  const VolumeMounts = [
    { Volume: "data", Destination: "/srv/app/data" },
    { Volume: "data", Destination: "/usr/share/app/data", ReadOnly: true },
  ];
  const script = `echo kept > /srv/app/data/file; cat /usr/share/app/data/file; touch /usr/share/app/data/x /usr/share/x
    ls /usr/share/app/data /usr/share/x; pwd; id -un; grep CapEff /proc/self/status; grep -e name -e search /etc/resolv.conf`;
  const config = { work_dir: "/local/work", cap_drop: ["all"], cap_add: ["net_bind_service"] };
  const Networks = [{ DNS: { Servers: ["192.0.2.1"], Searches: ["a.test", "b.test"] } }];
  const group = { Volumes: { data: { Type: "host", Source: "data" } }, Networks };
  const alloc = await batch("mounts", task(script, { config, VolumeMounts, User: "daemon" }), "complete", group);
  expect(stdoutOf(cluster, alloc).trim().split("\n")).toEqual([
    ...["kept", "/usr/share/app/data:", "file", "/local/work", "daemon", "CapEff:\t0000000000000400"],
    ...["nameserver 192.0.2.1", "search a.test b.test"],
  ]);
  expect(readdirSync(join(cluster.dir, "volume"))).toEqual(["file"]);
});

test.each([
  ["user.denylist", { User: "0" }],
  ["allow_caps", { config: { cap_add: ["sys_admin"] } }],
  ["allow_host_modes", { config: { pid_mode: "host" } }],
  ['binary "no-such-program" could not be found', { config: { command: "no-such-program" } }],
])("a task that cannot run is told of %s", async (cause, fields) => {
  const alloc = await batch(cause.replace(/\W/g, ""), task("true", fields), "failed");
  expect(eventMessages(alloc)).toContain(cause);
});

test("a task starts again among the mount points of its last run, with only its own device", async () => {
  const script = `head -qc 3 ${DEVICES}/* | wc -c; test -e /tmp/ran || { touch /tmp/ran; exit 1; }`;
  const Resources = { CPU: 20, MemoryMB: 16, Devices: [{ Name: "zero" }] };
  const RestartPolicy = { Attempts: 1, Delay: 1e6, Interval: 600e9, Mode: "fail" };
  const alloc = await batch("again", task(script, { Resources, config: { cap_drop: ["all"] } }), "complete", {
    RestartPolicy,
  });
  expect(stdoutOf(cluster, alloc)).toBe("3\n3\n");
});

test("a task's device files are its own, so what it does to their modes stays with it", async () => {
  const script = `chmod 600 ${DEVICES}/* && head -c 3 ${DEVICES}/* | wc -c; stat -c %d:%i /dev/null`;
  const Resources = { CPU: 20, MemoryMB: 16, Devices: [{ Name: "zero" }] };
  const [read, inode] = stdoutOf(cluster, await batch("modes", task(script, { Resources }))).split("\n");
  expect(read).toBe("3");
  expect(["0", "1"].map((id) => statSync(`${DEVICES}/${id}`).mode & 0o777)).toEqual([0o666, 0o666]);
  const nodes = statSync("/dev/null");
  expect(inode).not.toBe(`${nodes.dev}:${nodes.ino}`);
});

test("a link that a run leaves at a mount point is not followed", async () => {
  const Tasks = [
    { Name: "before", ...task("ln -s /local /alloc/spot"), Lifecycle: { Hook: "prestart" } },
    { Name: "main", ...task("true"), VolumeMounts: [{ Volume: "data", Destination: "/alloc/spot/new" }] },
  ];
  const alloc = await batch("linked", {}, "failed", { Tasks, Volumes: { data: { Type: "host", Source: "data" } } });
  expect(eventMessages(alloc)).toContain("/alloc/spot is a link");
});

test("a real JVM runs a jar, and sizes itself by the task's memory", async () => {
  const source = `public class Hello { public static void main(String[] args) {
    boolean isSmall = Runtime.getRuntime().maxMemory() < 256 << 20;
    System.out.print(String.join(" ", System.getProperty("greeting"), args[0], System.getProperty("user.name"), isSmall ? "small" : "large"));
  } }`;
  cluster.file("Hello.java", source);
  const build = "javac Hello.java && jar --create --file hello.jar --main-class Hello Hello.class";
  expect(await cluster.launch(["sh", "-c", build]).ended).toMatchObject({ code: 0 });
  const Config = {
    jar_path: "/shown/hello.jar",
    jvm_options: ["-Dgreeting=hello"],
    cap_drop: ["all"],
    args: ["${NOMAD_JOB_ID}"],
  };
  const alloc = await batch("jvm", { Driver: "java", Config, Resources: { CPU: 500, MemoryMB: 256 } });
  expect(stdoutOf(cluster, alloc)).toBe("hello jvm nobody small");
  expect((await cluster.node("a")).Attributes["driver.java.version"]).toMatch(/^\d+/);
});

describe("a node with few capabilities and folders, and with host modes", () => {
  const NodePool = "narrow";

  async function batchThere(id: string, fields: Json, status = "complete") {
    await cluster.submit({ id, type: "batch", job: { NodePool }, task: fields, group: NO_RETRIES });
    return allocationOnce(cluster, id, status);
  }

  beforeAll(async () => {
    const shown = ["/bin", "/lib", "/lib64", "/etc/hosts"].map((path) => `"${path}" = "${path}"`);
    const config = `client {\n chroot_env {\n ${shown.join("\n")}\n }\n }
      plugin "exec" { config { allow_caps = ["chown"], allow_host_modes = true } }`;
    const args = ["--config", cluster.file("narrow.hcl", config)];
    await cluster.startAgent({ name: "narrow", pool: NodePool, drivers: ["exec"], args });
  });

  test("gives a job no say in what starts its task, or as whom", async () => {
    const Templates = [
      { EmbeddedTmpl: "65534:x:0:0::/:/bin/sh\n", DestPath: "etc/passwd" },
      { EmbeddedTmpl: "65534:x:0:\n", DestPath: "etc/group" },
    ];
    const script = "id -u; id -G; cat /etc/group; touch /etc/new /usr/bin/new 2>&1 | grep -c Read-only";
    const alloc = await batchThere("sealed", task(script, { Templates }));
    expect(stdoutOf(cluster, alloc)).toBe("65534\n65534\n65534:x:0:\n2\n");

    const preload = { Templates: [{ EmbeddedTmpl: "\n", DestPath: "etc/ld.so.preload" }] };
    expect(eventMessages(await batchThere("preload", task("true", preload), "failed"))).toContain("allow_caps");
  });

  test("lets a task share the node's processes and IPC, and still ends all that it forked", async () => {
    const namespaces = ["pid", "ipc"].map((kind) => `/proc/self/ns/${kind}`);
    const script = `readlink ${namespaces.join(" ")}`;
    const nodes = namespaces.map((path) => `${readlinkSync(path)}\n`).join("");
    const config = { pid_mode: "host", ipc_mode: "host" };
    const sharing = task(`setsid sleep 7004 & ${script}; exec sleep 7005`, { config });
    await cluster.submit({ id: "sharing", job: { NodePool }, task: sharing, group: NO_RETRIES });
    const alloc = await allocationOnce(cluster, "sharing", "running");
    await says(alloc, nodes);
    expect(await execIn(alloc, script)).toMatchObject({ code: 0, stdout: nodes });
    await until("its daemon sleeps", () => pidOf("sleep 7004"));
    await stopJob(cluster, "sharing");
    expect(eventMessages(await allocationOnce(cluster, "sharing", "complete"))).toContain("Signal: 2");
    expect(pidOf("sleep 7004")).toBeUndefined();
  });
});

test("a group's `none` network has only its loopback, and goes with it", async () => {
  const script = "tail -n +3 /proc/net/dev | cut -d: -f1 | xargs; grep -q 127.0.0.1 /proc/net/fib_trie && echo up";
  const alloc = await batch("alone", task(script), "complete", { Networks: [{ Mode: "none" }] });
  expect(stdoutOf(cluster, alloc)).toBe("lo\nup\n");
  await until("it is unmounted", () => !readFileSync("/proc/self/mounts", "utf8").includes(alloc.ID));
});

test("a node without cgroups says so and has no sandbox, and its tasks are held only from their next start", async () => {
  const under = ["unshare", "--mount", "sh", "-c", 'umount --recursive --lazy /sys/fs/cgroup && exec "$@"', "sh"];
  await cluster.startAgent({ name: "bare", pool: "bare", drivers: ["raw_exec", "exec"], under });
  const { Attributes, Drivers } = await cluster.node("bare");
  expect(Attributes["driver.raw_exec.enforces_limits"]).toBe("false");
  expect(Attributes["driver.exec"]).toBeUndefined();
  expect(Drivers.raw_exec).toMatchObject({ Healthy: true, HealthDescription: expect.stringContaining("not enforced") });
  expect(Drivers.exec).toMatchObject({ Detected: false, HealthDescription: expect.stringContaining("cgroup") });

  // As in an upgrade, the next agent has cgroups. It leaves the task alone until that starts again.
  await cluster.submit({ id: "unheld", job: { NodePool: "bare" } });
  const isHeld = (pid: number) => readFileSync(`/proc/${pid}/cgroup`, "utf8").includes("drover.slice");
  const [before] = await cluster.runsOn(["bare"], "unheld");
  await allocationOnce(cluster, "unheld", "running");
  await cluster.kill("bare");
  await cluster.startAgent({ name: "bare", under: [] });
  await until("it has been adopted", () => cluster.api(`/v1/client/allocation/${before.allocId}/stats`));
  expect(isHeld(before.pid)).toBe(false);
  await cluster.api(`/v1/client/allocation/${before.allocId}/restart`, {});
  const after = await until("it has started again", () => cluster.started("unheld")[1]);
  expect(cluster.running("unheld")).toEqual([after]);
  expect(isHeld(after.pid)).toBe(true);
});
