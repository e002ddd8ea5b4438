// The Standard Workload Format of the Parallel Workloads Archive: one job a line, with times in seconds.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";

export interface TracedJob {
  readonly submittedAt: number;
  /** It ends at its limit. */
  readonly runTime: number;
  readonly processors: number;
  readonly timeLimit: number | undefined;
}

export interface Trace {
  readonly processors: number;
  /** In the order of their submission. */
  readonly jobs: readonly TracedJob[];
}

const COLUMNS = 18;

/** Takes a plain or a gzipped file. Jobs that never ran, or that asked for more than the machine has, are left out. */
export function readTrace(path: string): Trace {
  const bytes = readFileSync(path);
  const text = new TextDecoder().decode(path.endsWith(".gz") ? gunzipSync(bytes) : bytes);
  const jobs = text.split("\n").flatMap((line, position) => jobOf(line.trim(), `${path}:${position + 1}`) ?? []);
  if (jobs.length === 0) throw new Error(`${path} has no job that ran`);
  const stated = Number(/^;\s*MaxProcs:\s*(\d+)/m.exec(text)?.[1]);
  const processors = stated || jobs.reduce((most, job) => Math.max(most, job.processors), 0);
  const fitting = jobs.filter((job) => job.processors <= processors);
  return { processors, jobs: fitting.sort((a, b) => a.submittedAt - b.submittedAt) };
}

/** A value that the log lacks is -1. */
function jobOf(line: string, where: string): TracedJob | undefined {
  if (line === "" || line.startsWith(";")) return undefined;
  const columns = line.split(/\s+/).map(Number);
  if (columns.length < COLUMNS || columns.some(Number.isNaN)) {
    throw new Error(`${where}: a job is a line of ${COLUMNS} numbers`);
  }
  const [, submittedAt = -1, , ran = -1, given = -1, , , asked = -1, limit = -1] = columns;
  const processors = asked > 0 ? asked : given;
  if (ran < 0 || processors <= 0) return undefined;
  const timeLimit = limit > 0 ? limit : undefined;
  return { submittedAt, runTime: Math.min(ran, timeLimit ?? Infinity), processors, timeLimit };
}
