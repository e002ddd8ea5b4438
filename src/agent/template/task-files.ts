import { createHash } from "node:crypto";
import { openInside } from "../files/confine.ts";
import type { TaskHandle } from "../runner/handles.ts";
import { textOf } from "./language/bytes.ts";
import { MAX_TEXT_LENGTH } from "./language/limits.ts";

/** Reads a path from the job, which cannot lead out of the allocation's folder. Null if there is no such file. */
export async function readTaskFile(task: TaskHandle, path: string): Promise<string | null> {
  const file = await openInside(task.alloc.dir.root, task.hostPath(path)).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error;
  });
  if (!file) return null;
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new Error(`${path} is not a regular file`);
    if (stats.size > MAX_TEXT_LENGTH) throw new Error(`${path} is larger than ${MAX_TEXT_LENGTH} bytes`);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(stats.size), 0, stats.size, 0);
    return textOf(buffer.subarray(0, bytesRead));
  } finally {
    await file.close();
  }
}

export function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("base64");
}
