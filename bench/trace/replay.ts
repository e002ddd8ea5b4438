// The region's own core on a simulated clock, with a node for each processor and a gang for each job.
import { randomUUID } from "node:crypto";
import TinyQueue from "tinyqueue";
import type { Allocation } from "../../src/model/allocation.ts";
import { admitJob } from "../../src/model/job/admit.ts";
import { toNs } from "../../src/model/job/duration.ts";
import { RegionCore } from "../../src/region/core/core.ts";
import { State } from "../../src/region/state/state.ts";
import type { Trace, TracedJob } from "./swf.ts";

export interface Run {
  readonly job: TracedJob;
  readonly startedAt: number;
}

interface Ending {
  readonly at: number;
  readonly allocs: readonly Allocation[];
}

const EPOCH_MS = Date.UTC(2000, 0, 1);
/** The nodes never poll. */
const HEARTBEAT_TTL_MS = 100 * 365 * 24 * 3_600_000;
const NODE = { cpuMhz: 1000, memoryMb: 1000, diskMb: 1000, cores: 1 };

/** Gives each job's start. It throws if a gang starts in part, or a job never starts. */
export function replay({ processors, jobs }: Trace): Run[] {
  const region = new SimulatedRegion();
  for (let node = 0; node < processors; node++) region.addNode(`p${node}`);
  const endings = new TinyQueue<Ending>([], (a, b) => a.at - b.at);
  const runs: Run[] = [];

  for (let next = 0; next < jobs.length || endings.length > 0; ) {
    const now = Math.min(jobs[next]?.submittedAt ?? Infinity, endings.peek()?.at ?? Infinity);
    region.nowMs = EPOCH_MS + now * 1000;
    while (endings.peek()?.at === now) region.finish(endings.pop()?.allocs ?? []);
    for (let job = jobs[next]; job?.submittedAt === now; job = jobs[++next]) region.submit(String(next), job);

    for (const [jobId, allocs] of region.work()) {
      const job = jobs[Number(jobId)];
      if (job?.processors !== allocs.length) throw new Error(`job ${jobId} started with ${allocs.length} processors`);
      runs.push({ job, startedAt: now });
      endings.push({ at: now + job.runTime, allocs });
    }
  }
  if (runs.length !== jobs.length) throw new Error(`${runs.length} of ${jobs.length} jobs have started`);
  return runs;
}

class SimulatedRegion {
  nowMs = EPOCH_MS;
  readonly #core: RegionCore;

  constructor() {
    const onFault = (error: unknown): never => {
      throw error;
    };
    this.#core = new RegionCore(
      new State(1),
      { heartbeatTtlMs: HEARTBEAT_TTL_MS, newId: randomUUID, onFault },
      this.nowMs,
    );
  }

  addNode(name: string): void {
    const location = { datacenter: "dc1", pool: "default", nodeClass: "", address: "127.0.0.1" };
    const equipment = { drivers: { raw_exec: { healthy: true, description: "" } }, hostNetworks: {}, hostVolumes: {} };
    const room = { capacity: NODE, reserved: { cpuMhz: 0, memoryMb: 0, diskMb: 0, ports: [] } };
    const node = { id: randomUUID(), name, attributes: {}, staticMeta: {}, ...location, ...equipment, ...room };
    this.#core.execute("registerNode", node, this.nowMs);
  }

  submit(id: string, { processors, timeLimit }: TracedJob): void {
    const Resources = { CPU: NODE.cpuMhz, MemoryMB: NODE.memoryMb };
    const task = { Name: "main", Driver: "raw_exec", Config: { command: "true" }, KillTimeout: 0, Resources };
    const limit = timeLimit && { MaxRunDuration: toNs(timeLimit * 1000) };
    const TaskGroups = [{ Name: "main", Count: processors, Tasks: [task], ...limit }];
    const { job } = admitJob({ ID: id, Type: "batch", AllAtOnce: true, TaskGroups });
    this.#core.execute("registerJob", { job }, this.nowMs);
  }

  finish(allocs: readonly Allocation[]): void {
    for (const { id, nodeId } of allocs) {
      const details = { description: "", tasks: {}, checks: [], services: [] };
      const progress = { prepared: true, health: null, restartWanted: 0, diskReceived: false, upload: null };
      const report = { id, sequence: 1, status: "complete" as const, ...details, ...progress };
      this.#core.execute("reportAllocations", { nodeId, reports: [report] }, this.nowMs);
    }
  }

  /** Lets the region do all that it has to. Gives the allocations that it has placed, by job id. */
  work(): Map<string, Allocation[]> {
    const placed = new Map<string, Allocation[]>();
    do {
      this.#core.work(this.nowMs);
      for (const change of this.#core.takeCommit()?.changes ?? []) {
        if (change.kind !== "allocation" || change.previous) continue;
        placed.set(change.record.jobId, [...(placed.get(change.record.jobId) ?? []), change.record]);
      }
    } while (this.#core.hasWork(this.nowMs));
    return placed;
  }
}
