import { execFile } from "node:child_process";
import { rm } from "node:fs/promises";
import { promisify } from "node:util";

/** Removes a folder that tasks have written to. Only root can empty a read-only directory without first opening it up. */
export async function removeTree(path: string): Promise<void> {
  try {
    await rm(path, { recursive: true, force: true });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EACCES") throw error;
    await promisify(execFile)("chmod", ["-R", "u+rwX", "--", path]);
    await rm(path, { recursive: true, force: true });
  }
}
