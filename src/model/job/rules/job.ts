import { isEmpty } from "../blocks/fields.ts";
import type { AfterCondition, Job, ParameterizedConfig, PeriodicConfig, WrittenJob } from "../job.ts";
import { JOB_TYPES } from "../job-types.ts";
import {
  MAX_AFTER_PER_JOB,
  MAX_COUNT_AT_ONCE,
  MAX_COUNT_PER_JOB,
  MAX_CRONS_PER_JOB,
  MAX_EXPANDED_REGEXP_LENGTH,
  MAX_GROUPS_PER_JOB,
} from "../limits.ts";
import { cronFault, isTimeZone } from "../schedule.ts";
import { checkGroup } from "./group.ts";
import { checkPlacement, regexpLength } from "./placement.ts";
import { quote, type Report } from "./report.ts";
import { checkSize } from "./size.ts";

/** Checks what involves more than one field, in a job whose every field is well formed. */
export function checkRules(job: Job, written: WrittenJob, report: Report): void {
  // This comes first because the other checks compile them.
  if (regexpLength(job) > MAX_EXPANDED_REGEXP_LENGTH) {
    report.error("Job", `its regular expressions expand past the limit of ${MAX_EXPANDED_REGEXP_LENGTH} characters`);
    return;
  }
  if (job.ID.includes(" ")) report.error("ID", "must not contain a space");
  // A URL's path cannot hold these segments, so the job could never be read or stopped.
  if (job.ID === "." || job.ID === "..") report.error("ID", `must not be "${job.ID}"`);
  if (job.Datacenters.includes("")) report.error("Datacenters", "must not hold an empty name");

  checkPlacement(job, job.Type, report);
  checkLaunch(job, report);
  checkGroups(job, report);
  checkSize(job, report);
  checkInapplicableBlocks(job, written, report);
}

function checkGroups(job: Job, report: Report): void {
  const groups = job.TaskGroups;
  if (groups.length === 0) report.error("TaskGroups", "a job needs at least one group");
  if (groups.length > MAX_GROUPS_PER_JOB) {
    report.error("TaskGroups", `has more than the limit of ${MAX_GROUPS_PER_JOB} groups`);
    return;
  }
  const count = groups.reduce((sum, group) => sum + group.Count, 0);
  if (count > MAX_COUNT_PER_JOB) {
    report.error("TaskGroups", `the total Count, ${count}, is more than the limit of ${MAX_COUNT_PER_JOB}`);
  }
  if (job.AllAtOnce && count > MAX_COUNT_AT_ONCE) {
    report.error("AllAtOnce", `is for at most ${MAX_COUNT_AT_ONCE} allocations, and the total Count is ${count}`);
  }
  const names = groups.map((group) => group.Name);
  report.unique("TaskGroups", "group", names);
  report.each("TaskGroups", groups, (group, inGroup) => checkGroup(group, job, inGroup));

  const withCanaries = groups.filter((group) => group.Update?.Canary);
  if (new Set(withCanaries.map((group) => group.Update?.AutoPromote)).size > 1) {
    report.warn("TaskGroups", "AutoPromote has no effect unless every group with canaries sets it");
  }
}

function checkLaunch(job: Job, report: Report): void {
  const isBatch = JOB_TYPES[job.Type].runsToCompletion;
  for (const field of ["Periodic", "ParameterizedJob", "After"] as const) {
    if (job[field] && !isBatch) report.error(field, `is for batch and sysbatch jobs, not for a ${job.Type} job`);
  }
  if (job.Periodic) checkPeriodic(job.Periodic, report.in("Periodic"));
  if (job.ParameterizedJob) checkParameterized(job.ParameterizedJob, report.in("ParameterizedJob"));
  if (job.Periodic && job.ParameterizedJob?.MaxRunning) {
    const advice = "is not for a periodic job, whose children run nothing themselves; use prohibit_overlap, or a quota";
    report.in("ParameterizedJob").error("MaxRunning", advice);
  }
  if (job.After) checkAfter(job.ID, job.After, report);
}

function checkAfter(jobId: string, conditions: readonly AfterCondition[], report: Report): void {
  if (conditions.length > MAX_AFTER_PER_JOB) {
    report.error("After", `has more than the limit of ${MAX_AFTER_PER_JOB} jobs`);
    return;
  }
  const names = conditions.map(({ Job }) => Job);
  report.unique("After", "job", names);
  if (names.includes(jobId)) report.error("After", `job ${quote(jobId)} would wait for itself, which is a cycle`);
  for (const name of names.filter((each) => each.includes(" "))) {
    report.error("After", `${quote(name)} cannot be a job's id, as it has a space`);
  }
}

function checkPeriodic({ Spec, Specs, TimeZone }: PeriodicConfig, report: Report): void {
  if ((Spec === "") === (Specs.length === 0)) report.error("Specs", "set either cron or crons");
  if (!isTimeZone(TimeZone)) report.error("TimeZone", `${quote(TimeZone)} is not a time zone, such as "Europe/Rome"`);
  if (Specs.length > MAX_CRONS_PER_JOB) {
    report.error("Specs", `has more than the limit of ${MAX_CRONS_PER_JOB} expressions`);
    return;
  }
  const checkCron = (field: string, expression: string): void => {
    const fault = cronFault(expression);
    if (fault) report.error(field, `${quote(expression)} is not a cron expression: ${fault}`);
  };
  if (Spec !== "") checkCron("Spec", Spec);
  for (const [index, expression] of Specs.entries()) checkCron(`Specs[${index}]`, expression);
}

function checkParameterized({ MetaRequired, MetaOptional }: ParameterizedConfig, report: Report): void {
  const required = new Set(MetaRequired);
  for (const key of MetaOptional.filter((optional) => required.has(optional))) {
    report.error("MetaOptional", `${quote(key)} is also in MetaRequired`);
  }
}

/** The canonical job has no place for a policy that its type lacks, so this looks at the job as it was written. */
function checkInapplicableBlocks(job: Job, written: WrittenJob, report: Report): void {
  const [canonical] = job.TaskGroups;
  const check = (field: string, block: object | null, kept: object | null | undefined, within: Report): void => {
    if (kept !== null || block === null || Object.values(block).every(isEmpty)) return;
    within.error(field, `is not for a ${job.Type} job`);
  };
  check("Update", written.Update, canonical?.Update, report);
  check("Migrate", written.Migrate, canonical?.Migrate, report);
  check("Reschedule", written.Reschedule, canonical?.ReschedulePolicy, report);
  report.each("TaskGroups", written.TaskGroups, (group, inGroup) => {
    for (const field of ["Update", "Migrate", "ReschedulePolicy"] as const) {
      check(field, group[field], canonical?.[field], inGroup);
    }
  });
}
