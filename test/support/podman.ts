import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hashSync } from "bcryptjs";
import { Engine } from "../../src/agent/drivers/container/engine.ts";
import { killAll } from "./processes.ts";
import { Program, run, temporaryFolder } from "./programs.ts";
import { until } from "./until.ts";

export const BUSYBOX = "localhost/busybox:1";
export const REGISTRY = { address: "127.0.0.1:5000", username: "puller", password: "p?ss>w~rd" };

/**
 * Its own network and mounts, so that nothing of the machine's is touched and nothing outlasts it. Podman would search
 * all of dpkg's lists whenever it is asked for its version, which takes longer than to run a container.
 */
const ENTER_SANDBOX = `set -e
ip link set lo up
for folder in /run /var/lib/cni /var/lib/containers /var/lib/dpkg; do mkdir -p $folder; mount -t tmpfs none $folder; done
echo ready
exec sleep infinity`;

/** A Podman service with its own storage and socket, and a busybox image. Needs root and `.ci/install-programs`. */
export class Podman {
  readonly dir = temporaryFolder();
  readonly host = `unix://${this.dir}/podman.sock`;
  readonly api = new Engine(this.host);
  readonly #sandbox = new Program(["unshare", "--net", "--mount", "sh", "-c", ENTER_SANDBOX]);
  readonly #neighbours: Program[] = [];
  #service: Program | undefined;

  static async start() {
    const podman = new Podman();
    try {
      await podman.#sandbox.says(/ready/);
      podman.#configure();
      await podman.startService();
      await podman.#importBusybox();
      return podman;
    } catch (error) {
      await podman.stop();
      throw error;
    }
  }

  /** A process in the engine's network. */
  get networkPid() {
    return this.#sandbox.pid;
  }

  /** Put before a command, runs it in the engine's network, where published ports are. */
  get inNetwork() {
    return ["nsenter", "--target", `${this.#sandbox.pid}`, "--net"];
  }

  /** `stop` ends it. */
  launchInNetwork(command: string[]) {
    const program = new Program([...this.inNetwork, ...command]);
    this.#neighbours.push(program);
    return program;
  }

  /** Makes a loopback port of the test's network answer in the engine's too, by way of a socket file. */
  async forward(port: number) {
    const path = JSON.stringify(join(this.dir, `${port}.sock`));
    const address = JSON.stringify({ host: "127.0.0.1", port });
    const relay = (from: string, to: string) => [
      process.execPath,
      "-e",
      `net.createServer((a) => stream.pipeline(a, net.connect(${to}), a, () => {})).listen(${from}, () => console.log("up"))`,
    ];
    const outer = new Program(relay(path, address));
    this.#neighbours.push(outer);
    await Promise.all([outer.says(/up/), this.launchInNetwork(relay(address, path)).says(/up/)]);
  }

  async startService() {
    this.#service = this.#launch("system", "service", "--time", "0", this.host);
    await until("Podman answers", () => this.api.refreshVersion(AbortSignal.timeout(10_000)));
  }

  /** Containers keep running. */
  async killService() {
    await this.#service?.kill();
    rmSync(this.host.replace("unix://", ""), { force: true });
  }

  async command(...args: string[]) {
    const { code, stdout, output } = await this.#launch(...args).ended;
    if (code !== 0) throw new Error(`podman ${args.join(" ")}: ${output}`);
    return stdout;
  }

  async containerNames() {
    const listed = await this.api.call<{ Names: string[] }[]>("GET", "/containers/json", { query: { all: true } });
    return listed.map(({ Names }) => Names[0]?.slice(1));
  }

  /** Fetches a URL from inside the engine's network. */
  async get(url: string) {
    const { code, stdout, output } = await run([
      ...this.inNetwork,
      "timeout",
      "30",
      "busybox",
      "wget",
      "-Y",
      "off",
      "-qO-",
      url,
    ]);
    if (code !== 0) throw new Error(output);
    return stdout;
  }

  /** Starts a registry that wants a password. */
  async startRegistry() {
    const htpasswd = this.#write("htpasswd", `${REGISTRY.username}:${hashSync(REGISTRY.password, 4)}\n`);
    const config = {
      version: 0.1,
      storage: { filesystem: { rootdirectory: join(this.dir, "registry") } },
      http: { addr: REGISTRY.address },
      auth: { htpasswd: { realm: "test", path: htpasswd } },
    };
    const configPath = this.#write("registry.yml", JSON.stringify(config));
    await this.launchInNetwork(["docker-registry", "serve", configPath]).says(/listening on/);
  }

  /** Pushes busybox with `VERSION` set in its environment, and gives its name. The engine keeps no copy. */
  async push(name: string, version: string) {
    const image = `${REGISTRY.address}/${name}`;
    await this.command("import", "--change", `ENV VERSION=${version}`, join(this.dir, "busybox.tar"), "draft");
    await this.command("push", "--creds", `${REGISTRY.username}:${REGISTRY.password}`, "draft", image);
    await this.command("rmi", "draft");
    return image;
  }

  async stop() {
    if (this.#service) await this.#launch("rm", "--all", "--force", "--depend", "--time", "0").ended;
    await killAll(this.dir);
    await Promise.all([...this.#neighbours, this.#sandbox].map((program) => program.kill()));
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }

  #launch(...args: string[]) {
    const options = ["--root", `${this.dir}/root`, "--runroot", `${this.dir}/run`, "--tmpdir", `${this.dir}/tmp`];
    const command = ["podman", ...options, "--cgroup-manager", "cgroupfs", "--events-backend", "file", ...args];
    const env = {
      CONTAINERS_CONF: join(this.dir, "containers.conf"),
      CONTAINERS_REGISTRIES_CONF: join(this.dir, "registries.conf"),
    };
    return new Program([...this.inNetwork, "--mount", `--wd=${this.dir}`, ...command], { env });
  }

  #configure() {
    const settings = [
      "[containers]",
      // Podman's own defaults can exceed what the machine allows.
      'default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]',
      "[engine]",
      'runtime = "runc"',
      'lock_type = "file"',
      "exit_command_delay = 10",
      "[network]",
      `network_config_dir = "${this.dir}/networks"`,
    ];
    this.#write("containers.conf", settings.join("\n"));
    this.#write("registries.conf", `[[registry]]\nlocation = "${REGISTRY.address}"\ninsecure = true\n`);
  }

  async #importBusybox() {
    const root = join(this.dir, "busybox");
    for (const folder of ["bin", "etc", "tmp"]) mkdirSync(join(root, folder), { recursive: true });
    copyFileSync("/bin/busybox", join(root, "bin/busybox"));
    const applets = execFileSync("/bin/busybox", ["--list"], { encoding: "utf8" }).trim().split("\n");
    for (const applet of applets.filter((name) => name !== "busybox"))
      symlinkSync("busybox", join(root, "bin", applet));
    execFileSync("tar", ["-C", root, "-cf", `${root}.tar`, "."]);
    await this.command("import", `${root}.tar`, BUSYBOX);
  }

  #write(name: string, content: string) {
    writeFileSync(join(this.dir, name), content);
    return join(this.dir, name);
  }
}
