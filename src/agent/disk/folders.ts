import { lstatSync, opendirSync, readdirSync, type Stats } from "node:fs";
import { dirname, join } from "node:path";
import { openToOwner } from "../files/read-only.ts";
import type { AllocHandle } from "../runner/handles.ts";

const SHARED = "alloc";

/** A task or an archive may have put a link in a folder's place. */
export function directoryAt(path: string): Stats | null {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return stats?.isDirectory() ? stats : null;
}

/** The folders around a disk are the agent's, but a task of the same user can close them, which would hide the disk. */
function enter(path: string): boolean {
  const stats = directoryAt(path);
  if (stats !== null) openToOwner(path, stats);
  return stats !== null;
}

/** What cannot be looked into may hold anything. A folder may have millions of entries, so only the first is read. */
export function isEmpty(path: string): boolean {
  try {
    const folder = opendirSync(path);
    const first = folder.readSync();
    folder.closeSync();
    return first === null;
  } catch {
    return false;
  }
}

/** Whether a folder of a disk is the `local` of a task that an update has removed or renamed. */
export function isOfFormerTask(alloc: AllocHandle, folder: string): boolean {
  return dirname(folder) !== SHARED && !alloc.tasks.has(dirname(folder));
}

/**
 * The folders that make up an allocation's ephemeral disk and exist under `root`, relative to it. What a former task
 * wrote stays part of the disk, so that no update destroys it and a revert finds it again.
 */
export function diskFolders(alloc: AllocHandle, root: string): string[] {
  if (!enter(root)) return [];
  return readdirSync(root)
    .filter((name) => enter(join(root, name)))
    .map((name) => (name === SHARED ? `${SHARED}/data` : `${name}/local`))
    .filter((folder) => directoryAt(join(root, folder)) !== null)
    .filter((folder) => !(isOfFormerTask(alloc, folder) && isEmpty(join(root, folder))));
}
