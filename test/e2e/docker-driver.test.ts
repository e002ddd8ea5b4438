import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { SavedHandle, TaskProcess, TaskSpec } from "../../src/agent/drivers/driver.ts";
import { logIndexes } from "../../src/agent/files/log-files.ts";
import { Refusal } from "../../src/model/refusal.ts";
import type { Json } from "../support/cluster.ts";
import { CONSENT, containerTasks, end, logOf, never } from "../support/container-tasks.ts";
import { BUSYBOX, Podman } from "../support/podman.ts";
import { until } from "../support/until.ts";

let podman: Podman;
beforeAll(async () => {
  podman = await Podman.start();
});
afterAll(() => podman?.stop());

const { driverWith, specOf, start, finish } = containerTasks("docker", () => podman);

const port = (label: string, value: number, to = 0) => ({ label, value, to, hostIp: "127.0.0.1" });
const serve = (page: string, on: number) => `echo ${page} > /local/index.html; exec httpd -f -p ${on} -h /local`;

describe("options", () => {
  test("command, user, folders and names reach the container", async () => {
    const script = `echo "$0 $(id -u):$(id -G) $PWD $(hostname) $GREETING $$ $(ulimit -Sn):$(ulimit -Hn)"
      df -k /dev/shm; cat /etc/resolv.conf /etc/hosts /proc/sys/net/core/somaxconn
      echo a > /alloc/data/a; echo l > /local/l; echo s > /secrets/s; touch /file; exit 3`;
    const config = {
      ...{ entrypoint: ["sh", "-c"], command: script, args: ["zero"], work_dir: "/tmp", hostname: "box", init: true },
      ...{ group_add: ["77"], ulimit: [{ nofile: "100:200", nproc: "4096" }], shm_size: 2_097_152, runtime: "runc" },
      ...{ dns_servers: ["192.0.2.1"], dns_search_domains: ["example.test"], dns_options: ["ndots:3"] },
      ...{ extra_hosts: ["db:192.0.2.2"], sysctl: { "net.core.somaxconn": "777" }, readonly_rootfs: true },
    };
    const spec = specOf("", { config, task: { User: "1000:1001" }, spec: { env: { GREETING: "a=b" } } });
    const { exitCode, stdout, stderr } = await finish(spec);
    expect(exitCode).toBe(3);
    expect(stdout).toMatch(/^zero 1000:1001 77 \/tmp box a=b (?!1 )\d+ 100:200\n/);
    for (const part of [/ 2048 /, /nameserver 192.0.2.1/, /example.test/, /ndots:3/, /192.0.2.2\s+db/, /^777$/m]) {
      expect(stdout).toMatch(part);
    }
    expect(stderr).toContain("Read-only file system");
    const written = [join(spec.dir.alloc.data, "a"), join(spec.dir.local, "l"), join(spec.dir.secrets, "s")];
    expect(written.map((path) => readFileSync(path, "utf8"))).toEqual(["a\n", "l\n", "s\n"]);
  });

  test("every kind of mount and a device", async () => {
    const outside = join(podman.dir, "outside");
    mkdirSync(outside, { recursive: true });
    writeFileSync(join(outside, "note"), "host ");
    const config = {
      volumes: ["local/conf:/etc/conf:ro", "made:/made", `${outside}:/host`],
      mount: [{ type: "tmpfs", target: "/fast", tmpfs_options: [{ size: 1_048_576, mode: 0o750 }] }],
      mounts: [
        { type: "bind", source: "../alloc/data", target: "/data" },
        { type: "volume", source: "kept", target: "/kept", volume_options: { no_copy: true, labels: { a: "b" } } },
        { type: "volume", target: "/anonymous" },
      ],
      devices: [{ host_path: "/dev/zero", container_path: "/dev/nought" }],
    };
    const mounts = [
      { hostPath: outside, taskPath: "/v", readOnly: true, propagation: "private", selinuxLabel: "" },
    ] as const;
    const script = `cat /etc/conf /host/note /v/note; stat -c %a /fast; df -k /fast; head -c 3 /dev/nought | wc -c
      touch /made/a /data/a /kept/a /anonymous/a /v/a /etc/conf`;
    const spec = specOf(script, { config, spec: { mounts } });
    writeFileSync(join(spec.dir.local, "conf"), "conf ");
    const { stdout, stderr } = await finish(spec, { allowHostPaths: true });
    expect(stdout).toMatch(/^conf host host 750\n.* 1024 .*\n3\n$/s);
    expect(stderr).toBe("touch: /v/a: Read-only file system\ntouch: /etc/conf: Read-only file system\n");
    expect([join(spec.dir.root, "made/a"), join(spec.dir.alloc.data, "a")].map(existsSync)).toEqual([true, true]);
    expect(await podman.command("volume", "ls", "--format", "{{.Name}} {{.Labels.a}}")).toBe("kept b\n");
  });

  test.each([
    [{ cap_drop: ["all"], cap_add: ["chown"] }, {}, (bits: bigint) => bits === 1n],
    [{ cap_drop: ["CAP_CHOWN"] }, {}, (bits: bigint) => bits > 0n && (bits & 0x2001n) === 0n],
    [{}, { allowedCapabilities: ["chown", "kill"] }, (bits: bigint) => bits === 0x21n],
    [{ cap_add: ["net_admin"] }, { allowedCapabilities: ["NET_ADMIN"] }, (bits: bigint) => (bits & 0x1000n) !== 0n],
  ])("capabilities %j", async (config, settings, isRight) => {
    const { stdout } = await finish(specOf("awk '/CapEff/ { print $2 }' /proc/self/status", { config }), settings);
    expect(BigInt(`0x${stdout.trim()}`)).toSatisfy(isRight);
  });

  test("privileged mode, with the node's consent", async () => {
    const script = "mount -t tmpfs none /tmp";
    expect((await finish(specOf(script))).exitCode).not.toBe(0);
    expect((await finish(specOf(script, { config: { privileged: true } }), CONSENT)).exitCode).toBe(0);
  });

  test("the host's namespaces, an open input and security options", async () => {
    const script = `for kind in pid ipc uts; do readlink /proc/self/ns/$kind; done
      grep NoNewPrivs /proc/self/status; timeout 1 cat; echo $?`;
    const namespaces = { pid_mode: "host", ipc_mode: "host", uts_mode: "host", userns_mode: "host" };
    const config = { ...namespaces, interactive: true, security_opt: ["no-new-privileges"] };
    const own = ["pid", "ipc", "uts"].map((kind) => readlinkSync(`/proc/self/ns/${kind}`));
    const { stdout } = await finish(specOf(script, { config }), CONSENT);
    expect(stdout.split("\n")).toEqual([...own, "NoNewPrivs:\t1", "143", ""]);
  });

  test("limits and labels", async () => {
    const config = { labels: { team: "a" }, pids_limit: 50 };
    const spec = specOf("sleep 600", { config, spec: { memoryLimitMb: 64, cores: [0] } });
    const process = await start(spec);
    expect(await podman.api.call("GET", `/containers/main-${spec.alloc.assignment.id}/json`)).toMatchObject({
      Config: { Labels: { team: "a", "drover.job": "app" } },
      HostConfig: { Memory: 64 << 20, MemoryReservation: 32 << 20, CpusetCpus: "0", CpuShares: 1024, PidsLimit: 50 },
    });
    expect((await process.stats()).rssBytes).toBeGreaterThan(0);
    await end(process);
    expect(await process.wait()).toMatchObject({ exitCode: 137, oomKilled: false });
  });

  test("hard limits, a MAC address and the node's own settings", async () => {
    const config = {
      ...{ cpu_hard_limit: true, cpu_cfs_period: 50_000, cpuset_cpus: "0", memory_hard_limit: 48, oom_score_adj: 321 },
      ...{ mac_address: "02:68:b3:29:da:98", healthchecks: [{ disable: true }], container_exists_attempts: 1 },
      ...{ volume_driver: "local", volumes: ["driven:/driven"], logging: [{ config: [{ "max-size": "3m" }] }] },
    };
    const script = "cat /proc/self/oom_score_adj /sys/class/net/eth0/address; exec sleep 600";
    const spec = specOf(script, { config, task: { Resources: { MemoryMB: 32, CPU: 500 } } });
    const name = `main-${spec.alloc.assignment.id}`;
    await podman.api.call("POST", "/containers/create", { query: { name }, body: { Image: BUSYBOX, Cmd: ["true"] } });
    const process = await start(spec, { ...CONSENT, pidsLimit: 70, extraLabels: ["task*"] });
    await until("it has written", () => logOf(spec) === "321\n02:68:b3:29:da:98\n");
    const { Config, HostConfig, Mounts } = await podman.api.call<Json>("GET", `/libpod/containers/${name}/json`);
    expect(HostConfig).toMatchObject({ CpuPeriod: 50_000, CpuQuota: 12_500, CpusetCpus: "0", PidsLimit: 70 });
    expect(HostConfig).toMatchObject({ Memory: 48 << 20, MemoryReservation: 32 << 20, LogConfig: { Size: "3MB" } });
    expect(Config.Healthcheck.Test).toEqual(["NONE"]);
    expect(Config.Labels).toMatchObject({ "com.hashicorp.nomad.task_name": "main" });
    expect(Config.Labels).not.toHaveProperty(["com.hashicorp.nomad.job_id"]);
    expect(Mounts).toContainEqual(expect.objectContaining({ Name: "driven", Destination: "/driven" }));
    await end(process);
  });

  test("a terminal, whose output is logged without the engine's timestamps", async () => {
    const script = "test -t 1 && printf yes; usleep 100000; echo ' it is' >&2; printf end";
    expect(await finish(specOf(script, { config: { tty: true } }))).toMatchObject({ stdout: "yes it is\r\nend" });
  });

  test("cgroupns is had or refused, and never passed over", async () => {
    const outcomes = [];
    for (const cgroupns of ["host", "private"]) {
      const spec = specOf("readlink /proc/self/ns/cgroup", { config: { cgroupns } });
      const kindOf = ({ stdout }: { stdout: string }) =>
        stdout.trim() === readlinkSync("/proc/self/ns/cgroup") ? "host" : "private";
      const outcome = await finish(spec, CONSENT).then(kindOf, (error) => error.message);
      expect(outcome).toMatch(new RegExp(`^${cgroupns}$|^cgroupns "${cgroupns}" is not available`));
      outcomes.push(outcome === cgroupns);
    }
    expect(outcomes).toContain(true);
  });

  test("an out-of-memory kill is reported", async () => {
    const result = await finish(specOf("exec dd if=/dev/zero of=/dev/null bs=100M count=1"));
    expect(result).toMatchObject({ exitCode: 137, oomKilled: true });
  });
});

