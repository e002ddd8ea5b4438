import { closeSync, constants, fstatSync, openSync } from "node:fs";
import type { AllocDir } from "./alloc-dir.ts";
import { type LogStream, logFileName, logIndexes, openLogsFolder, readAt } from "./log-files.ts";

/** The task can put anything in its log's place, so no link is followed, and only a plain file is read. */
function endOfFile(folder: number, name: string, bytes: number): Buffer {
  const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = constants;
  const fd = openSync(`/proc/self/fd/${folder}/${name}`, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    const stats = fstatSync(fd);
    return stats.isFile() ? readAt(fd, Math.max(0, stats.size - bytes), bytes) : Buffer.alloc(0);
  } finally {
    closeSync(fd);
  }
}

/** The last bytes of a task's log, even if it has only just been rotated. Empty if there is none to read. */
export function endOfLog(dir: AllocDir, task: string, stream: LogStream, bytes: number): Buffer {
  let folder: number | undefined;
  let end: Buffer = Buffer.alloc(0);
  try {
    folder = openLogsFolder(dir);
    for (const index of logIndexes(dir, task, stream).slice(-2).reverse()) {
      end = Buffer.concat([endOfFile(folder, logFileName(task, stream, index), bytes - end.length), end]);
    }
  } catch {
    // The failure is worth reporting without it.
  }
  if (folder !== undefined) closeSync(folder);
  return end;
}
