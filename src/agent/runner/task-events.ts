import { formatDuration, toNs } from "../../model/job/duration.ts";
import { MAX_MESSAGE_LENGTH, type TaskEvent, TIMED_OUT_DESCRIPTION } from "../../model/protocol/report.ts";
import type { EventDraft, ExitResult } from "../drivers/driver.ts";

function terminated({ exitCode, signal, oomKilled, error }: ExitResult): EventDraft {
  const note = oomKilled ? "OOM Killed" : error;
  const parts = [`Exit Code: ${exitCode}`, signal !== 0 && `Signal: ${signal}`, note && `Exit Message: "${note}"`];
  const details = { exit_code: `${exitCode}`, signal: `${signal}`, oom_killed: `${oomKilled}` };
  return { type: "Terminated", message: parts.filter(Boolean).join(", "), exitCode, signal, details };
}

function withDetail(type: string, key: string, message: string): EventDraft {
  return { type, message, details: { [key]: message } };
}

/** The events that Nomad's users and their scripts know, by their types and messages. */
export const taskEvent = {
  received: { type: "Received", message: "Task received by client" },
  building: withDetail("Task Setup", "message", "Building Task Directory"),
  started: { type: "Started", message: "Task started by client" },
  killed: { type: "Killed", message: "Task successfully killed" },
  leaderDead: { type: "Leader Task Dead", message: "Leader Task in Group dead" },
  mainDead: { type: "Main Tasks Dead", message: "Main tasks in the group died" },
  timedOut: withDetail("Killing", "kill_reason", TIMED_OUT_DESCRIPTION),
  terminated,
  disk: (message: string): EventDraft => withDetail("Ephemeral Disk", "message", message),
  lost: (message: string): EventDraft => withDetail("Failed Restoring Task", "message", message),
  unhealthy: (message: string): EventDraft => withDetail("Alloc Unhealthy", "message", message),
  setupFailure: (message: string): EventDraft => withDetail("Setup Failure", "setup_error", message),
  hookFailure: (message: string): EventDraft => withDetail("Task hook failed", "message", message),
  artifactFailure: (message: string): EventDraft => withDetail("Failed Artifact Download", "download_error", message),
  driverFailure: (message: string): EventDraft => withDetail("Driver Failure", "driver_error", message),
  restartSignaled: (reason: string): EventDraft => withDetail("Restart Signaled", "restart_reason", reason),
  failing: (reason: string): EventDraft => ({ ...withDetail("Killing", "kill_reason", reason), failsTask: true }),
  notRestarting: (reason: string): EventDraft => ({
    ...withDetail("Not Restarting", "restart_reason", reason),
    failsTask: true,
  }),
  restarting: (reason: string, delayMs: number): EventDraft => ({
    type: "Restarting",
    message: `Task restarting in ${formatDuration(toNs(delayMs))}`,
    details: { restart_reason: reason, start_delay: `${toNs(delayMs)}` },
  }),
  signaling: (signal: string, reason: string): EventDraft => ({
    type: "Signaling",
    message: reason || `Task being sent signal ${signal}`,
    details: { signal },
  }),
  killing: (timeoutNs: number): EventDraft => ({
    type: "Killing",
    message: `Sent interrupt. Waiting ${formatDuration(timeoutNs)} before force killing`,
    details: { kill_timeout: formatDuration(timeoutNs) },
  }),
  shutdownDelay: (delayNs: number): EventDraft => ({
    type: "Waiting for shutdown delay",
    message: `Waiting for shutdown_delay of ${formatDuration(delayNs)} before killing the task.`,
  }),
  poststopOverdue: (allowedNs: number): EventDraft =>
    withDetail(
      "Killing",
      "kill_reason",
      `Still not finished after ${formatDuration(allowedNs)}, and its job was purged or its drain's deadline has passed`,
    ),
  awaitingTurn: (reason: string): EventDraft =>
    withDetail("Restart Waiting", "message", `${reason}; the restart waits for its turn under update.max_parallel`),
  secretsOnDisk: (reason: string): EventDraft =>
    withDetail("Task Setup", "message", `The secrets folder is on disk and has no size of its own, as ${reason}`),
  siblingFailed: (name: string): EventDraft => ({
    type: "Sibling Task Failed",
    message: `Task's sibling "${name}" failed`,
    details: { failed_sibling: name },
  }),
};

/** These quote nothing of a job or a driver, and programs read their details. */
const IN_FIXED_WORDS = new Set(["Received", "Started", "Terminated", "Killed", "Restarting"]);

/** Changes each text of an event that may quote something. */
export function reworded(draft: EventDraft, change: (text: string) => string): EventDraft {
  if (IN_FIXED_WORDS.has(draft.type)) return draft;
  const details = Object.entries(draft.details ?? {}).map(([key, value]) => [key, change(value)]);
  return { ...draft, message: change(draft.message), details: Object.fromEntries(details) };
}

/** Dates an event, and cuts it to what a report may hold. */
export function stamped(draft: EventDraft): TaskEvent {
  const cut = (text: string): string => text.slice(0, MAX_MESSAGE_LENGTH);
  const details = Object.entries(draft.details ?? {}).map(([key, value]) => [key, cut(value)]);
  return { ...draft, atMs: Date.now(), message: cut(draft.message), details: Object.fromEntries(details) };
}
