import { execFile } from "node:child_process";
import { lstatSync, renameSync } from "node:fs";
import { lchown, readdir } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { promisify } from "node:util";
import type { User } from "../files/access.ts";
import { isInside, withFolderInside } from "../files/confine.ts";
import { changeIn } from "../files/read-only.ts";

/** A staged folder, and the absolute path that its content goes to. */
export interface Part {
  readonly staged: string;
  readonly destination: string;
}

/** `secrets` may be a file system of its own, which no rename reaches. */
async function move(from: string, folder: string, name: string): Promise<void> {
  try {
    changeIn(folder, () => renameSync(from, join(folder, name)));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EXDEV") throw error;
    await promisify(execFile)("mv", ["-fT", "--", from, name], { cwd: folder });
  }
}

/** Moves a staged tree's entries into a folder of the allocation, over whatever has the same names. */
export async function installFolder(staged: string, root: string, destination: string): Promise<void> {
  await withFolderInside(root, destination, async (folder) => {
    for (const entry of await readdir(staged, { withFileTypes: true })) {
      const from = join(staged, entry.name);
      // A folder that is already there may be mounted in a container, so it is filled and not replaced.
      if (entry.isDirectory() && holds(folder, entry.name)) {
        await installFolder(from, root, join(destination, entry.name));
      } else {
        await move(from, folder, entry.name);
      }
    }
  });
}

/** Moves the only file of a staged tree to `destination`. */
export async function installFile(staged: string, root: string, destination: string): Promise<void> {
  const entries = await readdir(staged, { withFileTypes: true, recursive: true });
  const [file, ...others] = entries.filter((entry) => !entry.isDirectory());
  if (!file?.isFile() || others.length > 0) throw new Error('mode "file" needs an archive of exactly one file');
  await withFolderInside(root, dirname(destination), (folder) =>
    move(join(file.parentPath, file.name), folder, basename(destination)),
  );
}

export async function chownTree(staged: string, { uid, gid }: User): Promise<void> {
  for (const entry of await readdir(staged, { withFileTypes: true })) {
    const path = join(staged, entry.name);
    await lchown(path, uid, gid);
    if (entry.isDirectory()) await chownTree(path, { uid, gid });
  }
}

function holds(folder: string, name: string): boolean {
  return changeIn(folder, () => lstatSync(join(folder, name), { throwIfNoEntry: false })) !== undefined;
}

/** What of a staged tree will lie in one of these folders. All the paths are real ones. */
export async function partsWithin(whole: Part, folders: readonly string[]): Promise<Part[]> {
  if (folders.some((folder) => isInside(folder, whole.destination))) return [whole];
  const parts: Part[] = [];
  for (const destination of folders.filter((folder) => isInside(whole.destination, folder))) {
    const staged = join(whole.staged, relative(whole.destination, destination));
    const entries = await readdir(staged).catch(() => []);
    if (entries.length > 0) parts.push({ staged, destination });
  }
  return parts;
}
