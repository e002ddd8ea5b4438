import { rmSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../model/error-message.ts";
import { sidecarResources } from "../../model/job/sidecars.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import { cgroupSupport } from "../cgroups/cgroups.ts";
import { log } from "../log.ts";
import { sharedCores } from "../machine/shared-cores.ts";
import { backoffMs, pause, untilAborted } from "../pause.ts";
import type { AllocHandle } from "../runner/handles.ts";
import type { AllocHooks, TaskHooks } from "../runner/hooks.ts";
import { allocSpecOf } from "../runner/task-spec.ts";
import { closePorts } from "./firewall.ts";
import { Haproxy } from "./haproxy.ts";
import { proxyConfig } from "./haproxy-config.ts";
import { guardedPorts, layoutOf } from "./layout.ts";
import { Planner } from "./planner.ts";

const WATCH_MS = 1000;
const LOOK_MS = 20;
/** How long open connections may put off a stop. Those that last longer are the task's to close. */
const LONGEST_DRAIN_MS = 5000;

const byAlloc = new WeakMap<AllocHandle, Sidecars>();

function folderOf({ dir }: AllocHandle): string {
  return join(dir.state, "connect");
}

function haproxyOf(alloc: AllocHandle): Haproxy {
  const { cgroups } = cgroupSupport(alloc.node.config.rawExec.cgroupParent);
  return new Haproxy(join(folderOf(alloc), "proxy"), `${alloc.id}.connect-proxy`, cgroups);
}

/** Keeps an allocation's proxy running, and in step with its plan, from before the first task until after the last. */
class Sidecars implements AllocHooks {
  readonly #alloc: AllocHandle;
  readonly #proxy: Haproxy;
  readonly #planner: Planner;
  readonly #closed = new AbortController();
  /** The work on the proxy, one piece at a time. It never rejects. */
  #queue: Promise<unknown>;
  #isUpdateQueued = false;
  #lastFailure: string | null = null;

  constructor(alloc: AllocHandle) {
    this.#alloc = alloc;
    this.#proxy = haproxyOf(alloc);
    this.#queue = this.#proxy.adopt();
    const listener = { changed: () => this.changed(), warn: (message: string) => this.#warn(message) };
    this.#planner = new Planner(alloc, folderOf(alloc), listener, this.#closed.signal);
    const watching = this.#watch();
    sharedCores.follow(null, (cores) => this.#proxy.setCores(cores), watching);
  }

  changed(): void {
    if (this.#isUpdateQueued) return;
    this.#isUpdateQueued = true;
    void this.#inTurn(() => {
      this.#isUpdateQueued = false;
      return this.#update();
    }).catch((error) => this.#noteFailure(messageOf(error)));
  }

  /** Resolves once a task's calls would go through, and its ports are closed to the outside. */
  async ready(signal: AbortSignal): Promise<void> {
    for (let looks = 0; this.#planner.plan() === null && !signal.aborted; looks++) {
      await pause(backoffMs(looks, WATCH_MS / 4), signal);
    }
    signal.throwIfAborted();
    const started = this.#inTurn(async () => {
      // A restart of the container engine makes the group a new namespace.
      if (this.#proxy.isRunning && !this.#proxy.isIn(await this.#groupNamespace())) await this.#proxy.stop();
      await this.#update();
    });
    await untilAborted(started, signal);
    signal.throwIfAborted();
  }

  /** From here on callers are turned away, and try another instance. */
  async drain(hurry: AbortSignal): Promise<void> {
    this.changed();
    const untilMs = performance.now() + LONGEST_DRAIN_MS;
    await untilAborted(this.#queue, AbortSignal.timeout(LONGEST_DRAIN_MS));
    const ports = layoutOf(this.#alloc).flatMap(({ inbound }) => inbound?.listenerPort ?? []);
    while (this.#proxy.hasCallers(ports) && !hurry.aborted && performance.now() < untilMs) await pause(LOOK_MS, hurry);
  }

  async release(isFinal: boolean): Promise<void> {
    this.#closed.abort();
    if (isFinal) this.#planner.forget();
    await this.#queue;
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  async #watch(): Promise<void> {
    const { signal } = this.#closed;
    this.changed();
    while (!signal.aborted) {
      await pause(WATCH_MS, signal);
      if (!this.#proxy.isRunning || this.#lastFailure !== null) this.changed();
    }
  }

  async #update(): Promise<void> {
    if (this.#closed.signal.aborted || this.#planner.plan() === null) return;
    const namespacePath = this.#proxy.isRunning ? this.#proxy.namespacePath : await this.#guardedNamespace();
    const { cpuMhz, memoryMb } = sidecarResources(this.#alloc.group);
    const limits = { cpuMhz, memoryBytes: memoryMb * BYTES_PER_MB, memoryLimitBytes: memoryMb * BYTES_PER_MB };
    await this.#proxy.apply(proxyConfig(this.#planner.plan() ?? [], memoryMb), namespacePath, limits);
    this.#lastFailure = null;
  }

  #groupNamespace(): Promise<string> {
    const { network } = this.#alloc;
    if (network === null) throw new Error("the group has no network of its own, as none of its drivers makes one");
    return network.namespacePath(allocSpecOf(this.#alloc), this.#closed.signal);
  }

  async #guardedNamespace(): Promise<string> {
    const namespacePath = await this.#groupNamespace();
    if (this.#proxy.takeDeath()) this.#warn("The sidecar proxy has exited, and is started again");
    await closePorts(namespacePath, guardedPorts(this.#alloc));
    return namespacePath;
  }

  #noteFailure(message: string): void {
    if (this.#lastFailure === null && !this.#closed.signal.aborted) this.#warn(`The sidecar proxy failed: ${message}`);
    this.#lastFailure = message;
  }

  #warn(message: string): void {
    log(`allocation ${this.#alloc.id}: ${message}`);
    for (const task of this.#alloc.tasks.values()) task.emit({ type: "Connect", message });
  }
}

export function sidecarHooks(alloc: AllocHandle): AllocHooks {
  const sidecars = new Sidecars(alloc);
  byAlloc.set(alloc, sidecars);
  return sidecars;
}

export function waitForSidecars(alloc: AllocHandle): TaskHooks {
  return { beforeStart: async (signal) => byAlloc.get(alloc)?.ready(signal) };
}

/** Needs no hooks, as an agent may have to end what an earlier one started before it has made any. */
export async function removeSidecars(alloc: AllocHandle, isFinal: boolean): Promise<void> {
  await byAlloc.get(alloc)?.release(isFinal);
  byAlloc.delete(alloc);
  await haproxyOf(alloc).stop();
  if (isFinal) rmSync(folderOf(alloc), { recursive: true, force: true });
}
