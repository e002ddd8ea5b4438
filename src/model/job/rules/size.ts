import { jsonBytes } from "../../record-bytes.ts";
import type { Job, Network, TaskGroup } from "../job.ts";
import { JOB_TYPES } from "../job-types.ts";
import {
  BYTES_PER_PORT,
  MAX_CANARIES_PER_JOB,
  MAX_DATACENTERS_BYTES,
  MAX_INHERITED_RULES,
  MAX_PORT_BYTES_PER_GROUP,
  MAX_RESCHEDULE_ATTEMPTS,
} from "../limits.ts";
import type { Report } from "./report.ts";

/** What is small in a job, but makes large records or much work once it runs. */
export function checkSize(job: Job, report: Report): void {
  const { Datacenters, Constraints, Affinities, Spreads, TaskGroups } = job;
  if (jsonBytes(Datacenters) > MAX_DATACENTERS_BYTES) {
    report.error("Datacenters", `is larger than the limit of ${MAX_DATACENTERS_BYTES} bytes; use a wildcard`);
  }

  const targets = Spreads.flatMap((spread) => spread.SpreadTarget);
  const rules = Datacenters.length + Constraints.length + Affinities.length + Spreads.length + targets.length;
  if (rules * TaskGroups.length > MAX_INHERITED_RULES) {
    const inherited = `${rules} datacenters, constraints, affinities, spreads and spread targets`;
    report.error("Job", `its ${inherited}, times its groups, pass the limit of ${MAX_INHERITED_RULES}`);
  }

  const canaries = TaskGroups.reduce((sum, group) => sum + (group.Update?.Canary ?? 0), 0);
  if (canaries > MAX_CANARIES_PER_JOB && !JOB_TYPES[job.Type].onEveryNode) {
    report.error("TaskGroups", `the total Canary, ${canaries}, is more than the limit of ${MAX_CANARIES_PER_JOB}`);
  }
  report.each("TaskGroups", TaskGroups, checkGroupSize);
}

function checkGroupSize(group: TaskGroup, report: Report): void {
  if ((group.ReschedulePolicy?.Attempts ?? 0) > MAX_RESCHEDULE_ATTEMPTS) {
    report.error("ReschedulePolicy.Attempts", `is over the limit of ${MAX_RESCHEDULE_ATTEMPTS}; set unlimited = true`);
  }

  let bytes = portBytes(group.Networks, "");
  for (const task of group.Tasks) bytes += portBytes(task.Resources.Networks, task.Name);
  if (bytes > MAX_PORT_BYTES_PER_GROUP) {
    const counted = `each counts ${BYTES_PER_PORT}, with its label and its task's name`;
    report.error("Networks", `the group's ports pass the limit of ${MAX_PORT_BYTES_PER_GROUP} bytes: ${counted}`);
  }
}

function portBytes(networks: readonly Network[], taskName: string): number {
  return networks
    .flatMap((network) => [...network.ReservedPorts, ...network.DynamicPorts])
    .reduce((sum, port) => sum + BYTES_PER_PORT + jsonBytes(port.Label + taskName), 0);
}
