import { setTimeout as sleep } from "node:timers/promises";
import type { AllocationStub } from "../../model/replies/allocation.ts";
import { ApiFailure } from "../client/api.ts";
import type { ClientOptions } from "../client/client-command.ts";
import { print } from "../terminal/print.ts";
import { plain, render, styled, type Text } from "../terminal/text.ts";
import { shortId, statusText } from "../terminal/wording.ts";
import { allocationHealth, allocationStatus, troubleOf } from "../views/allocations.ts";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 1000;
/** How long the server may be away, as in a restart or a deploy, before a watching command gives up. */
const OUTAGE_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 300_000;
const BAR_WIDTH = 30;
const CLEAR_LINE = "\r\u001b[K";

function longer(pauseMs: number): number {
  return Math.min(pauseMs * 1.2, LONGEST_PAUSE_MS);
}

function stateOf(alloc: AllocationStub): string {
  const status = allocationStatus(alloc);
  if (status === "pending" && troubleOf(alloc)) return "restarting";
  return (status === "running" && allocationHealth(alloc)) || status;
}

function detailOf(alloc: AllocationStub, isNew: boolean): string {
  if (troubleOf(alloc)) return troubleOf(alloc);
  if (alloc.DesiredStatus !== "run") return alloc.DesiredDescription ?? "";
  return isNew ? (alloc.PlaceReason ?? "") : "";
}

/** A log of what happens, with a status line that a terminal keeps up to date below it. Silent with `--json`. */
export class Progress {
  readonly #options: ClientOptions;
  readonly #outageMs: number;
  readonly #states = new Map<string, string>();
  readonly #details = new Map<string, string>();
  readonly #isLive = process.stdout.isTTY && process.env.TERM !== "dumb";
  #status = "";

  constructor(options: ClientOptions, { outageMs = OUTAGE_MS } = {}) {
    this.#options = options;
    this.#outageMs = outageMs;
  }

  log(...parts: Text[]): void {
    if (this.#options.json) return;
    if (this.#isLive) process.stdout.write(CLEAR_LINE);
    print(styled("dim", `${new Date().toTimeString().slice(0, 8)}  `), ...parts);
    this.#drawStatus();
  }

  /** Off a terminal, each new status is one more line of the log. */
  status(text: string): void {
    if (text === this.#status) return;
    this.#status = text;
    if (this.#isLive) this.#drawStatus();
    else if (text) this.log(text);
  }

  /** For a status that would only repeat the log off a terminal. */
  liveStatus(text: string): void {
    this.status(this.#isLive ? text : "");
  }

  /** Only a terminal is shown it. */
  bar(label: string, done: number, total: number): void {
    const filled = "#".repeat(Math.floor((BAR_WIDTH * done) / total));
    if (this.#isLive) this.status(`${label} [${filled.padEnd(BAR_WIDTH, ".")}] ${done}/${total}`);
  }

  #drawStatus(): void {
    if (!this.#isLive || this.#options.json) return;
    const fitting = plain(this.#status).slice(0, (process.stdout.columns || 80) - 1);
    process.stdout.write(CLEAR_LINE + render(styled("cyan", fitting), process.stdout));
  }

  /** Takes these allocations as known, so that only their later changes are logged. */
  skip(allocations: AllocationStub[]): void {
    for (const alloc of allocations) this.#states.set(alloc.ID, stateOf(alloc));
  }

  /** Logs each allocation whose state has changed since it was last seen. */
  allocations(allocations: AllocationStub[]): void {
    for (const alloc of allocations.toSorted((a, b) => a.CreateTime - b.CreateTime)) {
      const state = stateOf(alloc);
      if (this.#states.get(alloc.ID) === state) continue;
      const detail = detailOf(alloc, !this.#states.has(alloc.ID));
      const news = detail && detail !== this.#details.get(alloc.ID) ? ` (${detail})` : "";
      this.#states.set(alloc.ID, state);
      this.#details.set(alloc.ID, detail);
      const who = `${shortId(alloc.ID, this.#options)}  ${alloc.Name} on ${alloc.NodeName}: `;
      this.log(who, statusText(state), styled("dim", news));
    }
  }

  /** Sends a request that is safe to repeat: for as long as the server is busy, and for a while if it is away. */
  async persist<T>(request: () => Promise<T>): Promise<T> {
    let awaySinceMs: number | undefined;
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = longer(pauseMs)) {
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof ApiFailure)) throw error;
        const [isBusy, isAway] = [error.status === 429, error.status === 0 || error.status >= 500];
        awaySinceMs = isAway ? (awaySinceMs ?? Date.now()) : undefined;
        const mayPass = isBusy || (awaySinceMs !== undefined && Date.now() - awaySinceMs <= this.#outageMs);
        if (!mayPass) throw error;
        this.status(isBusy ? "Waiting for the server, which is busy" : "Waiting for the server to answer");
        await sleep(Math.max(pauseMs, Math.min(error.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS)));
      }
    }
  }

  /** Calls `look` until it gives a result, and then takes the status line away. */
  async until<T>(look: () => Promise<T | undefined>): Promise<T> {
    try {
      for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = longer(pauseMs)) {
        const result = await this.persist(look);
        if (result !== undefined) return result;
        await sleep(pauseMs);
      }
    } finally {
      this.status("");
    }
  }
}
