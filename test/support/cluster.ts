import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { StrictSettings } from "../strict/cloudflare.ts";
import { StrictMode, settingsFromEnvironment, strictPackage } from "../strict/strict-mode.ts";
import { freePort } from "./free-port.ts";
import { buildJob, type JobSketch } from "./job-builder.ts";
import { copyMigratedStore } from "./migrated-store.ts";
import { killAll, listProcesses, type ProcessInfo, processTrees, removeAbandonedCgroups } from "./processes.ts";
import { DROVER, Program, type RunOptions, temporaryFolder } from "./programs.ts";
import { until } from "./until.ts";

// biome-ignore lint/suspicious/noExplicitAny: tests read replies freely, and assert on what they find.
export type Json = any;

export interface NodeSketch {
  name: string;
  datacenter?: string;
  pool?: string;
  cpu?: number;
  memory?: number;
  meta?: Record<string, string>;
  drivers?: string[];
  /** More arguments for `drover agent`. */
  args?: string[];
  env?: Record<string, string>;
  /** A command that the agent is started under, such as `nsenter`. */
  under?: string[];
}

export interface ClusterSketch {
  nodes?: NodeSketch[];
  heartbeatTtl?: string;
  /** More arguments for `drover server`. */
  serverArgs?: string[];
  /** Closes the server. The cluster is then bootstrapped, and its agents join by token. */
  rootSecret?: string;
  /** Imposes Cloudflare's documented behaviour on the Worker, with these changes. */
  strict?: Partial<StrictSettings>;
  /** In strict mode, a module to run in the place of the built Worker. */
  worker?: string;
}

/** A real server and real agents from dist/, in a temporary folder and on a free port. */
export class Cluster {
  readonly dir = temporaryFolder();
  url = "";
  /** Sent with every request and command, once set. */
  token = "";
  /** Faults, eviction and deploys, if the server is in strict mode. */
  readonly strict = new StrictMode(this);
  #serverCommand = DROVER;
  readonly #serverArgs: string[];
  readonly #rootSecret: string | undefined;
  readonly #programs = new Map<string, Program>();
  readonly #commands: Program[] = [];
  readonly #nodes = new Map<string, NodeSketch>();
  readonly #orphans: ProcessInfo[] = [];
  /** By job and place in `started`: when that process began, or null if it had gone at the first look. */
  readonly #startTimes = new Map<string, string | null>();

  private constructor({ heartbeatTtl, serverArgs = [], rootSecret }: ClusterSketch) {
    this.#rootSecret = rootSecret;
    this.#serverArgs = [...(heartbeatTtl ? ["--heartbeat-ttl", heartbeatTtl] : []), ...serverArgs];
  }

  static async start(sketch: ClusterSketch = {}) {
    const cluster = new Cluster(sketch);
    try {
      const strict = sketch.strict ?? settingsFromEnvironment();
      if (strict) cluster.#serverCommand = await strictPackage(join(cluster.dir, "strict"), strict, sketch.worker);
      copyMigratedStore(join(cluster.dir, "server"));
      await cluster.startServer();
      if (sketch.rootSecret) {
        cluster.token = sketch.rootSecret;
        cluster.token = (await cluster.api("/v1/acl/bootstrap", {})).SecretID;
      }
      await Promise.all((sketch.nodes ?? []).map((node) => cluster.startAgent(node)));
      return cluster;
    } catch (error) {
      await cluster.stop();
      throw error;
    }
  }

