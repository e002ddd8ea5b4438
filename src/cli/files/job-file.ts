import { readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { parseJob } from "../../hcl/job/parse-job.ts";
import { MAX_VALUE_SIZE } from "../../hcl/limits.ts";
import type { JobSubmission } from "../../model/job-record.ts";
import { Failure } from "../failure.ts";
import { inputName, readText } from "./input.ts";

const VARIABLE_PREFIX = "NOMAD_VAR_";

export interface JobFileOptions {
  var?: Record<string, string>;
  varFile?: string[];
}

export interface JobFile {
  id: string;
  /** Empty unless the file names one. */
  namespace: string;
  region: string;
  /** Its type or, if it only launches children, "parameterized" or "periodic". */
  kind: string;
  job: Record<string, unknown>;
  submission: JobSubmission;
}

/** For the `file` function, which must not hang on a pipe or a device. */
function readRegularFile(path: string): Buffer {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Error("it is not a regular file");
  if (stats.size > MAX_VALUE_SIZE) throw new Error(`it is larger than ${MAX_VALUE_SIZE} bytes`);
  return readFileSync(path);
}

function listFiles(directory: string): string[] {
  const paths = readdirSync(directory, { recursive: true, encoding: "utf8" });
  return paths.filter((path) => statSync(join(directory, path), { throwIfNoEntry: false })?.isFile());
}

function environmentVariables(): Record<string, string> {
  const entries = Object.entries(process.env).filter(([name]) => name.startsWith(VARIABLE_PREFIX));
  return Object.fromEntries(entries.map(([name, value = ""]) => [name.slice(VARIABLE_PREFIX.length), value]));
}

/** The API, like Go, reads a JSON job's keys in any case. */
function field(job: Record<string, unknown>, name: string): unknown {
  return Object.entries(job).find(([key]) => key.toLowerCase() === name)?.[1];
}

function textField(job: Record<string, unknown>, name: string): string {
  const value = field(job, name);
  return typeof value === "string" ? value : "";
}

function kindOf(job: Record<string, unknown>): string {
  if (field(job, "parameterizedjob") && !field(job, "dispatched")) return "parameterized";
  return field(job, "periodic") ? "periodic" : textField(job, "type") || "service";
}

/** Reads a job in HCL or JSON, from a file or from standard input for "-". */
export async function readJobFile(file: string, options: JobFileOptions): Promise<JobFile> {
  if (/^https?:\/\//.test(file))
    throw new Failure('Job files are not downloaded. Pipe one in, and give "-" as the file.');
  const source = await readText(file);
  const varFiles = await Promise.all(
    (options.varFile ?? []).map(async (filename) => ({ filename, source: await readText(filename) })),
  );
  const job = parseJob(source, {
    filename: inputName(file),
    vars: options.var,
    envVars: environmentVariables(),
    varFiles,
    readFile: readRegularFile,
    listFiles,
    workingDirectory: process.cwd(),
    homeDirectory: homedir(),
  });
  return {
    id: textField(job, "id") || textField(job, "name"),
    namespace: textField(job, "namespace"),
    region: textField(job, "region"),
    kind: kindOf(job),
    job,
    submission: {
      Source: source,
      Format: source.trimStart().startsWith("{") ? "json" : "hcl2",
      VariableFlags: options.var ?? null,
      Variables: varFiles.map((varFile) => varFile.source).join("\n"),
    },
  };
}
