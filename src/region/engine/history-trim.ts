import { historySettingsOf } from "../../model/cluster.ts";
import { PAGE_SPAN_MS, pageIdFloor } from "../../model/history.ts";
import type { Change } from "../../model/records.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import type { State } from "../state/state.ts";
import type { Environment } from "./environment.ts";

/** How far the history may outgrow its bound between two trims. */
const SLACK_SHARE = 0.01;

/** Deletes the history's oldest pages beside the commit loop, so that a deletion that fails holds nothing up. */
export class HistoryTrim {
  readonly #state: State;
  readonly #environment: Environment;
  #trimmedAtMs = -Infinity;
  #addedBytes = 0;
  #isDue = false;
  #isRunning = false;

  constructor(state: State, environment: Environment) {
    this.#state = state;
    this.#environment = environment;
  }

  /** Call after each commit. Only one that adds to the history sets a trim off, so an idle region costs nothing. */
  notice(changes: readonly Change[]): void {
    // A commit's pages come last.
    if (changes.at(-1)?.kind !== "historyPage") return;
    for (const { kind, record, previous, details = "" } of changes) {
      if (kind === "historyPage") this.#addedBytes += details.length;
      else if (kind === "cluster") this.#isDue ||= record.history !== previous?.history;
    }
    const { maxSizeMb } = historySettingsOf(this.#state.cluster());
    this.#isDue ||= this.#addedBytes >= maxSizeMb * BYTES_PER_MB * SLACK_SHARE;
    this.#isDue ||= this.#environment.now() - this.#trimmedAtMs >= PAGE_SPAN_MS;
    if (this.#isDue && !this.#isRunning) void this.#run();
  }

  async #run(): Promise<void> {
    const environment = this.#environment;
    this.#isRunning = true;
    try {
      while (this.#isDue) {
        const { retentionMs, maxSizeMb } = historySettingsOf(this.#state.cluster());
        this.#trimmedAtMs = environment.now();
        this.#addedBytes = 0;
        this.#isDue = false;
        await environment.store.trimHistory(
          pageIdFloor(this.#trimmedAtMs - retentionMs - PAGE_SPAN_MS),
          maxSizeMb * BYTES_PER_MB,
        );
      }
    } catch (error) {
      environment.fault(error);
    }
    this.#isRunning = false;
  }
}
