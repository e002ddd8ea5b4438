import { ACCESS_MODES } from "../../protocol/volumes.ts";
import type { Job, Scaling, TaskGroup, VolumeRequest } from "../job.ts";
import { JOB_TYPES } from "../job-types.ts";
import { MAX_TASKS_PER_GROUP } from "../limits.ts";
import { readScalingPolicy, SHORTEST_INTERVAL_MS } from "../scaling-policy.ts";
import { NO_CSI, wantsToBeOnlyWriter } from "../volume-requests.ts";
import { checkConnect } from "./connect.ts";
import { checkGroupNetworks } from "./network.ts";
import { checkPlacement } from "./placement.ts";
import { checkHealthTimes, checkReschedule, checkRestart, checkUpdate } from "./policies.ts";
import { quote, type Report } from "./report.ts";
import { checkGroupServices } from "./service.ts";
import { checkTask, NO_CONSUL } from "./task.ts";

export function checkGroup(group: TaskGroup, job: Job, report: Report): void {
  if (JOB_TYPES[job.Type].onEveryNode && group.Count > 1) {
    report.error("Count", `a ${job.Type} job runs once on each node, so the count must be 0 or 1`);
  }
  if (group.Tasks.length > MAX_TASKS_PER_GROUP) {
    report.error("Tasks", `has more than the limit of ${MAX_TASKS_PER_GROUP} tasks`);
    return;
  }
  checkPlacement(group, job.Type, report);
  checkPolicies(group, job, report);
  checkTasks(group, job, report);
  checkGroupNetworks(group, report);
  checkGroupServices(group, report);
  checkConnect(group, report);
  for (const [name, volume] of Object.entries(group.Volumes)) {
    checkVolume(volume, group, job, report.in(`Volumes[${quote(name)}]`));
  }
  if (group.Scaling) checkScaling(group.Scaling, group.Count, report);
  checkScalingPolicy(group, job, report);
  if (group.Consul) report.warn("Consul", NO_CONSUL);
}

function checkPolicies(group: TaskGroup, job: Job, report: Report): void {
  const { Update, Migrate, ReschedulePolicy, RestartPolicy, Disconnect, MaxRunDuration } = group;
  if (Update) checkUpdate(Update, report.in("Update"));
  if (Migrate) checkHealthTimes(Migrate, report.in("Migrate"));
  if (ReschedulePolicy) checkReschedule(ReschedulePolicy, report.in("ReschedulePolicy"));
  checkRestart(RestartPolicy, report.in("RestartPolicy"));
  if (MaxRunDuration === 0) report.error("MaxRunDuration", "must be above 0; leave it out for no limit");
  if (MaxRunDuration && !JOB_TYPES[job.Type].runsToCompletion)
    report.error("MaxRunDuration", "is only for batch and sysbatch jobs");

  if (!Disconnect?.StopOnClientAfter) return;
  if (Disconnect.LostAfter > 0) report.error("Disconnect.StopOnClientAfter", "cannot be combined with LostAfter");
  if (JOB_TYPES[job.Type].onEveryNode)
    report.error("Disconnect.StopOnClientAfter", "is only for service and batch jobs");
}

function checkTasks(group: TaskGroup, job: Job, report: Report): void {
  const { Tasks } = group;
  if (Tasks.length === 0) report.error("Tasks", "a group needs at least one task");
  if (Tasks.filter((task) => task.Leader).length > 1) report.error("Tasks", "only one task may be the Leader");
  const names = Tasks.map((task) => task.Name);
  report.unique("Tasks", "task", names);
  report.each("Tasks", Tasks, (task, inTask) => checkTask(task, group, job, inTask));
}

function checkVolume(volume: VolumeRequest, group: TaskGroup, job: Job, report: Report): void {
  if (volume.Type === "csi") {
    report.error("Type", NO_CSI);
    return;
  }
  if (volume.PerAlloc && JOB_TYPES[job.Type].onEveryNode) report.error("PerAlloc", `is not for ${job.Type} jobs`);
  if (volume.PerAlloc && group.Update?.Canary) report.error("PerAlloc", "cannot be combined with canaries");
  if (volume.PerAlloc && volume.Sticky) report.error("Sticky", "cannot be combined with PerAlloc");
  if (volume.MountOptions) report.error("MountOptions", "are not for host volumes");
  if (!["", ...ACCESS_MODES].includes(volume.AccessMode)) {
    report.error("AccessMode", `${quote(volume.AccessMode)} is not one of ${ACCESS_MODES.join(", ")}`);
  }
  if (volume.AccessMode === "single-node-reader-only" && !volume.ReadOnly) {
    report.error("AccessMode", "single-node-reader-only needs ReadOnly");
  }
  if (!wantsToBeOnlyWriter(volume) || !group.Update?.Canary || JOB_TYPES[job.Type].onEveryNode) return;
  if (volume.Sticky) report.error("Sticky", "a canary cannot share a single-writer volume with what it is to replace");
  else report.warn("AccessMode", "each canary needs a volume of this name that has no writer, on another node");
}

function checkScaling({ Min, Max }: Scaling, count: number, report: Report): void {
  if (Max < Min) report.error("Scaling.Max", `must be at least Min, ${Min}`);
  else if (count < Min || count > Max) report.error("Count", `must be within the scaling range of ${Min} to ${Max}`);
}

function checkScalingPolicy(group: TaskGroup, job: Job, report: Report): void {
  const { policy, whyNot } = readScalingPolicy(job, group) ?? {};
  if (whyNot)
    report.warn("Scaling.Policy", `Drover does not evaluate it, so it is left to an outside autoscaler: ${whyNot}`);
  if (!policy) return;
  if (policy.intervalMs < SHORTEST_INTERVAL_MS) {
    report.warn("Scaling.Policy", "is evaluated once a second, which is the shortest evaluation_interval");
  }
  if (group.Scaling?.Min === 0) {
    report.warn("Scaling.Min", "Drover's autoscaler goes no lower than 1, and cannot raise a count of 0");
  }
}
