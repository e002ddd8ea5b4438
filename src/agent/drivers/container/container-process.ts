import { text } from "node:stream/consumers";
import { NS_PER_MS } from "../../../model/units.ts";
import { log } from "../../log.ts";
import { backoffMs, pause } from "../../pause.ts";
import type { ExecRequest, ExecSession, ExitResult, SavedHandle, TaskProcess, TaskSpec, TaskUsage } from "../driver.ts";
import { exitOf, wasCutOff } from "./container-end.ts";
import {
  addressesOf,
  type ContainerDetails,
  inspectContainer,
  isProcessOf,
  removeContainer,
  STOP_SIGNAL_LABEL,
} from "./containers.ts";
import { type Engine, nullIfMissing } from "./engine.ts";
import { execInContainer } from "./exec.ts";
import { copyLogs } from "./log-copy.ts";
import type { MountGuard } from "./mount-guard.ts";
import type { Site } from "./site.ts";

const LONGEST_RETRY_MS = 5000;
const LAST_OUTPUT_TIMEOUT_MS = 120_000;

interface StatsReply {
  readonly cpu_stats: {
    readonly cpu_usage: { readonly usage_in_usermode: number; readonly usage_in_kernelmode: number };
    readonly throttling_data?: { readonly throttled_periods: number; readonly throttled_time: number };
  };
  readonly memory_stats: { readonly usage?: number; readonly stats?: Readonly<Record<string, number>> };
}

/** One container, from its start until its removal. It outlasts restarts of the engine's service. */
export class ContainerProcess implements TaskProcess {
  readonly address: string | null;
  readonly pid: number | null;
  readonly ipv4Address: string | undefined;
  readonly usesNodeNetwork: boolean;
  readonly advertisesAddress: boolean;
  readonly portMap: Readonly<Record<string, number>>;
  readonly wasRunning: boolean;
  readonly endedAtMs: number | undefined;
  readonly wasCutOff: boolean;
  readonly #engine: Engine;
  readonly #guard: MountGuard;
  readonly #id: string;
  readonly #stopSignal: string;
  readonly #exited = new AbortController();
  readonly #result: Promise<ExitResult>;

  constructor(
    { engine, settings }: Site,
    details: ContainerDetails,
    spec: TaskSpec,
    handle: SavedHandle,
    guard: MountGuard,
  ) {
    this.#engine = engine;
    this.#guard = guard;
    this.#id = details.Id;
    this.#stopSignal = details.Config.Labels?.[STOP_SIGNAL_LABEL] || details.Config.StopSignal || "SIGTERM";
    const { ipv4, ipv6 } = addressesOf(details);
    this.pid = isProcessOf(details.Id, details.State.Pid) ? details.State.Pid : null;
    this.ipv4Address = ipv4 || undefined;
    this.usesNodeNetwork = details.HostConfig.NetworkMode === "host";
    this.advertisesAddress = handle.advertisesIpv6 === true && ipv6 !== "";
    this.address = (this.advertisesAddress ? ipv6 : ipv4 || ipv6) || null;
    this.portMap = JSON.parse(String(handle.portMap));
    this.wasRunning = details.State.Running;
    this.endedAtMs = this.wasRunning ? undefined : Date.parse(details.State.FinishedAt);
    this.wasCutOff = wasCutOff(details);
    const exit = this.#awaitExit().finally(() => this.#exited.abort());
    const hasLog = details.HostConfig.LogConfig?.Type !== "none";
    const keepsLogs = hasLog && settings.collectsLogs && !spec.task.LogConfig.Disabled;
    this.#result = keepsLogs ? this.#keepLogs(spec, details).then(() => exit) : exit;
  }

  wait(): Promise<ExitResult> {
    return this.#result;
  }

  async signal(name: string): Promise<void> {
    await this.#guard.awaitUnpaused();
    await this.#engine.call("POST", `/containers/${this.#id}/kill`, { query: { signal: name } });
  }

  async stop(signalName: string, timeoutMs: number): Promise<void> {
    const { signal: exited } = this.#exited;
    // Signalling fails if the container has just exited or the engine is away. Only its exit ends the attempts.
    await this.signal(signalName || this.#stopSignal).catch(() => {});
    await pause(timeoutMs, exited);
    while (!exited.aborted) {
      await this.signal("SIGKILL").catch(() => {});
      await pause(LONGEST_RETRY_MS, exited);
    }
    await this.#result;
  }

  destroy(): Promise<void> {
    return removeContainer(this.#engine, this.#id);
  }

  async stats(): Promise<TaskUsage> {
    const query = { stream: false, "one-shot": true };
    const reply = await this.#engine.call<StatsReply>("GET", `/containers/${this.#id}/stats`, { query });
    const { cpu_usage: cpu, throttling_data: throttling } = reply.cpu_stats;
    // The names differ between cgroups v1 and v2, and Podman gives only the total.
    const { usage = 0, stats = {} } = reply.memory_stats;
    return {
      userCpuMs: cpu.usage_in_usermode / NS_PER_MS,
      systemCpuMs: cpu.usage_in_kernelmode / NS_PER_MS,
      throttledPeriods: throttling?.throttled_periods,
      throttledMs: throttling && throttling.throttled_time / NS_PER_MS,
      rssBytes: stats.rss ?? stats.anon ?? usage,
      cacheBytes: stats.cache ?? stats.file,
      swapBytes: stats.swap,
      usageBytes: usage,
    };
  }

  async exec(request: ExecRequest): Promise<ExecSession> {
    await this.#guard.awaitUnpaused();
    return execInContainer(this.#engine, this.#id, request);
  }

  async #awaitExit(): Promise<ExitResult> {
    for (let attempts = 0; ; attempts++) {
      try {
        await this.#engine.stream("POST", `/containers/${this.#id}/wait`).then(text, nullIfMissing);
        const details = await inspectContainer(this.#engine, this.#id);
        if (details === null) return { exitCode: -1, signal: 0, oomKilled: false, error: "the container was removed" };
        if (!details.State.Running) return exitOf(details);
      } catch (error) {
        if (attempts === 0) log(`lost sight of container ${this.#id}, and will look again`, error);
      }
      await pause(backoffMs(attempts, LONGEST_RETRY_MS));
    }
  }

  async #keepLogs(spec: TaskSpec, { State, Config }: ContainerDetails): Promise<void> {
    const { signal: exited } = this.#exited;
    const isRunning = async (): Promise<boolean> =>
      isProcessOf(this.#id, State.Pid) || (await inspectContainer(this.#engine, this.#id))?.State.Running === true;
    const complain = (error: unknown): void => log(`cannot copy the output of container ${this.#id}`, error);
    for (let attempts = 0; !exited.aborted; attempts++) {
      await copyLogs(this.#engine, this.#id, spec, { isRunning, hasTerminal: Config.Tty, signal: exited }).catch(
        (error) => {
          if (attempts === 0 && !exited.aborted) complain(error);
        },
      );
      await pause(backoffMs(attempts + 3, LONGEST_RETRY_MS), exited);
    }
    const signal = AbortSignal.timeout(LAST_OUTPUT_TIMEOUT_MS);
    await copyLogs(this.#engine, this.#id, spec, { hasTerminal: Config.Tty, signal }).catch(complain);
  }
}
