import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { Agent, type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Cluster, type ClusterSketch, type Json } from "../../test/support/cluster.ts";
import { DROVER, type Program } from "../../test/support/programs.ts";
import { until } from "../../test/support/until.ts";
import { Inspector } from "./inspector.ts";
import { type Job, nodeList } from "./workloads.ts";

const CLIENTS = 16;
const PATIENCE_MS = 600_000;
/** workerd closes an idle connection after 5 s, so ours goes first. */
const IDLE_CONNECTION_MS = 2000;
const FLEET_FLAGS = { idle: ["--idle"], polling: [], finishing: ["--finish-after", "500ms"] };
const PROFILE_FOLDER = process.env.DROVER_PROFILES;

export async function inParallel<T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<void> {
  const waiting = items.values();
  async function takeTurns(): Promise<void> {
    for (const item of waiting) await work(item);
  }
  await Promise.all(Array.from({ length: CLIENTS }, takeTurns));
}

async function jsonOf(reply: IncomingMessage): Promise<Json> {
  const content = await text(reply);
  if (reply.statusCode !== 200) throw new Error(`the server answered ${reply.statusCode}: ${content}`);
  return JSON.parse(content);
}

/** A fresh server with its state on disk, and the means to load it and to look into it. */
export class Rig implements AsyncDisposable {
  readonly cluster: Cluster;
  readonly #pool = new Agent({ keepAlive: true, timeout: IDLE_CONNECTION_MS });
  #inspector: Inspector | undefined;
  readonly #interrupt = (): void => void this[Symbol.asyncDispose]().finally(() => process.exit(130));

  /**
   * An open inspector slows the server, so only those who read the heap ask for it.
   *
   * `Rig.start({ strict: { latencyMs: 50 } })` imposes Cloudflare's limits and frozen clock, with 50 ms to D1 and back.
   * `DROVER_STRICT_D1_MS=5 npm run bench` does so for every benchmark. `rig.cluster.strict` changes the settings
   * (test/strict/cloudflare.ts) of a running server, counts its queries, and injects faults.
   */
  static async start(sketch: ClusterSketch & { inspect?: boolean } = {}): Promise<Rig> {
    const serverArgs = sketch.inspect || PROFILE_FOLDER ? ["--inspector-port", "0"] : [];
    return new Rig(await Cluster.start({ ...sketch, serverArgs }));
  }

  private constructor(cluster: Cluster) {
    this.cluster = cluster;
    process.once("SIGINT", this.#interrupt).once("SIGTERM", this.#interrupt);
  }

  open(path: string, body?: unknown): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      const options = { method: body === undefined ? "GET" : "PUT", agent: this.#pool };
      const sent = request(this.cluster.url + path, options, resolve);
      // The server closed an idle connection just as it was used again.
      sent.on("error", (error) => (sent.reusedSocket ? resolve(this.open(path, body)) : reject(error)));
      sent.end(JSON.stringify(body));
    });
  }

  async api(path: string, body?: unknown): Promise<Json> {
    return jsonOf(await this.open(path, body));
  }

  /** Starts hollow nodes. Idle ones send heartbeats only; the others poll, and report their allocations running. */
  async addNodes(
    nodes: number | object[],
    manner: "idle" | "polling" | "finishing",
    url = this.cluster.url,
    moreFlags: readonly string[] = [],
  ): Promise<Program> {
    const list = typeof nodes === "number" ? nodeList(nodes) : nodes;
    const file = this.cluster.file(`fleet-${randomUUID()}.json`, JSON.stringify(list));
    const flags = ["--server", url, "--file", file, ...FLEET_FLAGS[manner], ...moreFlags];
    const fleet = this.cluster.launch([...DROVER, "fleet", ...flags]);
    await until("the nodes have joined", () => fleet.output.includes("have joined") || !fleet.running, PATIENCE_MS);
    if (!fleet.running) throw new Error(fleet.output);
    return fleet;
  }

  /** Submits jobs, and returns once the evaluation of each is complete, and so its placements are committed. */
  async place(jobs: readonly Job[]): Promise<void> {
    const evaluations: string[] = [];
    await inParallel(jobs, async (Job) => evaluations.push((await this.api("/v1/jobs", { Job })).EvalID));
    await inParallel(evaluations, async (id) => {
      for (let index = 0; ; ) {
        const reply = await this.open(`/v1/evaluation/${id}?index=${index}&wait=30s`);
        if ((await jsonOf(reply)).Status === "complete") return;
        index = Number(reply.headers["x-nomad-index"]);
      }
    });
  }

  /** The region's metrics, under names such as `commits_total` and `nodes.ready`. Those that it leaves out are 0. */
  async metrics(): Promise<(name: string) => number> {
    const { Gauges, Counters } = await this.api("/v1/metrics");
    const values = new Map<string, number>();
    for (const { Name, Labels, Value, Sum } of [...Gauges, ...Counters]) {
      values.set(Labels.status ? `${Name}.${Labels.status}` : Name, Value ?? Sum);
    }
    return (name) => values.get(`drover.${name}`) ?? 0;
  }

  async reaches(metric: string, value: number): Promise<void> {
    const hasReached = async (): Promise<boolean> => {
      const now = (await this.metrics())(metric);
      if (now >= value) return true;
      throw new Error(`it is ${now}`);
    };
    await until(`${metric} reaches ${value}`, hasReached, PATIENCE_MS);
  }

  async inspector(): Promise<Inspector> {
    const [origin] = await this.cluster.program("server").says(/ws:\/\/127\.0\.0\.1:\d+/);
    this.#inspector ??= await Inspector.connect(origin);
    return this.#inspector;
  }

  closeInspector(): void {
    this.#inspector?.close();
    this.#inspector = undefined;
  }

  /** Kills the server, and starts it again on the same port and data. */
  async restartServer(): Promise<void> {
    this.closeInspector();
    await this.cluster.restart("server");
  }

  /** Times `work`. If DROVER_PROFILES names a folder, it leaves the Worker's CPU profile there. */
  async seconds(name: string, work: () => Promise<unknown>): Promise<number> {
    const inspector = PROFILE_FOLDER ? await this.inspector() : undefined;
    await inspector?.send("Profiler.enable");
    await inspector?.send("Profiler.start");
    const beganMs = performance.now();
    await work();
    const seconds = (performance.now() - beganMs) / 1000;
    const stopped = await inspector?.send<{ profile: unknown }>("Profiler.stop");
    if (PROFILE_FOLDER) writeFileSync(join(PROFILE_FOLDER, `${name}.cpuprofile`), JSON.stringify(stopped?.profile));
    return seconds;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    process.off("SIGINT", this.#interrupt).off("SIGTERM", this.#interrupt);
    this.#inspector?.close();
    this.#pool.destroy();
    await this.cluster.stop();
  }
}
