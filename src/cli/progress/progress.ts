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
const CLEAR_LINE = "\r\u001b[K";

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
  readonly #states = new Map<string, string>();
  readonly #details = new Map<string, string>();
  readonly #isLive = process.stdout.isTTY && process.env.TERM !== "dumb";
  #status = "";

  constructor(options: ClientOptions) {
    this.#options = options;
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

  /** Calls `look` until it gives a result, and then takes the status line away. */
  async until<T>(look: () => Promise<T | undefined>): Promise<T> {
    let answeredAtMs = Date.now();
    try {
      for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 1.2, LONGEST_PAUSE_MS)) {
        try {
          const result = await look();
          if (result !== undefined) return result;
          answeredAtMs = Date.now();
        } catch (error) {
          const mayPass = error instanceof ApiFailure && (error.status === 0 || error.status >= 500);
          if (!mayPass || Date.now() - answeredAtMs > OUTAGE_MS) throw error;
          this.status("Waiting for the server to answer");
        }
        await sleep(pauseMs);
      }
    } finally {
      this.status("");
    }
  }
}
