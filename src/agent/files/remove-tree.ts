import { chmod, rm } from "node:fs/promises";
import { isClosed, openMode, walk } from "./walk.ts";

/** Removes a folder that tasks have written to. Only root can empty a read-only directory without first opening it up. */
export async function removeTree(root: string): Promise<void> {
  try {
    await rm(root, { recursive: true, force: true });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EACCES") throw error;
    for await (const { path, stats } of walk(Buffer.from(root))) {
      // A file keeps its mode, as it may have another link in a disk that has moved on. `rm` names what stays closed.
      if (stats.isDirectory() && isClosed(stats)) await chmod(path, openMode(stats)).catch(() => {});
    }
    await rm(root, { recursive: true, force: true });
  }
}