  /** Starts the server; after `kill("server")`, again on the same port and data. */
  async startServer() {
    const port = this.url ? new URL(this.url).port : `${await freePort()}`;
    const args = ["server", "--port", port, "--data-dir", join(this.dir, "server"), ...this.#serverArgs];
    const server = new Program([...this.#serverCommand, ...args], {
      env: this.#rootSecret ? { DROVER_ROOT_SECRET: this.#rootSecret } : {},
    });
    this.#programs.set("server", server);
    [this.url] = await server.says(/http:\/\/127\.0\.0\.1:\d+/);
  }

  /** Starts an agent. Given a known name, starts that node again with any changes. */
  async launchAgent(changes: NodeSketch) {
    const node = { ...this.#nodes.get(changes.name), ...changes };
    this.#nodes.set(node.name, node);
    const { name, datacenter = "dc1", pool = "default", cpu = 4000, memory = 8192, drivers = ["raw_exec"] } = node;
    // Tells this agent's registration from an earlier one's.
    const launch = randomUUID();
    const args = [
      ...["agent", "--server", this.url, "--data-dir", join(this.dir, name), "--name", name, "--address", "127.0.0.1"],
      ...["--datacenter", datacenter, "--node-pool", pool, "--cpu", `${cpu}`, "--memory", `${memory}`],
      ...drivers.flatMap((driver) => ["--driver", driver]),
      ...Object.entries({ ...node.meta, launch }).flatMap(([key, value]) => ["--meta", `${key}=${value}`]),
    ];
    if (this.#rootSecret && node.env?.DROVER_JOIN_TOKEN === undefined) {
      node.env = { ...node.env, DROVER_JOIN_TOKEN: await this.joinToken({ Pool: pool }) };
    }
    const agent = new Program([...(node.under ?? []), ...DROVER, ...args, ...(node.args ?? [])], { env: node.env });
    this.#programs.set(name, agent);
    return { agent, launch };
  }

  /** As `launchAgent`, and waits for its node. */
  async startAgent(changes: NodeSketch) {
    const { name } = changes;
    const { agent, launch } = await this.launchAgent(changes);
    await until(`node ${name} is ready`, async () => {
      if (!agent.running) return true;
      const { Status, Meta } = await this.node(name);
      return Status === "ready" && Meta.launch === launch;
    });
    if (!agent.running) throw new Error(`The agent of ${name} ended:\n${(await agent.ended).output}`);
  }

  async joinToken(terms: { Pool?: string; TTL?: string } = {}): Promise<string> {
    return (await this.api("/drover/v1/join-tokens", terms, "POST")).Secret;
  }

  /** The process of "server", or of a node's agent: for its `output`, or to `signal` it. */
  program(name: string) {
    const program = this.#programs.get(name);
    if (!program) throw new Error(`Nothing named ${name} was started`);
    return program;
  }

  /** Ends "server" or a node's agent. A node's tasks keep running, until `stop`. */
  async kill(name: string, signal: NodeJS.Signals = "SIGKILL") {
    const program = this.program(name);
    if (program.running) this.#orphans.push(...processTrees(({ pid }) => pid === program.pid));
    await program.kill(signal);
    // The port is free only once workerd, which shares the server's output, has gone too.
    if (name === "server") await program.ended;
  }

  async restart(name: string) {
    await this.kill(name);
    await (name === "server" ? this.startServer() : this.startAgent({ name }));
  }

  /** Sends a request and gives the reply, whatever its status. A string body is sent as it is. */
  request(path: string, body?: unknown, method = body === undefined ? "GET" : "PUT") {
    // workerd closes idle connections after 5 s, which would race with their reuse.
    const headers = { Connection: "close", ...(this.token && { "X-Nomad-Token": this.token }) };
    return fetch(this.url + path, { method, headers, body: typeof body === "string" ? body : JSON.stringify(body) });
  }

  /** Sends a request that must succeed, and gives its JSON. */
  async api(path: string, body?: unknown, method?: string): Promise<Json> {
    const reply = await this.request(path, body, method);
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${path} answered ${reply.status}: ${text}`);
    return text ? JSON.parse(text) : null;
  }

  /** Follows a path that has a query until it gives something else, as a blocking query may end early. */
  async nextChange(path: string, known: Json): Promise<Json> {
    for (let index = "0"; ; ) {
      const reply = await this.request(`${path}&index=${index}`);
      const value = await reply.json();
      if (!isDeepStrictEqual(value, known)) return value;
      index = reply.headers.get("X-Nomad-Index") ?? index;
    }
  }

  /** Starts a program that talks to this cluster. `stop` ends it, if it has not ended by then. */
  launch(command: string[], options: RunOptions = {}) {
    const env = { NOMAD_ADDR: this.url, NOMAD_TOKEN: this.token, NOMAD_CLI_SHOW_HINTS: "0", ...options.env };
    const program = new Program(command, { cwd: this.dir, ...options, env });
    this.#commands.push(program);
    return program;
  }

  drover(...args: string[]) {
    return this.launch([...DROVER, ...args]).ended;
  }

  /** Runs a `drover` command that must exit with `code`, and gives its output. */
  async exits(code: number, ...args: string[]) {
    const outcome = await this.drover(...args);
    if (outcome.code !== code) throw new Error(`drover ${args.join(" ")} exited ${outcome.code}:\n${outcome.output}`);
    return outcome.output;
  }

  /** Runs a `drover` command with `--json`, and gives what it prints. */
  async json(...args: string[]): Promise<Json> {
    const { stdout, output } = await this.drover(...args, "--json");
    if (!stdout) throw new Error(`drover ${args.join(" ")} printed no JSON:\n${output}`);
    return JSON.parse(stdout);
  }

  /** Needs Nomad's CLI on the PATH, so only for test/e2e. */
  nomad(...args: string[]) {
    return this.launch(["nomad", ...args]).ended;
  }

  /** Writes a file into the cluster's folder, and gives its path. */
  file(name: string, content: string | Uint8Array) {
    writeFileSync(join(this.dir, name), content);
    return join(this.dir, name);
  }

  job(sketch: JobSketch = {}) {
    return buildJob(sketch, join(this.dir, "processes"));
  }

  jobFile(sketch: JobSketch = {}) {
    return this.file(`${randomUUID()}.json`, JSON.stringify({ Job: this.job(sketch) }));
  }

  submit(sketch: JobSketch = {}) {
    return this.api("/v1/jobs", { Job: this.job(sketch) });
  }

  async node(name: string) {
    const listed = (await this.api("/v1/nodes")).find((node: Json) => node.Name === name);
    if (!listed) throw new Error(`There is no node ${name}`);
    return this.api(`/v1/node/${listed.ID}`);
  }

  allocations(job = "app"): Promise<Json[]> {
    return this.api(`/v1/job/${encodeURIComponent(job)}/allocations`);
  }

  /** Every process that the job's tasks ever started, as they recorded it themselves. */
  started(job = "app") {
    const path = join(this.dir, "processes");
    const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
    return lines
      .map((line) => line.split("\t"))
      .filter(([id]) => id === job)
      .map(([, allocId = "", node = "", pid]) => ({ allocId, node, pid: Number(pid) }));
  }

  /** A busy machine soon gives the pid of a task that has ended to another process. */
  running(job = "app") {
    const started = this.started(job);
    const alive = new Map(listProcesses().map(({ pid, startedAt }) => [pid, startedAt]));
    return started.filter(({ pid }, place) => {
      const key = `${job} ${place}`;
      if (!this.#startTimes.has(key)) this.#startTimes.set(key, alive.get(pid) ?? null);
      return this.#startTimes.get(key) === alive.get(pid);
    });
  }

  /** Waits until the job's processes run on exactly these nodes, one name for each process, and gives them. */
  runsOn(nodes: string[], job = "app") {
    return until(`${job} runs on [${nodes}]`, () => {
      const running = this.running(job);
      const where = running.map(({ node }) => node).sort();
      if (where.join() !== [...nodes].sort().join()) throw new Error(`It runs on [${where}]`);
      return running;
    });
  }

  /** Ends everything that the cluster started, tasks included, and removes its folder. */
  async stop() {
    await Promise.all(this.#commands.map((command) => command.kill()));
    await Promise.all([...this.#programs.keys()].map((name) => this.kill(name)));
    await killAll(this.dir, this.#orphans);
    removeAbandonedCgroups();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }
}
