import { execFile } from "node:child_process";
import { chmod, lchown, lstat, readdir, rename, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { joinInside, withFolderInside } from "../files/confine.ts";

export interface Owner {
  readonly uid: number;
  readonly gid: number;
}

const OWNER_WRITE = 0o200;

/** A task may have made the folder read-only, as on a sticky disk. That stops any agent but root's, until it is undone. */
async function withWritableFolder(root: string, path: string, use: (pinned: string) => Promise<void>): Promise<void> {
  if (!(await exists(joinInside(root, path)))) {
    await withWritableFolder(root, dirname(path), () => withFolderInside(root, path, async () => {}));
  }
  await withFolderInside(root, path, async (folder) => {
    const { mode, uid } = await stat(folder);
    if (mode & OWNER_WRITE || uid !== process.getuid?.()) return use(folder);
    await chmod(folder, mode | OWNER_WRITE);
    try {
      await use(folder);
    } finally {
      await chmod(folder, mode);
    }
  });
}

/** `secrets` may be a file system of its own, which no rename reaches. */
async function move(from: string, folder: string, name: string): Promise<void> {
  await rename(from, join(folder, name)).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EXDEV") throw error;
    return promisify(execFile)("mv", ["-fT", "--", from, name], { cwd: folder });
  });
}

/** Moves a staged tree's entries into a folder of the allocation, over whatever has the same names. */
export async function installFolder(staged: string, root: string, destination: string): Promise<void> {
  await withWritableFolder(root, destination, async (folder) => {
    for (const entry of await readdir(staged, { withFileTypes: true })) {
      const from = join(staged, entry.name);
      // A folder that is already there may be mounted in a container, so it is filled and not replaced.
      if (entry.isDirectory() && (await exists(join(folder, entry.name)))) {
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
  await withWritableFolder(root, dirname(destination), (folder) =>
    move(join(file.parentPath, file.name), folder, basename(destination)),
  );
}

export async function chownTree(staged: string, { uid, gid }: Owner): Promise<void> {
  for (const entry of await readdir(staged, { withFileTypes: true })) {
    const path = join(staged, entry.name);
    await lchown(path, uid, gid);
    if (entry.isDirectory()) await chownTree(path, { uid, gid });
  }
}

function exists(path: string): Promise<boolean> {
  return lstat(path).then(Boolean, () => false);
}