describe("refusals", () => {
  test.each([
    [{ privileged: true }, "--docker-allow-privileged"],
    [{ pid_mode: "host" }, "--docker-allow-privileged"],
    [{ ipc_mode: "host" }, "--docker-allow-privileged"],
    [{ network_mode: "container:another" }, "--docker-allow-privileged"],
    [{ security_opt: ["seccomp=unconfined"] }, "--docker-allow-privileged"],
    [{ volumes: ["local:/l:rshared"] }, "--docker-allow-privileged"],
    [{ cap_add: ["sys_admin"] }, "--docker-allow-cap SYS_ADMIN"],
    [{ volumes: ["/nowhere:/n"] }, "--docker-allow-host-paths"],
    [{ mount: { type: "bind", source: "/nowhere", target: "/n" } }, "--docker-allow-host-paths"],
    [{ mount: { type: "volume", source: "named", target: "/n" } }, "--docker-allow-host-paths"],
    [{ devices: [{ host_path: "/dev/zero" }] }, "--docker-allow-host-paths"],
    [{ volumes: ["local:/l:U"] }, "not an option"],
    [{ volumes: ["local"] }, "source:target"],
    [{ ports: ["http"] }, 'Port "http" not found'],
    [{ runtime: "runsc" }, "--docker-allow-runtime runsc"],
    [{ runtime: "nvidia" }, "not available"],
    [{ cgroupns: "host" }, "--docker-allow-privileged"],
    [{ cpuset_cpus: "0" }, "--docker-allow-privileged"],
    [{ storage_opt: { mount_program: "/bin/true" } }, "--docker-allow-privileged"],
    [{ volume_driver: "local", volumes: ["named:/n"] }, "--docker-allow-host-paths"],
    [{ logging: { config: { path: "/nowhere" } } }, "--docker-allow-host-paths"],
    [{ logging: { type: "syslog" } }, "--docker-allow-log-driver syslog"],
    [{ load: "image.tar" }, "--docker-allow-load"],
    [{ memory_hard_limit: 16 }, "below the task's memory"],
    [{ image: "a/../../containers" }, "not the name of an image"],
  ])("%j", async (config, message) => {
    const error = await start(specOf("true", { config })).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(Refusal);
    expect(error.message).toContain(message);
  });

  test.each(["../../beside", "local/link", "local/link/below"])("%s may not leave the allocation", async (source) => {
    const spec = specOf("true", { config: { volumes: [`${source}:/n`] } });
    symlinkSync(podman.dir, join(spec.dir.local, "link"));
    await expect(start(spec, CONSENT)).rejects.toThrow("escapes the allocation's folder");
  });

  test("a running task cannot swap a link to the host in while another starts", async () => {
    const driver = driverWith();
    const outside = join(podman.dir, "private");
    mkdirSync(outside);
    writeFileSync(join(outside, "secret"), "of the host");
    // It leaves the folder alone until the engine is making the other container.
    const swap = `cd /alloc; mkdir data/x; touch ready; until [ -e go ]; do usleep 1000; done; rmdir data/x; ln -s ${outside} data/x; touch swapped; sleep 60`;
    const swapper = specOf(swap, { task: { Name: "swapper" } });
    const { assignment, dir } = swapper.alloc;
    const running = await driver.start(swapper, () => {}, never);
    await until("the folder is there", () => existsSync(join(dir.shared, "ready")));

    const reader = specOf("ls /n", { allocId: assignment.id, config: { volumes: ["../alloc/data/x:/n"] } });
    const process = await driver.start(reader, () => writeFileSync(join(dir.shared, "go"), ""), never);
    await process.wait();
    expect(logOf(reader)).toBe("");
    await until("the first task goes on", () => existsSync(join(dir.shared, "swapped")));
    await process.destroy();
    await end(running);
  });

  test("a container that cannot start is not left behind", async () => {
    await expect(start(specOf("", { config: { command: "/missing" } }))).rejects.toThrow("/missing");
    expect(await podman.containerNames()).toEqual([]);
  });
});

