import { toMs } from "../../model/job/duration.ts";
import type { Job } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { NodeFingerprint } from "../../model/protocol/registration.ts";
import { type AllocationReport, type TaskState, TIMED_OUT_DESCRIPTION } from "../../model/protocol/report.ts";
import type { Assignment, PollReply, Renewal } from "../../model/replies/agent.ts";
import { bareReport } from "../control/bare-report.ts";
import { ControlError } from "../control/client.ts";
import type { Link } from "../control/link.ts";
import { Reporter } from "../control/reporter.ts";
import { reconnectDelayMs, Session, type SessionListener } from "../control/session.ts";
import { backoffMs, pause } from "../pause.ts";

const STATUS_OF_ACTION = { prepare: "pending", run: "running", stop: "complete" } as const;
const STATE_OF_ACTION = { prepare: "pending", run: "running", stop: "dead" } as const;

/** What a node would report if it did what it is told at once, and all went well. */
function instantReport(assignment: Assignment, job: Job | undefined): AllocationReport {
  const { id, revision, action, health } = assignment;
  const nowMs = Date.now();
  const state: TaskState = {
    state: STATE_OF_ACTION[action],
    failed: false,
    restarts: 0,
    startedAtMs: action === "run" ? nowMs : null,
    finishedAtMs: action === "stop" ? nowMs : null,
    lastRestartAtMs: null,
    events: [],
  };
  const tasks = job?.TaskGroups.find(({ Name }) => Name === assignment.group)?.Tasks ?? [];
  const isJudged = action === "run" && health !== null && health.check !== "manual";
  return {
    // It reports at most twice for each revision, which makes that a sequence that needs no memory.
    ...bareReport(id, 2 * revision + 1, STATUS_OF_ACTION[action]),
    tasks: Object.fromEntries(tasks.map(({ Name }) => [Name, state])),
    prepared: true,
    health: isJudged ? { epoch: health.epoch, healthy: true } : null,
    diskReceived: action === "run",
    // It has no disk to send.
    upload: assignment.uploadDisk ? "failed" : null,
  };
}

function timeLeftMs({ group, ageMs = 0 }: Assignment, job: Job): number {
  const limitNs = job.TaskGroups.find(({ Name }) => Name === group)?.MaxRunDuration;
  return limitNs ? toMs(limitNs) - ageMs : Infinity;
}

/** The report that follows `started` when its tasks have all exited with 0, or its time has run out. */
function endedReport(started: AllocationReport, timedOut: boolean): AllocationReport {
  const atMs = Date.now();
  const events = timedOut ? [] : [{ type: "Terminated", atMs, message: "Exit Code: 0", exitCode: 0 }];
  const tasks = Object.entries(started.tasks).map(([name, task]): [string, TaskState] => [
    name,
    { ...task, state: "dead", finishedAtMs: atMs, events },
  ]);
  const ending = timedOut ? { timedOut, description: TIMED_OUT_DESCRIPTION } : {};
  return {
    ...started,
    ...ending,
    sequence: started.sequence + 1,
    status: "complete",
    tasks: Object.fromEntries(tasks),
  };
}

/** A node that speaks the real protocol and runs nothing. */
export class HollowNode implements SessionListener {
  readonly fingerprint: NodeFingerprint;
  readonly failed: (error: unknown, failures: number) => void;
  readonly #link: Link;
  readonly #session: Session;
  readonly #reporter: Reporter;
  #finishAfterMs: number | undefined;

  constructor(link: Link, fingerprint: NodeFingerprint, failed: HollowNode["failed"]) {
    this.fingerprint = fingerprint;
    this.failed = failed;
    this.#link = link;
    this.#session = new Session(link, this);
    this.#reporter = new Reporter(link);
  }

  /** Tries until the control plane answers. It rejects if that refuses the node. */
  async register(): Promise<void> {
    for (let failures = 1; ; failures++) {
      try {
        return await this.#session.register();
      } catch (error) {
        if (error instanceof ControlError && error.status < 500 && error.status !== 429) throw error;
        this.failed(error, failures);
        await pause(backoffMs(failures, 5000));
      }
    }
  }

  /** Without `finishAfterMs`, batch work runs until it is stopped, or its `max_run_duration` is up. */
  poll(finishAfterMs?: number): Promise<never> {
    this.#finishAfterMs = finishAfterMs;
    return this.#session.run();
  }

  /** Sends only heartbeats, the first after the given share of their interval. */
  async beat(share: number): Promise<never> {
    const link = this.#link;
    let failures = 0;
    let reconnectWithinMs = 0;
    const renewed = (renewal: Renewal): void => {
      failures = 0;
      reconnectWithinMs = renewal.reconnectWithinMs;
    };
    await pause((link.heartbeatTtlMs / 2) * share);
    for (;;) {
      const sentAtMs = performance.now();
      try {
        link.heartbeatTtlMs = (await link.heartbeat({ renewed })).heartbeatTtlMs;
        failures = 0;
        await pause(sentAtMs + link.heartbeatTtlMs / 2 - performance.now());
      } catch (error) {
        this.failed(error, ++failures);
        await pause(Math.max(backoffMs(failures, link.heartbeatTtlMs / 4), reconnectDelayMs(reconnectWithinMs)));
        if (error instanceof ControlError && [403, 404].includes(error.status)) await this.register();
      }
    }
  }

  polled({ assignments, jobs }: PollReply): void {
    for (const assignment of assignments) {
      const job = jobs[assignment.versionId];
      const report = instantReport(assignment, job);
      this.#reporter.send(report);
      const isWork = job !== undefined && JOB_TYPES[job.Type].runsToCompletion;
      if (isWork && report.status === "running") void this.#end(report, timeLeftMs(assignment, job));
    }
  }

  /** The region ignores this report if the allocation has had another revision since. */
  async #end(started: AllocationReport, leftMs: number): Promise<void> {
    const runMs = this.#finishAfterMs ?? Infinity;
    if (Math.min(runMs, leftMs) === Infinity) return;
    await pause(Math.min(runMs, leftMs));
    this.#reporter.send(endedReport(started, runMs > leftMs));
  }
}
