import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { allowedAccount } from "../../src/agent/drivers/process/accounts.ts";
import { loadDrivers } from "../../src/agent/drivers/registry.ts";
import { openDataDir } from "../../src/agent/files/data-dir.ts";
import { allowedCores } from "../../src/agent/machine/cores.ts";
import { fingerprintMachine } from "../../src/agent/machine/fingerprint.ts";
import { configOf } from "../../src/cli/agent-config/config-of.ts";
import { readConfigFiles } from "../../src/cli/agent-config/read-files.ts";
import { withFlags } from "../../src/cli/agent-config/with-flags.ts";
import { allocationOnce, eventMessages, stopJob } from "../agent/sketches.ts";
import { Cluster } from "../support/cluster.ts";
import { temporaryFolder } from "../support/programs.ts";

const dir = temporaryFolder();
afterAll(() => rmSync(dir, { recursive: true }));

function file(name: string, text: string) {
  mkdirSync(dirname(join(dir, name)), { recursive: true });
  writeFileSync(join(dir, name), text);
  return join(dir, name);
}

const read = (text: string) => readConfigFiles([file("client.hcl", text)]);

async function config(text: string, flags = {}) {
  const { options } = await read(text);
  return configOf(withFlags(options, { dataDir: dir, ...flags }, (name) => name in flags));
}

const HCL = `name = "n1"
datacenter = "eu1"
client {
  enabled = true
  servers = ["https://drover.example.com"]
  node_pool = "web"
  cpu_total_compute = 0
  memory_total_mb = "2048"
  network_interface = "{{ GetAllInterfaces | include \\"network\\" \\"127.0.0.0/8\\" | attr \\"name\\" }}"
  meta {
    team.name = "\${ops}"
    floor = 3
  }
  reserved { reserved_ports = "22, 80-81" }
  host_network "local" { cidr = "127.0.0.0/8", reserved_ports = "22,443" }
  host_volume "data" {
    path = "${dir}"
    read_only = true
  }
  drain_on_shutdown { ignore_system_jobs = true }
}
plugin "raw_exec" { config { enabled = true } }
`;

test("a Nomad client's file sets the node up", async () => {
  expect((await read(HCL)).notes).toEqual([]);
  expect(await config(HCL)).toMatchObject({
    server: "https://drover.example.com",
    name: "n1",
    datacenter: "eu1",
    pool: "web",
    cpuMhz: null,
    memoryMb: 2048,
    address: "127.0.0.1",
    meta: { "team.name": "${ops}", floor: "3" },
    reserved: { ports: [22, 80, 81, 443] },
    hostNetworks: { local: "127.0.0.1" },
    hostVolumes: { data: { path: dir, readOnly: true } },
    drainOnShutdown: { deadlineMs: 3_600_000, ignoreSystemJobs: true },
  });
});

test("it reads the same as Windows saves it, and in both shapes of JSON", async () => {
  expect(await read(`\uFEFF${HCL.replaceAll("\n", "\r\n")}`)).toEqual(await read(HCL));
  const hcl = await read(`client { host_volume "a" { path = "/" } }\nplugin "raw_exec" { config { enabled = true } }`);
  const nested = { client: { host_volume: { a: { path: "/" } } }, plugin: { raw_exec: { config: { enabled: true } } } };
  const listed = {
    client: [{ host_volume: [{ a: [{ path: "/" }] }], host_network: [], node_class: null }],
    plugin: [{ raw_exec: [{ config: [{ enabled: true }] }] }],
  };
  for (const json of [nested, listed]) expect(await read(JSON.stringify(json))).toEqual(hcl);
});