describe("networks", () => {
  test("ports and port_map are published", async () => {
    const config = { ports: ["a"], port_map: [{ b: 81 }] };
    const ports = [port("a", 21001, 80), { ...port("b", 21002), task: "main" }];
    const process = await start(specOf(`httpd -p 80 -h /local; ${serve("$NOMAD_PORT_b", 81)}`, { config, ports }));
    for (const where of ["127.0.0.1:21001", "127.0.0.1:21002", `${process.address}:80`]) {
      expect(await until(`${where} answers`, () => podman.get(`http://${where}`))).toBe("81\n");
    }
    await end(process);
  });

  test("network_mode host listens on the host itself", async () => {
    const config = { network_mode: "host", ports: ["a"] };
    const process = await start(specOf(serve("host", 21003), { config, ports: [port("a", 21003)] }));
    expect(await until("it answers", () => podman.get("http://127.0.0.1:21003"))).toBe("host\n");
    await end(process);
  });

  test("the tasks of a bridge group share one namespace, which holds the ports", async () => {
    const Networks = [{ Mode: "bridge", Hostname: "pod", DNS: { Servers: ["192.0.2.1"] } }];
    const shared = { allocId: randomUUID(), group: { Networks }, ports: [port("http", 21004, 80)] };
    const server = specOf(serve("bridged", 80), { ...shared, config: { extra_hosts: ["db:192.0.2.2"] } });
    const network = await driverWith().setUpAlloc?.(server.alloc, never);
    const process = await start(server);
    for (const where of ["127.0.0.1:21004", `${network?.address}:80`]) {
      expect(await until(`${where} answers`, () => podman.get(`http://${where}`))).toBe("bridged\n");
    }

    const script = "wget -qO- 127.0.0.1; hostname; cat /etc/resolv.conf /etc/hosts";
    const { stdout } = await finish(specOf(script, { ...shared, task: { Name: "the client" } }));
    expect(stdout).toMatch(/^bridged\npod\n.*nameserver 192.0.2.1.*192.0.2.2\s+db/s);
    await driverWith().tearDownAlloc?.(server.alloc);
    await process.wait();
    expect(await podman.containerNames()).toEqual([]);
  });

  test("a named network gives the address and aliases that are asked for", async () => {
    await podman.command("network", "create", "--subnet", "10.99.0.0/24", "named");
    const spec = specOf("sleep 600", {
      config: { network_mode: "named", ipv4_address: "10.99.0.7", network_aliases: ["db"] },
    });
    const process = await start(spec);
    expect(process.address).toBe("10.99.0.7");
    expect(await podman.command("inspect", `main-${spec.alloc.assignment.id}`)).toContain('"db"');
    await end(process);
  });

  test("advertise_ipv6_address gives the container's ipv6_address, also once it is found again", async () => {
    await podman.command("network", "create", "--ipv6", "--subnet", "fd00:99::/64", "six");
    const config = { network_mode: "six", ipv6_address: "fd00:99::7", advertise_ipv6_address: true };
    const spec = specOf("sleep 600", { config, task: { LogConfig: { Disabled: true } } });
    const handles: SavedHandle[] = [];
    const process = await driverWith().start(spec, (handle) => handles.push(handle), never);
    for (const each of [process, await driverWith().recover(spec, handles[0])]) {
      expect(each).toMatchObject({ address: "fd00:99::7", advertisesAddress: true });
    }
    await end(process);
  });

  test("a group in mode none has only loopback", async () => {
    const spec = specOf("ls /sys/class/net", { group: { Networks: [{ Mode: "none" }] } });
    expect((await finish(spec)).stdout).toBe("lo\n");
    await driverWith().tearDownAlloc?.(spec.alloc);
  });
});

