import { Refusal } from "../refusal.ts";
import { fitsInBytes, isMap } from "./blocks/fields.ts";
import { withDefaults } from "./defaults.ts";
import { type Job, jobSchema, type WrittenJob } from "./job.ts";
import { MAX_JOB_BYTES, MAX_JOB_COLLECTIONS, MAX_JOB_DEPTH, MAX_JOB_VALUES, MAX_REPORTED_ERRORS } from "./limits.ts";
import { checkRules } from "./rules/job.ts";
import { Report } from "./rules/report.ts";

export interface JobCheck {
  /** Null if there are errors. */
  job: Job | null;
  errors: string[];
  warnings: string[];
}

export interface AdmittedJob {
  job: Job;
  warnings: string[];
  /** The groups that have `scaling` and no count. In `job` they have the count that a new group gets. */
  uncounted: string[];
}

/** Reads a submitted job into canonical form, or lists what is wrong with it, each fault with its field's path. */
export function checkJob(input: unknown): JobCheck {
  const report = new Report();
  return check(parse(input, report), report);
}

/** As `checkJob`, but refuses a job that has errors. */
export function admitJob(input: unknown): AdmittedJob {
  const report = new Report();
  const written = parse(input, report);
  const { job, errors, warnings } = check(written, report);
  if (written === null || job === null) throw invalid(errors);
  const uncounted = written.TaskGroups.filter(({ Count, Scaling }) => Scaling !== null && Count === undefined);
  return { job, warnings, uncounted: uncounted.map(({ Name }) => Name) };
}

/**
 * For a job that a region once made or took. Only its shape is checked, as today's rules for submissions may not allow
 * it, and a child's name is often none that could be submitted.
 */
export function readAdmittedJob({ ID, Name, ...rest }: { ID: string; Name: string }): Job {
  const report = new Report();
  const written = parse({ ...rest, ID: "job" }, report);
  if (written === null) throw invalid(shortened(report.errors));
  return { ...withDefaults(written), ID, Name };
}

function invalid(errors: readonly string[]): Refusal {
  const list = errors.length > 1 ? errors.map((error) => `\n* ${error}`).join("") : ` ${errors[0]}`;
  return new Refusal(400, `invalid job:${list}`);
}

function check(written: WrittenJob | null, report: Report): JobCheck {
  const job = written && complete(written, report);
  const { errors, warnings } = report;
  return { job: errors.length > 0 ? null : job, errors: shortened(errors), warnings: shortened(warnings) };
}

function complete(written: WrittenJob, report: Report): Job {
  const job = withDefaults(written);
  if (fitsInBytes(JSON.stringify(job), MAX_JOB_BYTES)) checkRules(job, written, report);
  else report.error("Job", `is larger than the limit of ${MAX_JOB_BYTES} bytes, with its defaults`);
  return job;
}

function parse(input: unknown, report: Report): WrittenJob | null {
  const fault = isMap(input) ? extentFault(input) : "must be a JSON object";
  if (fault) {
    report.error("Job", fault);
    return null;
  }

  const parsed = jobSchema.safeParse(input);
  if (!parsed.success) report.issues([], parsed.error.issues);
  return parsed.data ?? null;
}

/** Goes level by level, so that no input can overflow the stack. */
function extentFault(job: object): string | null {
  let values = 0;
  let collections = 0;
  let level = [job];
  for (let depth = 1; level.length > 0; depth++) {
    if (depth > MAX_JOB_DEPTH) return `nests deeper than the limit of ${MAX_JOB_DEPTH} levels`;
    const next: object[] = [];
    for (const parent of level) {
      for (const child of Object.values(parent)) {
        if (++values > MAX_JOB_VALUES) return `holds more than the limit of ${MAX_JOB_VALUES} values`;
        if (typeof child === "object" && child !== null) next.push(child);
      }
    }
    collections += next.length;
    if (collections > MAX_JOB_COLLECTIONS) return `holds more than the limit of ${MAX_JOB_COLLECTIONS} lists and maps`;
    level = next;
  }
  return null;
}

function shortened(messages: string[]): string[] {
  return messages.length > MAX_REPORTED_ERRORS ? [...messages.slice(0, MAX_REPORTED_ERRORS), "and more"] : messages;
}
