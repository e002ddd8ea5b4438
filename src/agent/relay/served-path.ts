import { constants, type Stats } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { join, relative } from "node:path";
import { Refusal } from "../../model/refusal.ts";
import { O_PATH, pinnedPath, realPathOf } from "../files/confine.ts";

const UNSERVED_TASK_FOLDERS = ["secrets", "private"];

/**
 * Lends `use` a path to the very file that was checked. A task may swap a folder for a symlink at any moment, so the
 * file is pinned first and the kernel is then asked where it really is.
 */
export async function withServedPath<T>(
  root: string,
  path: string,
  use: (pinned: string, stats: Stats) => Promise<T>,
): Promise<T> {
  let pin: FileHandle | undefined;
  try {
    const wanted = join(root, path);
    refuseUnserved(relative(root, wanted), path);
    pin = await open(wanted, O_PATH);
    refuseUnserved(relative(root, await realPathOf(pin)), path);
    return await use(pinnedPath(pin), await pin.stat());
  } catch (error) {
    throw explain(error, path);
  } finally {
    await pin?.close();
  }
}

export function openServedFile(root: string, path: string): Promise<FileHandle> {
  return withServedPath(root, path, (pinned, stats) => {
    if (stats.isDirectory()) throw new Refusal(400, `file ${JSON.stringify(path)} is a directory`);
    if (!stats.isFile()) throw new Refusal(400, `file ${JSON.stringify(path)} is not a regular file`);
    return open(pinned, constants.O_RDONLY);
  });
}

/** Gives null for a file that is not there, and lets every other refusal through. */
export function nullIfMissing(error: unknown): null {
  if (error instanceof Refusal && error.status === 404) return null;
  throw error;
}

function refuseUnserved(fromRoot: string, asked: string): void {
  const [top, folder = ""] = fromRoot.split("/");
  if (top === "..") throw new Refusal(403, `path escapes the alloc directory: ${asked}`);
  if (top !== "alloc" && UNSERVED_TASK_FOLDERS.includes(folder)) {
    throw new Refusal(403, `Reading secret file prohibited: ${asked}`);
  }
}

/** The system's own messages would give away where the node keeps its data. */
function explain(error: unknown, path: string): unknown {
  switch ((error as NodeJS.ErrnoException).code) {
    case "ENOENT":
    case "ENOTDIR":
      return new Refusal(404, `${path}: no such file or directory`);
    case "EACCES":
      return new Refusal(403, `${path}: the agent's user may not read it`);
    case "ELOOP":
      return new Refusal(400, `${path}: too many levels of symbolic links`);
    case "ENAMETOOLONG":
      return new Refusal(400, `${path}: file name too long`);
    case "ERR_INVALID_ARG_VALUE":
      return new Refusal(400, "a path cannot hold a NUL character");
    default:
      return error;
  }
}
