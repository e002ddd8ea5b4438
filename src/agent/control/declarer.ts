import { messageOf } from "../../model/error-message.ts";
import {
  type Declaration,
  type Declared,
  MAX_DECLARED_PER_REQUEST,
  type PastAllocation,
} from "../../model/protocol/declaration.ts";
import { agentRoute } from "../../model/protocol/routes.ts";
import type { NodeView } from "../../model/replies/agent.ts";
import type { KeptDisks } from "../disk/kept-disks.ts";
import { recallFinished } from "../files/finished.ts";
import { log } from "../log.ts";
import { backoffMs, pause } from "../pause.ts";
import type { AllocRunner } from "../runner/alloc-runner.ts";
import type { NodeHandle } from "../runner/handles.ts";
import { ControlError } from "./client.ts";

function outcomeOf(alloc: AllocRunner): PastAllocation["outcome"] {
  const { status, tasks, timedOut } = alloc.report();
  if (status === "failed") return "failed";
  if (alloc.assignment.stopReason !== "") return "stopped";
  if (status !== "complete") return "running";
  if (timedOut) return "timed-out";
  return Object.values(tasks).some(({ startedAtMs }) => startedAtMs !== null) ? "complete" : "stopped";
}

export function asPastAllocation(alloc: AllocRunner): PastAllocation {
  const { id, namespace, jobId, group, index, versionId, createIndex = 0, createdAtMs = 0, retries } = alloc.assignment;
  const progress = { outcome: outcomeOf(alloc), diskReceived: alloc.report().diskReceived };
  return { id, namespace, jobId, group, index, versionId, createIndex, createdAtMs, retries, ...progress };
}

/** The region has read it, and will not take it. Any other failure may pass. */
function isRefusal(error: unknown): boolean {
  return error instanceof ControlError && [400, 409, 413].includes(error.status);
}

/** Tells the region of the allocations that it may not know of. Not knowing of one is no order to stop or delete it. */
export class Declarer {
  readonly #node: NodeHandle;
  readonly #disks: KeptDisks;
  /** Those that have been declared, or are being, and that the region has not listed since. */
  #unlisted = new Set<AllocRunner>();
  #queue: Promise<void> = Promise.resolve();

  constructor(node: NodeHandle, disks: KeptDisks) {
    this.#node = node;
    this.#disks = disks;
  }

  /** It has tasks to stop, or a disk to keep. */
  isPresent(alloc: AllocRunner): boolean {
    return alloc.finishedAtMs === null || this.#disks.has(alloc);
  }

  /** Call after each poll, with all that it left out. */
  declareUnlisted(allocs: readonly AllocRunner[]): void {
    const earlier = this.#unlisted;
    this.#unlisted = new Set(allocs.filter((alloc) => earlier.has(alloc) || this.isPresent(alloc)));
    for (const alloc of this.#unlisted) {
      if (!earlier.has(alloc)) this.#queue = this.#queue.then(() => this.#declareWithRetries(alloc));
    }
  }

  /** The region may have forgotten what it was told. */
  startAfresh(): void {
    this.#unlisted = new Set();
  }

  /** Says what has happened since the snapshot. If it rejects, it can be called again. */
  async declareSinceSnapshot(allocs: readonly AllocRunner[], { restoreId, declare }: NodeView): Promise<void> {
    const asked = new Set(declare?.allocIds);
    const isNews = ({ id, createIndex }: PastAllocation): boolean =>
      asked.has(id) || createIndex > (declare?.afterIndex ?? 0);
    const past = new Map<string, PastAllocation>();
    for (const each of recallFinished(this.#node.config.dataDir)) {
      if (isNews(each) && !past.has(each.id)) past.set(each.id, each);
    }
    for (const alloc of allocs) {
      const latest = asPastAllocation(alloc);
      if (this.isPresent(alloc)) {
        past.delete(alloc.id);
        await this.#declareOne(alloc, restoreId);
      } else if (isNews(latest) && !past.has(alloc.id)) past.set(alloc.id, latest);
    }
    for (const rest = [...past.values()]; rest.length > 0; ) {
      await this.#send({ allocations: rest.splice(0, MAX_DECLARED_PER_REQUEST), restoreId }).catch((error) => {
        if (!isRefusal(error)) throw error;
        log("the region did not take the record of finished allocations", error);
      });
    }
  }

  async #declareWithRetries(alloc: AllocRunner): Promise<void> {
    for (let failures = 0; this.#unlisted.has(alloc) && this.isPresent(alloc); failures++) {
      try {
        return await this.#declareOne(alloc);
      } catch (error) {
        if (failures === 1) log(`cannot tell the region of allocation ${alloc.id}, which is left as it is`, error);
        await pause(backoffMs(failures + 3, 30_000));
      }
    }
  }

  async #declareOne(alloc: AllocRunner, restoreId?: string): Promise<void> {
    const { jobVersion, revision, ports, cores, devices, hasSlotDisk = !alloc.assignment.canary } = alloc.assignment;
    const presence: Declared["presence"] = {
      hasExited: alloc.finishedAtMs !== null,
      diskBytes: this.#disks.bytesOf(alloc),
      ports: [...ports],
      cores: Object.fromEntries(Object.entries(cores).map(([task, ids]) => [task, [...ids]])),
      devices: devices && [...devices],
      ...{ jobVersion, revision, hasSlotDisk },
    };
    try {
      await this.#send({ allocations: [{ ...asPastAllocation(alloc), presence }], job: { ...alloc.job }, restoreId });
      // Whatever it reported while the region did not know of it was dropped.
      alloc.changed();
    } catch (error) {
      if (!isRefusal(error)) throw error;
      // The snapshot may have it all the same. If not, the next poll leaves it out, and it is declared once more.
      if (restoreId !== undefined) return log(`the region did not take the record of allocation ${alloc.id}`, error);
      log(`the region does not take allocation ${alloc.id} back; any disk stays in ${alloc.dir.root}`, error);
      alloc.abandon(`Stopped, as the region does not take it back: ${messageOf(error)}`);
    }
  }

  async #send(declaration: Declaration): Promise<void> {
    await this.#node.client.post(agentRoute.declare(this.#node.fingerprint.id), declaration);
  }
}