test("of a folder's files the later wins, and may lift a refusal", async () => {
  file("nomad.d/10-base.hcl", 'name = "a"\nclient { enabled = false, meta { a = 1, b = 1 } }');
  file("nomad.d/20-node.json", '{"name": "b", "client": {"enabled": true, "meta": {"b": "2"}}}');
  for (const name of ["nomad.env", ".#x.hcl", "x.hcl~"]) file(`nomad.d/${name}`, "not read");
  expect((await readConfigFiles([join(dir, "nomad.d")])).options).toEqual({ name: "b", meta: { a: "1", b: "2" } });
});

test("each setting that is not used is named, with its line", async () => {
  const { notes } = await read(`bind_addr = "0.0.0.0"
client {
  servers = ["10.0.0.1:4647"]
  node_clas = "big"
  host_network "far" { cidr = "203.0.113.0/24" }
}
plugin "qemu" {}`);
  expect(notes.map((note) => note.slice(dir.length + 1))).toEqual([
    expect.stringMatching(/^client.hcl:1: bind_addr is not used/),
    expect.stringMatching(/^client.hcl:3: client.servers is not used/),
    expect.stringMatching(/^client.hcl:4: client.node_clas is not used.*Did you mean "node_class"/),
    expect.stringMatching(/^client.hcl:5: client.host_network.far is not used/),
    expect.stringMatching(/^client.hcl:7: plugin.qemu is not used/),
  ]);
});

test.each([
  ['client { memory_total_mb = "2G" }', "client.hcl:1:28: client.memory_total_mb: "],
  ["client { reserved { cpu = -1 } }", "client.reserved.cpu: Expected a whole number"],
  ['client { reserved { reserved_ports = "9-1" } }', "Give it as 22,8000-8010"],
  ['client { reserved { cores = "3-1" } }', 'Expected cores such as "0-3,7"'],
  ['client { reservable_cores = "4095", servers = ["http://a"] }', "leave tasks none of the agent's cores"],
  ['client { node_pool = "a b" }', "letters, digits"],
  ['client { network_interface = "absent0" }', 'no interface "absent0"'],
  ['client { host_volume "a" { path = "/absent" } }', '"/absent" does not exist'],
  ['client { host_volume "a" { path = "/", readonly = true } }', "takes only path and read_only"],
  ['client { min_dynamic_port = 40000, servers = ["http://a"] }', "is above max_dynamic_port, 32000"],
  ['client { device "fpga" { instance "0" {} } }', "must be VENDOR/TYPE/MODEL"],
  ['client { device "a/b/c" { instance "0" {} instance "0" {} } }', "has a/b 0 twice"],
  ['client { device "a/b/c" { instance "0" { paths = ["/dev/../etc"] } } }', "Expected a path under /dev"],
  ['plugin "nomad-device-nvidia" { config { ignored_gpu_ids = ["0"] } }', "Expected a UUID"],
  ["client = true", "client is a block"],
  ["name { a = 1 }", "name takes a value"],
  ["client { enabled = false }", "client.hcl:1: client.enabled cannot be honoured"],
  ['client { template { function_denylist = ["plugin", "env"] } }', "cannot take env from templates"],
  ['client { options { env.denylist = "VAULT_TOKEN,TZ" } }', "Tasks are given TZ."],
  ['tls { rpc = true }\nclient { servers = ["http://drover.example.com"] }', "is not encrypted"],
  ['plugin "exec" { config { allow_caps = ["fly"] } }', '"fly" is not a Linux capability'],
  ['plugin "raw_exec" { config { denied_host_uids = "9-1" } }', 'ids such as "0,10-15"'],
  ['client { chroot_env { "/srv" = "/secrets" } }', "which the sandbox needs"],
  ['client { cgroup_parent = "../up" }', "a cgroup such as"],
  ['name = "a"', "Give the control plane's URL"],
])("%s is refused", async (text, message) => {
  await expect(config(text)).rejects.toThrow(message);
});

