import type { AllocationReport } from "../../model/protocol/report.ts";
import { MAX_REPORTS_PER_REQUEST } from "../../model/protocol/report.ts";
import { log } from "../log.ts";
import { backoffMs, pause } from "../pause.ts";
import { ControlError } from "./client.ts";
import type { Link } from "./link.ts";

/** Long enough for the events of one start to travel together. */
const GATHER_MS = 10;
const BATCH_BYTES = 512 * 1024;

/** Sends each allocation's latest report, in batches, one request at a time, until the region has it. */
export class Reporter {
  readonly #link: Link;
  /** As JSON, by allocation id. */
  readonly #unsent = new Map<string, string>();
  #sending = false;
  #retry = new AbortController();

  constructor(link: Link) {
    this.#link = link;
  }

  get idle(): boolean {
    return this.#unsent.size === 0;
  }

  send(report: AllocationReport): void {
    this.#unsent.set(report.id, JSON.stringify(report));
    if (!this.#sending) void this.#drain();
  }

  forget(allocId: string): void {
    this.#unsent.delete(allocId);
  }

  /** The control plane is known to be back, so a wait to try again is cut short. */
  retryNow(): void {
    this.#retry.abort();
  }

  async #drain(): Promise<void> {
    this.#sending = true;
    await pause(GATHER_MS);
    for (let failures = 0; this.#unsent.size > 0; ) {
      try {
        await this.#deliver(this.#nextBatch());
        failures = 0;
      } catch {
        // The poll meets the same trouble, and logs it.
        this.#retry = new AbortController();
        await pause(backoffMs(failures++, 10_000), this.#retry.signal);
      }
    }
    this.#sending = false;
  }

  #nextBatch(): [string, string][] {
    const batch: [string, string][] = [];
    let bytes = 0;
    for (const entry of this.#unsent) {
      bytes += entry[1].length;
      if (batch.length === MAX_REPORTS_PER_REQUEST || (batch.length > 0 && bytes > BATCH_BYTES)) break;
      batch.push(entry);
    }
    return batch;
  }

  async #deliver(batch: readonly [string, string][]): Promise<void> {
    const body = `{"reports":[${batch.map(([, report]) => report).join(",")}]}`;
    try {
      await this.#link.report(body);
    } catch (error) {
      if (!(error instanceof ControlError) || ![400, 413].includes(error.status)) throw error;
      // One report that will never be accepted must not hold back the others.
      if (batch.length === 1) log(`the report of ${batch[0]?.[0]} was refused`, error);
      else for (const entry of batch) await this.#deliver([entry]);
    }
    for (const [id, report] of batch) if (this.#unsent.get(id) === report) this.#unsent.delete(id);
  }
}
