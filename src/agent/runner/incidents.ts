// What the region's history is told of a task: its failures, and the restarts that were asked for.
import { MAX_INCIDENTS, MAX_MESSAGE_LENGTH, MAX_STDERR_BYTES } from "../../model/protocol/report.ts";
import type { EventDraft } from "../drivers/driver.ts";
import { endOfLog } from "../files/log-end.ts";
import type { AllocProgress, IncidentDraft } from "./progress.ts";
import type { TaskRecord } from "./task-record.ts";

/** More is read than is kept, as the secrets in it take no room. */
const READ_BYTES = 16_384;
/** Of that, and never shown: a secret that the reading begins in may not be found until here. */
const LEAD_BYTES = 6000;
/** A line that was cut is left out, unless much of it is left or nothing follows it. */
const CUT_START = /^[^\n]{0,200}\n(?=\s*\S)|^\uFFFD+/;
/** Every report repeats the incidents, so an old one is dropped once this much has come after it. */
const MAX_KEPT_LENGTH = 16_000;

export function addIncident(progress: AllocProgress, draft: IncidentDraft): void {
  const earlier = progress.incidents ?? [];
  const number = (earlier.at(-1)?.number ?? 0) + 1;
  const incident = { ...draft, number, atMs: Date.now(), reason: draft.reason.slice(0, MAX_MESSAGE_LENGTH) };
  const kept = [...earlier, incident].slice(-MAX_INCIDENTS);
  while (kept.length > 1 && JSON.stringify(kept).length > MAX_KEPT_LENGTH) kept.shift();
  progress.incidents = kept;
}

function endOfStderr(task: TaskRecord): string | undefined {
  if (!task.knowsItsSecrets) return undefined;
  const written = endOfLog(task.alloc.dir, task.name, "stderr", READ_BYTES);
  const lead = written.length < READ_BYTES ? "" : written.toString("utf8", 0, LEAD_BYTES);
  const shown = Buffer.from(task.forHistory(written.toString(), lead.length));
  const end = shown.subarray(-MAX_STDERR_BYTES).toString();
  return (shown.length > MAX_STDERR_BYTES ? end.replace(CUT_START, "") : end) || undefined;
}

/** `end` is the event that the run ended with, and `more` is what led to that or comes of it. */
export function failureOf(task: TaskRecord, end: EventDraft, ...more: (string | undefined)[]): IncidentDraft {
  const { type, message, exitCode } = end;
  const hasRun = exitCode !== undefined;
  const cause = hasRun ? message.replace(/^Exit Code: -?\d+(, )?/, "") : `${type}: ${message}`;
  const reason = task.forHistory([cause, ...more].filter(Boolean).join("; "));
  return { kind: "failure", task: task.name, reason, exitCode, stderr: hasRun ? endOfStderr(task) : undefined };
}