test.each([
  ['"driver.allowlist" = "raw_exec"', [], []],
  ['"driver.allowlist" = "raw_exec", "driver.raw_exec.enable" = "1"', [], ["raw_exec"]],
  ['"driver.allowlist" = "raw_exec", "driver.raw_exec.enable" = "1", "driver.denylist" = "qemu, raw_exec"', [], []],
  ['"driver.denylist" = "raw_exec"', ["raw_exec"], ["raw_exec"]],
])("options { %s } and --driver %j enable %j", async (options, driver, enabled) => {
  const drivers = await loadDrivers(await config(`client { options { ${options} } }`, { server: "http://a", driver }));
  expect([...drivers.keys()]).toEqual(enabled);
});

test("the process drivers take Nomad's settings", async () => {
  const text = `client {
      chroot_env { "/opt/tools" = "/tools" }
      options { "user.denylist" = "root,admin", "user.checked_drivers" = "exec,raw_exec" }
    }
    plugin "exec" { config { default_ipc_mode = "host", allow_caps = ["cap_net_raw"], denied_host_gids = "2,10-15" } }
    plugin "raw_exec" { config { denied_envvars = ["P*H"] } }`;
  const settings = await config(text, { server: "http://a", driver: ["raw_exec"] });
  expect(settings.exec).toMatchObject({
    defaultPidMode: "private",
    defaultIpcMode: "host",
    allowedCapabilities: ["NET_RAW"],
    shownPaths: { "/opt/tools": "/tools" },
    users: {
      deniedNames: ["root", "admin"],
      deniedGids: [
        { first: 2, last: 2 },
        { first: 10, last: 15 },
      ],
    },
  });
  expect(settings.java.users).toEqual({ deniedNames: [], deniedUids: [], deniedGids: [] });
  const inherited = (await loadDrivers(settings)).get("raw_exec").inheritedEnv({ User: "" });
  expect([inherited.PATH, inherited.HOME]).toEqual([undefined, expect.any(String)]);

  const deniedUids = [{ first: 0, last: 0 }];
  await expect(allowedAccount("root", { ...settings.java.users, deniedUids })).rejects.toThrow("denied_host_uids");
  await expect(allowedAccount("root", { ...settings.java.users, deniedGids: deniedUids })).rejects.toThrow(
    "denied_host_gids",
  );
});

test.skipIf(allowedCores().length < 2)("cores that are reserved, or not reservable, are kept back", async () => {
  const [first, ...others] = allowedCores();
  for (const setting of [`reserved { cores = ${first} }`, `reservable_cores = "${others.join(", ")}"`]) {
    const flags = { server: "http://a", cpu: 1000 * allowedCores().length, reservedCpu: 50 };
    const { reserved } = fingerprintMachine(await config(`client { ${setting} }`, flags), "id", "1");
    expect(reserved).toMatchObject({ cores: [0], cpuMhz: 1050 });
  }
});

test("sandboxes are kept from the registry credentials that the agent's environment names", async () => {
  vi.stubEnv("DOCKER_CONFIG", "/usr/local/etc/docker");
  vi.stubEnv("REGISTRY_AUTH_FILE", "/usr/local/etc/auth.json");
  const { exec } = await config("", { server: "http://a" }).finally(vi.unstubAllEnvs);
  expect(exec.hiddenPaths).toContain("/usr/local/etc/docker/config.json");
  expect(exec.hiddenPaths).toContain("/usr/local/etc/auth.json");
});

test("Nomad's own data directory is left alone", () => {
  file("nomad/client/client-id", "");
  expect(() => openDataDir(join(dir, "nomad"))).toThrow("data directory of a Nomad client");
});

