import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Cluster, type ClusterSketch } from "../../test/support/cluster.ts";
import { DROVER, type Program } from "../../test/support/programs.ts";
import { until } from "../../test/support/until.ts";
import { Client } from "./client.ts";
import type { Contender } from "./contender.ts";
import { Inspector } from "./inspector.ts";
import { nodeList } from "./workloads.ts";

const PATIENCE_MS = 600_000;
const FLEET_FLAGS = { idle: ["--idle"], polling: [], finishing: ["--finish-after", "500ms"] };
const PROFILE_FOLDER = process.env.DROVER_PROFILES;

/** A fresh server with its state on disk, and the means to load it and to look into it. */
export class Rig extends Client implements Contender {
  readonly cluster: Cluster;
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
    super(cluster.url);
    this.cluster = cluster;
    process.once("SIGINT", this.#interrupt).once("SIGTERM", this.#interrupt);
  }

  get dir(): string {
    return this.cluster.dir;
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
    this.disconnect();
    await this.cluster.stop();
  }
}
