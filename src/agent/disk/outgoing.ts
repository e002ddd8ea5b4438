import { existsSync } from "node:fs";
import { join } from "node:path";
import type { AllocDir } from "../files/alloc-dir.ts";
import { untilAborted } from "../pause.ts";
import { pack } from "./archive.ts";
import { MODE_LIST, openUp, restoreModes } from "./modes.ts";

/** The disks that are being packed or moved, by their allocation's root. */
const inUse = new Map<string, Promise<unknown>>();

function stateFolderOf(dir: AllocDir): string {
  return join(dir.state, "outgoing");
}

/**
 * Gives `work` a finished allocation's disk to itself, as a disk that moved while it was packed would arrive in part.
 * The disk has its true modes, even if an agent died while it was opened up.
 */
export async function withDisk<T>(dir: AllocDir, signal: AbortSignal, work: () => T | Promise<T>): Promise<T> {
  while (inUse.has(dir.root)) {
    await untilAborted(inUse.get(dir.root), signal);
    signal.throwIfAborted();
  }
  const working = restoreModes(dir.root, stateFolderOf(dir))
    .then(work)
    .finally(() => inUse.delete(dir.root));
  inUse.set(
    dir.root,
    working.catch(() => {}),
  );
  return working;
}

/** Gives the archive of a disk, and leaves the disk as it was. Only for use within `withDisk`. */
export async function* packDisk(dir: AllocDir, folders: readonly string[]): AsyncGenerator<Buffer> {
  const stateFolder = stateFolderOf(dir);
  try {
    await openUp(dir.root, folders, stateFolder);
    const list = existsSync(join(stateFolder, MODE_LIST)) ? [{ root: stateFolder, paths: [MODE_LIST] }] : [];
    yield* pack({ root: dir.root, paths: folders }, ...list);
  } finally {
    await restoreModes(dir.root, stateFolder);
  }
}