test("an agent takes the file, with its flags over it", async () => {
  const path = file(
    "agent.hcl",
    `name = "other"
    log_level = "DEBUG"
    client {
      node_class = "big"
      disable_remote_exec = true
      max_kill_timeout = "100ms"
      meta { rack = "r1", row = "1" }
      reserved { cpu = 100, memory = 100 }
    }`,
  );
  const args = [`-config=${path}`, "--reserved-cpu", "0"];
  const cluster = await Cluster.start({ nodes: [{ name: "a", meta: { rack: "r2" }, args }] });
  try {
    expect(await cluster.node("a")).toMatchObject({
      NodeClass: "big",
      Meta: { rack: "r2", row: "1" },
      ReservedResources: { Cpu: { CpuShares: 0 }, Memory: { MemoryMB: 100 } },
    });
    await cluster.program("a").says(/agent\.hcl:2: log_level is not used/);
    await cluster.submit({ script: "trap '' INT TERM; exec sleep 600", task: { KillTimeout: 300e9 } });
    const [{ allocId }] = await cluster.runsOn(["a"]);
    expect((await cluster.drover("alloc", "exec", allocId, "true")).output).toContain("disable_remote_exec");
    await stopJob(cluster, "app");
    expect(eventMessages(await allocationOnce(cluster, "app", "complete"))).toContain("Waiting 100ms");
  } finally {
    await cluster.stop();
  }
});

test("each container plugin has its own settings, and the flags speak for both", async () => {
  const { docker, podman } = await config(
    `client { servers = ["https://drover.example.com"] }
    plugin "docker" {
      config {
        allow_privileged = true
        allow_runtimes   = ["runsc"]
        auth { helper = "ecr-login" }
        gc { image_delay = "1h" }
        logging {
          type = "journald"
          config { tag = "t" }
        }
      }
    }
    plugin "nomad-driver-podman" {
      config {
        socket_path = "unix://run/user/7/podman.sock"
        volumes { selinuxlabel = "z" }
      }
    }`,
    { dockerAllowHostPaths: true, dockerAllowRuntime: ["kata"] },
  );
  expect(docker).toMatchObject({ allowPrivileged: true, allowHostPaths: true, allowedRuntimes: ["runsc", "kata"] });
  expect(docker).toMatchObject({ authHelper: "ecr-login", imageDelayMs: 3_600_000, selinuxLabel: "" });
  expect(docker.logging).toEqual({ type: "journald", config: { tag: "t" } });
  expect(podman).toMatchObject({ allowPrivileged: false, allowHostPaths: true, imageDelayMs: 180_000 });
  expect(podman).toMatchObject({ host: "unix:///run/user/7/podman.sock", selinuxLabel: "z" });
});

test("Consul's API is served only when asked for, and its port is kept from jobs", async () => {
  const withClient = (text: string, flags = {}) => config(`client {\nservers = ["http://a"]\n${text}\n}`, flags);
  const ofNomad = 'client { servers = ["http://a"] }\nconsul { address = "127.0.0.1:8500" }';
  expect((await config(ofNomad)).consulApi).toBeNull();
  expect((await read(ofNomad)).notes).toEqual([expect.stringContaining("client.consul_api")]);

  expect(await withClient("consul_api {}")).toMatchObject({
    consulApi: { port: 8500, namespaces: ["default"] },
    reserved: { ports: [8500] },
  });
  const chosen = 'consul_api { port = 8600, namespaces = ["web", "shop"], addresses = ["lo"], datacenter = "lab" }';
  expect((await withClient(chosen)).consulApi).toEqual({
    port: 8600,
    namespaces: ["web", "shop"],
    addresses: ["127.0.0.1"],
    datacenter: "lab",
  });
  await expect(withClient('consul_api { addresses = ["0.0.0.0"] }')).rejects.toThrow("one of the node's addresses");
  expect((await withClient(chosen, { consulApi: false })).consulApi).toBeNull();
  expect((await withClient("consul_api { enabled = false, port = 8600 }")).consulApi).toBeNull();
  expect((await withClient("", { consulApiPort: 8600 })).consulApi?.port).toBe(8600);
  await expect(withClient('consul_api { namespaces = ["*"] }')).rejects.toThrow("Name each namespace");
  await expect(withClient("consul_api { namespaces = [] }")).rejects.toThrow("at least one namespace");
});
