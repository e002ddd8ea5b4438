import { existsSync, lstatSync, realpathSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { AllocHandle } from "../runner/handles.ts";

/** The folders that make up an allocation's ephemeral disk and exist under `root`, relative to it. */
export function diskFolders(alloc: AllocHandle, root: string): string[] {
  const folders = ["alloc/data", ...[...alloc.tasks.keys()].map((task) => `${task}/local`)];
  // A task or an archive may have put a link in a folder's place, or its parent's.
  const isReal = (path: string): boolean =>
    existsSync(path) && realpathSync(path) === path && lstatSync(path).isDirectory();
  return folders.filter((folder) => isReal(join(root, folder)));
}

/**
 * Moves a disk into an allocation whose tasks have not started, and says whether there was one. `alloc/data` goes
 * last, so that a move that a crash cut short is still seen to have a disk, and can be repeated.
 */
export function moveDisk(fromRoot: string, alloc: AllocHandle): boolean {
  const folders = diskFolders(alloc, fromRoot);
  for (const folder of folders.toReversed()) {
    const target = join(alloc.dir.root, folder);
    rmSync(target, { recursive: true, force: true });
    renameSync(join(fromRoot, folder), target);
  }
  return folders.length > 0;
}