describe("a running container", () => {
  let process: TaskProcess;
  let spec: TaskSpec;
  beforeAll(async () => {
    spec = specOf("trap 'echo hup' HUP; trap 'echo term' TERM; echo up; while :; do sleep 0.1; done");
    process = await start(spec);
    await until("it is up", () => logOf(spec) === "up\n");
  });

  async function exec(script: string, input = "") {
    const session = await process.exec({ command: ["sh", "-c", script], tty: false });
    session.stdin.end(input);
    return Promise.all([text(session.stdout), text(session.stderr), session.exitCode]);
  }

  test("runs a command with input, two outputs and an exit code", async () => {
    const input = "x".repeat(300_000);
    expect(await exec("cat; echo oops >&2; exit 7", input)).toEqual([input, "oops\n", 7]);
  });

  test("runs a command in a terminal", async () => {
    const session = await process.exec({
      command: ["sh", "-c", "until stty size | grep '30 100'; do sleep 0.1; done; read a; exit $a"],
      tty: true,
    });
    session.resize(30, 100);
    session.stdin.write("5\n");
    expect(await text(session.stdout)).toContain("30 100\r\n");
    expect(await session.exitCode).toBe(5);
  });

  test("ends a command that is given up on", async () => {
    const session = await process.exec({ command: ["sh", "-c", "sleep 777; true"], tty: false });
    await until("it runs", async () => (await exec("ps"))[0].includes("sleep 777"));
    session.kill();
    await session.exitCode;
    await until("it has ended", async () => !(await exec("ps"))[0].includes("sleep 777"));
  });

  test("is watched through a restart of the engine, takes signals, and is killed if it ignores them", async () => {
    await podman.killService();
    expect(await driverWith().fingerprint()).toMatchObject({ healthy: false });
    await podman.startService();
    await process.signal("SIGHUP");
    await until("the signal has arrived", () => logOf(spec).includes("hup"));
    const patientStop = process.stop("", 600_000);
    await until("it has been asked to stop", () => logOf(spec).includes("term"));
    await Promise.all([patientStop, process.stop("SIGWINCH", 100)]);
    expect([logOf(spec), (await process.wait()).exitCode]).toEqual(["up\nhup\nterm\n", 137]);
    await process.destroy();
  });
});

