import { chmodSync, lstatSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { openToOwner, permissionsOf } from "../files/read-only.ts";
import { readState, writeState } from "../files/state-file.ts";
import type { AllocHandle } from "../runner/handles.ts";
import { directoryAt, diskFolders } from "./folders.ts";

// A move is synchronous, so that no order to stop can come between its steps.

/** Saved before anything moves. It is how the next agent knows that a disk which has left its source was taken. */
interface Move {
  readonly sourceId: string;
  readonly fromRoot: string;
  readonly folders: readonly { readonly path: string; readonly mode: number; readonly inode: number }[];
}

function noteOf(alloc: AllocHandle): string {
  return join(alloc.dir.state, "disk-move.json");
}

/** A rename replaces only an empty folder, so this destroys nothing. It can be repeated. */
function moveFolder(from: string, to: string, mode: number): void {
  const source = directoryAt(from);
  if (source !== null) {
    mkdirSync(dirname(to), { recursive: true });
    // A directory holds the link to its parent, so only root can move a read-only one.
    const wasClosed = openToOwner(from, source);
    try {
      renameSync(from, to);
    } catch (error) {
      if (wasClosed) chmodSync(from, mode);
      throw error;
    }
  }
  if (permissionsOf(lstatSync(to)) !== mode) chmodSync(to, mode);
}

/** All or nothing: if a folder cannot be moved, the others go back, so that the source has the whole disk. */
function carryOut({ fromRoot, folders }: Move, alloc: AllocHandle): void {
  const { root } = alloc.dir;
  let moved = 0;
  try {
    for (const { path, mode, inode } of folders) {
      const found = directoryAt(join(fromRoot, path)) ?? directoryAt(join(root, path));
      if (found?.ino !== inode) throw new Error(`${join(fromRoot, path)} has gone since its move began`);
      moveFolder(join(fromRoot, path), join(root, path), mode);
      moved++;
    }
  } catch (error) {
    for (const { path, mode } of folders.slice(0, moved)) moveFolder(join(root, path), join(fromRoot, path), mode);
    rmSync(noteOf(alloc));
    throw error;
  }
}

/** Moves the disk of `sourceId` into an allocation whose tasks have not started, and says whether there was one. */
export function moveDisk(fromRoot: string, alloc: AllocHandle, sourceId: string): boolean {
  const paths = diskFolders(alloc, fromRoot);
  if (paths.length === 0) return false;
  const folders = paths.map((path) => {
    const stats = lstatSync(join(fromRoot, path));
    return { path, mode: permissionsOf(stats), inode: stats.ino };
  });
  const move: Move = { sourceId, fromRoot, folders };
  writeState(noteOf(alloc), move, true);
  carryOut(move, alloc);
  return true;
}

/** Finishes the move that an agent began before it died, and says whether there was one. */
export function finishMove(alloc: AllocHandle, sourceId: string): boolean {
  const move = readState<Move>(noteOf(alloc));
  if (move?.sourceId !== sourceId) return false;
  carryOut(move, alloc);
  return true;
}
