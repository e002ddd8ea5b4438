import * as z from "zod";
import { namedMap } from "./named-map.ts";

export const MAX_TASK_EVENTS = 10;
export const MAX_INCIDENTS = 20;
export const MAX_STDERR_BYTES = 2048;
export const MAX_REPORTS_PER_REQUEST = 500;
export const MAX_MESSAGE_LENGTH = 4096;
export const TIMED_OUT_DESCRIPTION = "allocation exceeded max_run_duration";
/** Unless the agent has a cause to tell. */
export const STATUS_DESCRIPTIONS = {
  pending: "No tasks have started",
  running: "Tasks are running",
  complete: "All tasks have completed",
  failed: "Failed tasks",
};

const name = z.string().max(512);
const message = z.string().max(MAX_MESSAGE_LENGTH);
const timeMs = z.int().min(0).max(8e12);

const taskEventSchema = z.object({
  /** Nomad's name for it: `Received`, `Task Setup`, `Started`, `Terminated`, `Restarting`, `Killing`, and so on. */
  type: name,
  atMs: timeMs,
  /** What `alloc status` displays. */
  message,
  failsTask: z.boolean().optional(),
  exitCode: z.int().optional(),
  signal: z.int().optional(),
  details: z.record(name, message).optional(),
});

const taskStateSchema = z.object({
  state: z.enum(["pending", "running", "dead"]),
  failed: z.boolean(),
  restarts: z.int().min(0),
  startedAtMs: timeMs.nullable(),
  finishedAtMs: timeMs.nullable(),
  lastRestartAtMs: timeMs.nullable(),
  /** The latest ones, oldest first. */
  events: z.array(taskEventSchema).max(MAX_TASK_EVENTS),
});

/** A task's failure, or a restart that was asked for. */
const incidentSchema = z.object({
  /** From 1, within its allocation. */
  number: z.int().min(1),
  kind: z.enum(["failure", "restart"]),
  task: name,
  atMs: timeMs,
  reason: message,
  exitCode: z.int().optional(),
  /** Its end. Only the history may have it, as reading it takes the right to read logs. */
  stderr: z.string().max(MAX_STDERR_BYTES).optional(),
});

const checkResultSchema = z.object({
  id: name,
  name,
  service: name,
  /** Empty for a group's service. */
  task: name,
  /** `readiness` for a check with `on_update = "ignore"`. */
  mode: z.enum(["healthiness", "readiness"]),
  status: z.enum(["pending", "success", "failure"]),
  /** It only warns. Its `on_update` decides which status that gives. */
  warning: z.boolean().optional(),
  statusCode: z.int().optional(),
  output: message,
  atMs: timeMs,
});

const serviceInstanceSchema = z.object({
  /** Unique within its allocation. */
  id: name,
  name,
  provider: z.enum(["nomad", "consul"]),
  tags: z.array(z.string().max(2048)).max(256),
  meta: namedMap(name, message),
  address: name,
  port: z.int().min(0).max(65_535),
  /** Where its sidecar takes calls. */
  sidecar: z.object({ address: name, port: z.int().min(1).max(65_535) }).optional(),
  /** Whether all its checks pass. */
  healthy: z.boolean(),
  /** Some of its checks warn, and the rest pass. */
  warning: z.boolean().optional(),
  /** Set from the start of a deliberate restart until it is as well as before. It is `down` until its task is back. */
  restart: z.object({ down: z.boolean(), before: z.object({ healthy: z.boolean(), warning: z.boolean() }) }).nullish(),
});

/** The whole state of one allocation, so that a report may be lost, repeated or overtaken. */
const allocationReportSchema = z.object({
  id: z.string().max(64),
  /** Rises with each report of this allocation, across restarts of the agent too. The region ignores older ones. */
  sequence: z.int().min(1),
  /** `complete` and `failed` are final, and mean that every process has exited. */
  status: z.enum(["pending", "running", "complete", "failed"]),
  /** With `complete`: the agent ended it, as it outlasted `max_run_duration`. */
  timedOut: z.boolean().optional(),
  description: message,
  tasks: namedMap(name, taskStateSchema),
  /** The latest ones, oldest first. */
  incidents: z.array(incidentSchema).max(MAX_INCIDENTS).optional(),
  checks: z.array(checkResultSchema).max(256),
  services: z.array(serviceInstanceSchema).max(256),
  prepared: z.boolean(),
  /** The verdict for one epoch. An unhealthy allocation that comes good later is then reported healthy. */
  health: z.object({ epoch: z.int().min(0), healthy: z.boolean() }).nullable(),
  /** To ask for a turn to restart after a template change: the assignment's `restartGranted` plus one. Else 0. */
  restartWanted: z.int().min(0),
  /** The disk that the assignment named is in place, or the agent has started empty and said so. */
  diskReceived: z.boolean(),
  /** It did get that disk, so the copy that it came from is no longer the last. */
  diskTaken: z.boolean().optional(),
  /** Once it has finished: the size of the sticky disk in its folder, or null if that has none. */
  diskBytes: z.int().min(0).nullable().optional(),
  /** `failed` only once the agent has given up, as when the folder is gone. */
  upload: z.enum(["done", "failed"]).nullable(),
  /** The assignment's `restoreId` when it uploaded. */
  uploadRestoreId: z.string().max(64).nullable().optional(),
});

export const reportRequestSchema = z.object({
  reports: z.array(allocationReportSchema).max(MAX_REPORTS_PER_REQUEST),
});

export type TaskEvent = z.infer<typeof taskEventSchema>;
export type TaskState = z.infer<typeof taskStateSchema>;
export type Incident = z.infer<typeof incidentSchema>;
export type CheckResult = z.infer<typeof checkResultSchema>;
export type ServiceInstance = z.infer<typeof serviceInstanceSchema>;
export type AllocationReport = z.infer<typeof allocationReportSchema>;
export type ReportRequest = z.infer<typeof reportRequestSchema>;