test("output is rotated, and kept byte for byte", async () => {
  const script = "head -c 1500000 /dev/zero | tr '\\0' x; seq 20000; printf unfinished";
  const spec = specOf(script, { task: { LogConfig: { MaxFiles: 5, MaxFileSizeMB: 1 } } });
  const numbers = Array.from({ length: 20_000 }, (_, index) => `${index + 1}\n`).join("");
  expect((await finish(spec)).stdout === `${"x".repeat(1_500_000)}${numbers}unfinished`).toBe(true);
  expect(logIndexes(spec.dir.alloc, "main", "stdout")).toEqual([0, 1]);
  expect(await finish(specOf("echo unseen", { task: { LogConfig: { Disabled: true } } }))).toMatchObject({
    stdout: "",
  });
});

test("only this agent's containers of unknown allocations are removed as orphans", async () => {
  const [known, orphan, foreign] = [specOf("sleep 600"), specOf("sleep 600"), specOf("sleep 600")];
  const kept = [await start(known), await driverWith({}, "other-node").start(foreign, () => {}, never)];
  const removed = await start(orphan);
  rmSync(orphan.dir.alloc.state, { recursive: true });
  expect(await driverWith().fingerprint()).toMatchObject({ healthy: true });
  await removed.wait();
  await until("the orphan is gone", async () => (await podman.containerNames()).length === 2);
  await Promise.all(kept.map(end));
});
