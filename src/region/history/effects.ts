// What the history says of a step's writes, whichever command or deadline made them.
import { type Allocation, type AllocationDetails, hasExited } from "../../model/allocation.ts";
import type { Cluster, Hold } from "../../model/cluster.ts";
import type { Deployment } from "../../model/deployment.ts";
import { causeOf, type Evaluation } from "../../model/evaluation.ts";
import type { Author, Note } from "../../model/history.ts";
import type { JobRecord, JobRef } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import type { OutcomeKind } from "../../model/outcome.ts";
import { own } from "../../model/own.ts";
import { STATUS_DESCRIPTIONS } from "../../model/protocol/report.ts";
import { inWords } from "../../model/reasons.ts";
import type { Change } from "../../model/records.ts";
import type { Tally } from "./allowance.ts";
import { aboutAllocation, aboutJob, aboutNode, slotName } from "./notes.ts";

export interface NoteTaker {
  readonly author: Author;
  /** Ask before making a note that may be one of thousands. */
  admits(job: JobRef, tally: Tally): boolean;
  add(note: Note): void;
}

const ENDINGS: Record<OutcomeKind, string> = {
  succeeded: "succeeded",
  failed: "failed",
  "timed-out": "timed out",
  stopped: "was stopped",
  skipped: "was skipped",
};

const DEPLOYMENT_STEPS: Record<Deployment["status"], string> = {
  running: "was resumed",
  paused: "was paused",
  successful: "succeeded",
  failed: "failed",
  cancelled: "was cancelled",
};

export function noteEffects(journal: readonly Change[], taker: NoteTaker): void {
  for (const { kind, previous, record, deleted, details } of journal) {
    if (deleted) continue;
    if (kind === "allocation") noteAllocation(previous, record, details, taker);
    else if (kind === "job") noteOutcome(previous, record, taker);
    else if (kind === "evaluation") noteBlocked(previous, record, taker);
    else if (kind === "deployment") noteDeployment(previous, record, taker);
    else if (kind === "node" && previous) noteNode(previous, record, taker);
    else if (kind === "cluster" && previous) noteHolds(previous, record, taker);
  }
}

function ofAllocation(alloc: Allocation, what: string, reason?: string): Note {
  return { type: "allocation", ...aboutAllocation(alloc), message: `Allocation ${slotName(alloc)} ${what}`, reason };
}

function noteAllocation(
  before: Allocation | undefined,
  after: Allocation,
  details: string | undefined,
  taker: NoteTaker,
): void {
  if (!before) {
    if (!taker.admits(after, "placed")) return;
    const how = taker.author.kind === "node" ? "was declared by" : "was placed on";
    taker.add(ofAllocation(after, `${how} node ${after.nodeName}`, after.placeReason && inWords(after.placeReason)));
    return;
  }
  if (hasExited(before)) return;

  if (after.absence && after.absence !== before.absence && taker.admits(after, "troubled")) {
    taker.add(ofAllocation(after, `is ${after.absence}`, `node ${after.nodeName} does not answer`));
  }
  if (before.desired === "run" && after.desired !== "run" && taker.admits(after, "stopped")) {
    taker.add(ofAllocation(after, "was stopped", inWords(after.stopReason)));
  }
  if (hasExited(after)) noteExit(after, details, taker);
  else if (after.health === "unhealthy" && before.health !== "unhealthy" && taker.admits(after, "troubled")) {
    taker.add(ofAllocation(after, "is unhealthy"));
  }
}

/** The agent's word on why it ended the allocation or could not run it, if it has one. */
function causeIn(details: string | undefined): string | undefined {
  const { description }: Partial<AllocationDetails> = JSON.parse(details ?? "{}");
  return Object.values(STATUS_DESCRIPTIONS).includes(description ?? "") ? undefined : description;
}

