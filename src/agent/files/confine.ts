import { randomUUID } from "node:crypto";
import { constants } from "node:fs";
import { type FileHandle, lstat, mkdir, open, readlink, realpath, rename, rm } from "node:fs/promises";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { Refusal } from "../../model/refusal.ts";

// Every `root` here is a real path, free of links. A `path` is absolute, or relative to the root.
//
// A running task can swap a folder for a link between a check and its use. So these functions check what they have
// opened, and not the name that they opened it by.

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
export function pinnedPath(handle: FileHandle): string {
  return `/proc/self/fd/${handle.fd}`;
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

/** Makes a folder and its parents, and gives `use` a pinned path to it. */
export async function withFolderInside<Result>(
  root: string,
  path: string,
  use: (pinned: string) => Promise<Result>,
): Promise<Result> {
  const full = joinInside(root, path);
  if (full !== root) {
    await withFolderInside(root, dirname(full), async (parent) => {
      await mkdir(join(parent, basename(full))).catch((error: NodeJS.ErrnoException) => {
        if (error.code !== "EEXIST") throw error;
      });
    });
  }
  const folder = await openInside(root, relative(root, full));
  try {
    return await use(pinnedPath(folder));
  } finally {
    await folder.close();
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
    const file = await open(draft, "wx", 0o600);
    try {
      const chunks = typeof content === "string" || content instanceof Uint8Array ? [content] : content;
      for await (const chunk of chunks) await file.writeFile(chunk);
      if (uid !== -1 || gid !== -1) await file.chown(uid, gid);
      await file.chmod(mode);
      await rename(draft, join(folder, basename(full)));
    } finally {
      await file.close();
      await rm(draft, { force: true });
    }
  });
}
