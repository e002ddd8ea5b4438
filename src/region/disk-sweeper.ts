import type { Change } from "../model/records.ts";
import type { DiskBucket } from "../store/disk-bucket.ts";
import { sweepDisks } from "../store/disk-sweep.ts";

/** Any commit leads to a sweep after this long, for what a failure has left or a sender has given up. */
const SWEEP_EVERY_MS = 10 * 60_000;

function mayEndUpload(change: Change): boolean {
  if (change.kind === "node") {
    return change.deleted || (change.record.status !== "ready" && change.previous?.status === "ready");
  }
  return change.kind === "allocation" && (change.record.upload === "failed" || isRetiredWithDisk(change));
}

function isRetiredWithDisk(change: Change): boolean {
  return change.kind === "allocation" && change.record.retired === true && change.record.upload !== undefined;
}

/** Follows a region's commits, and removes from R2 what they have made needless. No commit waits for it. */
export class DiskSweeper {
  readonly #bucket: DiskBucket;
  readonly #database: D1Database;
  readonly #fault: (error: unknown) => void;
  /** Named to the sweep, as their records may be collected before it reads them. */
  #retired: string[] = [];
  #dueAtMs = 0;
  #isSweeping = false;

  constructor(bucket: DiskBucket, database: D1Database, fault: (error: unknown) => void) {
    this.#bucket = bucket;
    this.#database = database;
    this.#fault = fault;
  }

  committed(changes: readonly Change[]): void {
    for (const { key } of changes.filter(isRetiredWithDisk)) this.#retired.push(key);
    if (changes.some(mayEndUpload)) this.#dueAtMs = 0;
    if (!this.#isSweeping) void this.#sweepWhileDue();
  }

  async #sweepWhileDue(): Promise<void> {
    this.#isSweeping = true;
    while (this.#dueAtMs <= Date.now()) {
      this.#dueAtMs = Date.now() + SWEEP_EVERY_MS;
      const retired = this.#retired.splice(0);
      try {
        await sweepDisks(this.#bucket, this.#database, retired);
      } catch (error) {
        this.#retired = this.#retired.concat(retired);
        this.#fault(error);
      }
    }
    this.#isSweeping = false;
  }
}