function noteExit(alloc: Allocation, details: string | undefined, taker: NoteTaker): void {
  const hasFailed = alloc.reported === "failed";
  if (hasFailed && alloc.incidentsHeard) {
    if (taker.admits(alloc, "troubled")) taker.add(ofAllocation(alloc, "failed", causeIn(details)));
  } else if (hasFailed || alloc.timedOut) {
    // No task's own failure stands for this one.
    if (!taker.admits(alloc, "failedTask")) return;
    const [task, exitCode] = Object.entries(alloc.exitCodes ?? {}).find(([, code]) => code !== 0) ?? [];
    const what = alloc.timedOut ? "ran past its max_run_duration" : `failed${withExitCode(exitCode)}`;
    taker.add({
      ...ofAllocation(alloc, what, alloc.timedOut ? undefined : causeIn(details)),
      type: "failure",
      task,
      exitCode,
    });
  } else if (alloc.reported === "complete" && alloc.desired === "run" && taker.admits(alloc, "completed")) {
    taker.add(ofAllocation(alloc, "completed", causeIn(details)));
  }
}

export function withExitCode(exitCode: number | undefined): string {
  return exitCode === undefined ? "" : ` with exit code ${exitCode}`;
}

function noteOutcome(before: JobRecord | undefined, job: JobRecord, taker: NoteTaker): void {
  const { outcome, version } = job;
  if (!outcome || outcome.kind === before?.outcome?.kind) return;
  const hasFailed = outcome.kind === "failed" || outcome.kind === "timed-out";
  if (!taker.admits(job, hasFailed ? "failedRun" : "finished")) return;
  const exitCode = outcome.exitCodes?.find(({ code }) => code !== 0)?.code;
  taker.add({
    type: hasFailed ? "failure" : "job",
    ...aboutJob(job),
    version,
    message: `The run ${ENDINGS[outcome.kind]}${withExitCode(exitCode)}`,
    reason: outcome.reason && inWords(outcome.reason),
    exitCode,
  });
}

function noteBlocked(before: Evaluation | undefined, after: Evaluation, taker: NoteTaker): void {
  if (after.status !== "blocked" || before?.status === "blocked" || !taker.admits(after, "blocked")) return;
  const [group, failure] = Object.entries(after.failures ?? {})[0] ?? [];
  const message = `${group === undefined ? "The job" : `Group ${group}`} waits for a place`;
  taker.add({ type: "job", ...aboutJob(after), message, reason: failure && inWords(causeOf(failure)) });
}

function noteDeployment(before: Deployment | undefined, after: Deployment, { add }: NoteTaker): void {
  const tell = (what: string, reason?: string): void => {
    const message = `The deployment of version ${after.jobVersion} ${what}`;
    add({ type: "deployment", ...aboutJob(after), version: after.jobVersion, name: after.id, message, reason });
  };
  if (!before) tell("started");
  for (const [name, { promoted }] of Object.entries(after.groups)) {
    if (promoted && before && !own(before.groups, name)?.promoted) tell(`had the canaries of group ${name} promoted`);
  }
  if (after.status === (before?.status ?? "running")) return;
  const hasCause = after.status === "failed" || after.status === "cancelled";
  tell(DEPLOYMENT_STEPS[after.status], hasCause ? after.description : undefined);
}

function noteNode(before: Node, after: Node, { add }: NoteTaker): void {
  if (after.status !== before.status) {
    const reason = after.events.at(-1)?.message;
    add({ type: "node", ...aboutNode(after), message: `Node ${after.name} is ${after.status}`, reason });
  }
  if (before.drain && !after.drain && after.lastDrain?.status === "complete") {
    add({ type: "drain", ...aboutNode(after), message: `The drain of node ${after.name} is complete` });
  }
}

function noteHolds(before: Cluster, after: Cluster, { add }: NoteTaker): void {
  const isIn = ({ holds }: Cluster, hold: Hold): boolean =>
    holds.some(({ datacenter, startedAtMs }) => datacenter === hold.datacenter && startedAtMs === hold.startedAtMs);
  const over = ({ datacenter }: Hold): string => (datacenter === null ? "the region" : `datacenter ${datacenter}`);
  for (const hold of before.holds) {
    if (!isIn(after, hold)) add({ type: "hold", message: `The hold on ${over(hold)} ended` });
  }
  for (const hold of after.holds) {
    const reason = "its nodes fell silent together, so their work is not replaced yet";
    if (!isIn(before, hold)) add({ type: "hold", message: `A hold on ${over(hold)} began`, reason });
  }
}
