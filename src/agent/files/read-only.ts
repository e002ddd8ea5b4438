import { chmodSync, lstatSync, type Stats, statSync } from "node:fs";

// A task may leave its files and folders read-only, or closed altogether. That stops any agent but root's, although
// the agent owns them.

export function permissionsOf({ mode }: Stats): number {
  return mode & 0o7777;
}

/** The permission bits, with those added that the owner needs to read and change the file or directory. */
export function openMode(stats: Stats): number {
  return permissionsOf(stats) | (stats.isDirectory() ? 0o700 : 0o600);
}

export function isClosed(stats: Stats): boolean {
  return !stats.isSymbolicLink() && openMode(stats) !== permissionsOf(stats);
}

/**
 * Lets the owner read and change it, and says whether that took a change. Root needs none, and must make none by a
 * name that a task can swap for a link. What stays closed is named by its next use.
 */
export function openToOwner(path: string | Buffer, known?: Stats): boolean {
  if (process.getuid?.() === 0) return false;
  try {
    const stats = known ?? lstatSync(path);
    if (!isClosed(stats)) return false;
    chmodSync(path, openMode(stats));
    return true;
  } catch {
    return false;
  }
}

/**
 * Makes a change in a folder, which is opened up for that moment if it has to be. The change is synchronous, so that
 * no other one finds the folder open and is then shut out.
 */
export function changeIn<Result>(folder: string, change: () => Result): Result {
  try {
    return change();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EACCES") throw error;
    const stats = statSync(folder);
    if (!openToOwner(folder, stats)) throw error;
    try {
      return change();
    } finally {
      chmodSync(folder, permissionsOf(stats));
    }
  }
}
