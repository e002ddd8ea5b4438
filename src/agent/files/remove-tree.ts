import { rm } from "node:fs/promises";
import { dirname } from "node:path";
import { openToOwner } from "./read-only.ts";
import { walk } from "./walk.ts";

/** Removes a folder that tasks have written to. Its parent must be one that the agent made, as it may be left open. */
export async function removeTree(root: string): Promise<void> {
  try {
    await rm(root, { recursive: true, force: true });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EACCES") throw error;
    openToOwner(dirname(root));
    for await (const { path, stats } of walk(Buffer.from(root))) {
      // A file keeps its mode, as it may have another link in a disk that has moved on.
      if (stats.isDirectory()) openToOwner(path, stats);
    }
    await rm(root, { recursive: true, force: true });
  }
}
