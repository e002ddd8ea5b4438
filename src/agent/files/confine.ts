import { randomUUID } from "node:crypto";
import {
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  mkdirSync,
  openSync,
  readlinkSync,
  renameSync,
  rmSync,
  writeFile,
} from "node:fs";
import { type FileHandle, lstat, open, readlink, realpath } from "node:fs/promises";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { promisify } from "node:util";
import { Refusal } from "../../model/refusal.ts";
import { changeIn } from "./read-only.ts";

// Every `root` here is a real path, free of links. A `path` is absolute, or relative to the root.
//
// A running task can swap a folder for a link between a check and its use. So these functions check what they have
// opened, and not the name that they opened it by.

/** Opens something only so as to name it, which needs no right to read it and leaves a FIFO or device untouched. */
export const O_PATH = 0o10000000;

export function isInside(root: string, path: string): boolean {
  return path === root || path.startsWith(root + sep);
}

function escapes(path: string): Refusal {
  return new Refusal(403, `path "${path}" escapes the allocation's folder`);
}

/** Makes a path absolute by its text alone, and refuses one that leaves the root. */
export function joinInside(root: string, path: string): string {
  const full = resolve(root, path);
  if (path.includes("\0") || !isInside(root, full)) throw escapes(path);
  return full;
}

/** Follows links as far as the path exists, and refuses one that leaves the root. For paths handed to other programs. */
export async function resolveInside(root: string, path: string): Promise<string> {
  const full = joinInside(root, path);
  const exists = await lstat(full).then(Boolean, () => false);
  if (!exists && full !== root) return join(await resolveInside(root, dirname(full)), basename(full));
  // A link to nowhere has no real path, and writing through it could create a file anywhere.
  const real = await realpath(full).catch(() => null);
  if (real === null || !isInside(root, real)) throw escapes(path);
  return real;
}

/** A name for something open, which no later change to its path can redirect. */
export function pinnedPath({ fd }: Pick<FileHandle, "fd">): string {
  return `/proc/self/fd/${fd}`;
}

/** Where something open really is. */
export function realPathOf(handle: FileHandle): Promise<string> {
  return readlink(pinnedPath(handle));
}

/** Opens a file or folder for reading. It does not block on a FIFO, so `stat` the handle before reading. */
export async function openInside(root: string, path: string): Promise<FileHandle> {
  const flags = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY;
  const handle = await open(await resolveInside(root, path), flags);
  if (isInside(root, await realPathOf(handle))) return handle;
  await handle.close();
  throw escapes(path);
}

/** Opens a folder, which is made if it is missing. Null if it is a link to nowhere. */
function openOrMake(path: string): number | null {
  try {
    mkdirSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  try {
    return openSync(path, O_PATH | constants.O_DIRECTORY);
  } catch (error) {
    if (["ENOENT", "ELOOP"].includes((error as NodeJS.ErrnoException).code ?? "")) return null;
    throw error;
  }
}

/** Makes a folder and its parents, even in read-only ones, and gives `use` a pinned path to it. */
export async function withFolderInside<Result>(
  root: string,
  path: string,
  use: (pinned: string) => Promise<Result>,
): Promise<Result> {
  const full = joinInside(root, path);
  const openIn = async (parent: string): Promise<number | null> =>
    changeIn(parent, () => openOrMake(join(parent, basename(full))));
  const fd = full === root ? openSync(root, O_PATH) : await withFolderInside(root, dirname(full), openIn);
  if (fd === null) throw escapes(relative(root, full));
  try {
    if (!isInside(root, readlinkSync(pinnedPath({ fd })))) throw escapes(relative(root, full));
    return await use(pinnedPath({ fd }));
  } finally {
    closeSync(fd);
  }
}

export interface FileSettings {
  readonly mode?: number;
  /** -1 or absent keeps the agent's. */
  readonly uid?: number;
  readonly gid?: number;
}

/** Writes a file atomically, making its folders. A link in the file's own place is replaced, never followed. */
export async function writeFileInside(
  root: string,
  path: string,
  content: string | Uint8Array | AsyncIterable<Uint8Array>,
  { mode = 0o644, uid = -1, gid = -1 }: FileSettings = {},
): Promise<void> {
  const full = joinInside(root, path);
  await withFolderInside(root, dirname(full), async (folder) => {
    const draft = join(folder, `.${randomUUID()}`);
    const fd = changeIn(folder, () => openSync(draft, "wx", 0o600));
    try {
      const chunks = typeof content === "string" || content instanceof Uint8Array ? [content] : content;
      for await (const chunk of chunks) await promisify(writeFile)(fd, chunk);
      if (uid !== -1 || gid !== -1) fchownSync(fd, uid, gid);
      fchmodSync(fd, mode);
      changeIn(folder, () => renameSync(draft, join(folder, basename(full))));
    } catch (error) {
      changeIn(folder, () => rmSync(draft, { force: true }));
      throw error;
    } finally {
      closeSync(fd);
    }
  });
}
