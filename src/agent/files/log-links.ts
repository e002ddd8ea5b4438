// `task-logs/NAMESPACE/JOB/GROUP/ALLOCATION` leads to an allocation's logs, so that a shipper can tell from a file's path
// whose it is.
import { mkdirSync, readdirSync, rmdirSync, symlinkSync, unlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Assignment } from "../../model/replies/agent.ts";
import { log } from "../log.ts";
import { allocDir } from "./alloc-dir.ts";

const LONGEST_NAME_BYTES = 255;
/** A shipper's `*` passes over a name that begins with a dot. */
const ESCAPED = /^\.|[%/\0]/g;

function folderName(name: string): string {
  const escaped = name.replace(ESCAPED, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`);
  const { read } = new TextEncoder().encodeInto(escaped, new Uint8Array(LONGEST_NAME_BYTES));
  return escaped.slice(0, read);
}

function linkOf(dataDir: string, { namespace, jobId, group, id }: Assignment): string {
  return join(dataDir, "task-logs", ...[namespace, jobId, group, id].map(folderName));
}

/** Idempotent. It never throws, as no task should fail for it. */
export function linkLogs(dataDir: string, assignment: Assignment): void {
  const { id } = assignment;
  const link = linkOf(dataDir, assignment);
  try {
    mkdirSync(dirname(link), { recursive: true, mode: 0o700 });
    symlinkSync(relative(dirname(link), allocDir(dataDir, id).logs), link);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") log(`cannot link the logs of allocation ${id}`, error);
  }
}

/** Folders that it leaves empty go too. */
export function unlinkLogs(dataDir: string, assignment: Assignment): void {
  const { id } = assignment;
  const top = join(dataDir, "task-logs");
  const link = linkOf(dataDir, assignment);
  try {
    unlinkSync(link);
    for (let folder = dirname(link); folder !== top && readdirSync(folder).length === 0; folder = dirname(folder)) {
      rmdirSync(folder);
    }
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") log(`cannot unlink the logs of allocation ${id}`, error);
  }
}
