import {
  type Allocation,
  type AllocationDetails,
  type AllocationFields,
  type Health,
  hasExited,
  isActive,
} from "../../model/allocation.ts";
import { MAX_DURATION_NS, toMs } from "../../model/job/duration.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { MAX_TASKS_PER_GROUP } from "../../model/job/limits.ts";
import type { AllocationReport, ServiceInstance } from "../../model/protocol/report.ts";
import { jsonBytes } from "../../model/record-bytes.ts";
import { keyOf } from "../../model/records.ts";
import type { MemoryPurpose } from "../../model/region-limits.ts";
import { sameData } from "../../model/same-data.ts";
import { wasFoundHealthy } from "../../scheduler/index.ts";
import { noteIncidents } from "../history/incidents.ts";
import { heapBytes } from "../state/heap-costs.ts";
import type { State } from "../state/state.ts";
import { saveAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";
import { discardDisk } from "./kept-disks.ts";

/** In characters, which keeps a row well under D1's limit in bytes. The status of a larger report still counts. */
const MAX_DETAILS_LENGTH = 300_000;
/** Interpolation can make a service too large for its row. It is left out, and the rest of the report still counts. */
const MAX_SERVICE_BYTES = 1_900_000;
/** A registration may grow by so much even in a full region, so that a change of its health is never lost. */
const SERVICE_SLACK_BYTES = 256;

/** The facts in a report that decisions rest on. */
export type Evidence = Pick<
  AllocationReport,
  "status" | "timedOut" | "prepared" | "health" | "restartWanted" | "diskReceived" | "diskBytes" | "upload"
> &
  Pick<Allocation, "exitCodes" | "crashRestartAtMs">;

export function applyReport(context: Context, nodeId: string, report: AllocationReport): void {
  const alloc = context.state.allocation(report.id);
  if (alloc?.nodeId !== nodeId) return;
  const upload = uploadIn(context, report);
  if (report.sequence <= (alloc.reportSequence ?? 0)) {
    // An agent that has collected the allocation counts from the start again when it is asked for the disk.
    if (upload && alloc.upload === "wanted") saveAllocation(context, { ...alloc, upload });
    return;
  }

  const evidence = {
    ...report,
    upload,
    exitCodes: exitCodesIn(alloc, report),
    crashRestartAtMs: crashRestartIn(report),
  };
  const reported = { ...withEvidence(alloc, evidence, context.nowMs), reportSequence: report.sequence };
  const heard = report.incidents
    ? { ...reported, incidentsHeard: noteIncidents(context, alloc, report.incidents) }
    : reported;
  // An agent that has lost its own record of a finished allocation must not blank the stored one.
  const isStale = hasExited(alloc) && report.status !== alloc.reported;
  const saved = saveAllocation(context, heard, isStale ? undefined : detailsOf(report));
  const source =
    report.diskTaken && alloc.disk && !saved.disk ? context.state.allocation(alloc.disk.allocId) : undefined;
  if (source && alloc.disk?.via !== "empty") discardDisk(context, source);
  // As it was before the report, which ends the note of its absence.
  if (isActive(saved) && !saved.absence) registerServices(context, alloc, report.services);
}

/** If so, even an instance that has been replaced may say so without a commit, as its successor has them too. */
export function hasAllReports(state: State, { reports }: { readonly reports: readonly AllocationReport[] }): boolean {
  return reports.every(
    ({ id, sequence, upload }) => !upload && sequence <= (state.allocation(id)?.reportSequence ?? 0),
  );
}

/** An upload from before a restore went to another region's store, in effect, and has to be made again. */
function uploadIn({ state }: Context, { upload, uploadRestoreId }: AllocationReport): Evidence["upload"] {
  const isOutdated = uploadRestoreId !== undefined && uploadRestoreId !== (state.cluster().restore?.id ?? null);
  return isOutdated ? null : upload;
}

/** A task that was killed, as a sidecar is when the work is done, says nothing by its exit code. */
function exitCodesIn({ jobType }: Allocation, { status, tasks }: AllocationReport): Evidence["exitCodes"] {
  if (!JOB_TYPES[jobType].runsToCompletion || status === "pending" || status === "running") return undefined;
  const codes = Object.entries(tasks).flatMap(([name, { events }]) => {
    const last = events.findLast(({ type }) => type === "Terminated" || type === "Killed");
    return last?.exitCode === undefined ? [] : [[name, last.exitCode] as const];
  });
  return codes.length > 0 ? Object.fromEntries(codes.slice(0, MAX_TASKS_PER_GROUP)) : undefined;
}

/** A restart that was asked for has no reason. */
function crashRestartIn({ tasks }: AllocationReport): number | undefined {
  let latestMs: number | undefined;
  for (const { events } of Object.values(tasks)) {
    const restart = events.findLast(({ type, details }) => type === "Restarting" && details?.restart_reason);
    if (!restart) continue;
    const delayNs = Math.min(Number(restart.details?.start_delay) || 0, MAX_DURATION_NS);
    latestMs = Math.max(latestMs ?? 0, restart.atMs + toMs(delayNs));
  }
  return latestMs;
}

export function withEvidence(alloc: Allocation, evidence: Evidence, nowMs: number): Allocation {
  const next: { -readonly [Field in keyof AllocationFields]?: AllocationFields[Field] } = {};
  if (evidence.upload && alloc.upload === "wanted") next.upload = evidence.upload;
  if (evidence.diskReceived && alloc.disk && alloc.disk.via !== "undecided") next.disk = undefined;
  if (evidence.diskBytes !== undefined) next.diskBytes = evidence.diskBytes ?? undefined;
  if (hasExited(alloc)) return { ...alloc, ...next };

  const { status } = evidence;
  next.reported = status;
  if (status === "running") next.startedAtMs = alloc.startedAtMs ?? nowMs;
  if (status === "complete" || status === "failed") next.exitedAtMs = nowMs;
  if (status === "complete" && evidence.timedOut) next.timedOut = true;
  if (evidence.exitCodes) next.exitCodes = evidence.exitCodes;
  if (evidence.crashRestartAtMs) next.crashRestartAtMs = evidence.crashRestartAtMs;
  if (evidence.prepared && alloc.handover === "prepared") next.prepared = true;
  if (evidence.restartWanted > (alloc.restartWanted ?? 0)) next.restartWanted = evidence.restartWanted;
  if (!alloc.absence && alloc.absentSinceMs !== undefined) next.absentSinceMs = undefined;

  const health = healthAfter(alloc, evidence);
  if (health !== alloc.health) Object.assign(next, { health, healthAtMs: nowMs });
  const isWell = JOB_TYPES[alloc.jobType].runsToCompletion ? status === "running" : wasFoundHealthy({ health });
  if (alloc.disrupted && isWell && alloc.desired === "run") next.disrupted = undefined;
  return { ...alloc, ...next };
}

function healthAfter(alloc: Allocation, { health, status }: Evidence): Health | undefined {
  if (JOB_TYPES[alloc.jobType].runsToCompletion || alloc.desired !== "run") return alloc.health;
  const verdict = health?.epoch === (alloc.healthEpoch ?? 0) ? health.healthy : undefined;
  if (alloc.health === "unhealthy" && verdict === true) return "recovered";
  if (alloc.health) return alloc.health;
  if (status === "failed" || verdict === false) return "unhealthy";
  return verdict ? "healthy" : undefined;
}

function detailsOf({ description, tasks, checks }: AllocationReport): string | undefined {
  const details: AllocationDetails = { description, tasks, checks };
  const text = JSON.stringify(details);
  return text.length <= MAX_DETAILS_LENGTH ? text : undefined;
}

/** It is a repair to list what replaces an allocation, has come back with its node, or has served before. */
function purposeOfServices({ previousId, absentSinceMs, health }: Allocation): MemoryPurpose {
  return previousId || absentSinceMs !== undefined || wasFoundHealthy({ health }) ? "repairs" : "updates";
}

/** Makes the catalogue hold exactly these services for an allocation. */
export function registerServices({ state }: Context, alloc: Allocation, services: readonly ServiceInstance[]): void {
  const obsolete = new Map(state.indexes.servicesOfAllocation.get(alloc.id));
  for (const service of services) {
    const { namespace, jobId, id: allocId, nodeId, nodeName } = alloc;
    const datacenter = state.node(nodeId)?.datacenter ?? "";
    const registration = { ...service, namespace, jobId, allocId, nodeId, nodeName, datacenter };
    const key = keyOf("service", registration);
    const stored = obsolete.get(key);
    obsolete.delete(key);
    if (stored && sameData({ ...stored, ...registration }, stored)) continue;
    const growth = heapBytes(registration) - heapBytes(stored);
    if (growth > SERVICE_SLACK_BYTES && !state.memory.hasRoom(purposeOfServices(alloc), growth)) continue;
    if (jsonBytes(service) <= MAX_SERVICE_BYTES) state.put("service", registration);
    else state.delete("service", key);
  }
  for (const key of obsolete.keys()) state.delete("service", key);
}
