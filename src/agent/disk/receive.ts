import { execFile } from "node:child_process";
import { mkdir, statfs } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import type { DiskSource } from "../../model/allocation.ts";
import { messageOf } from "../../model/error-message.ts";
import { DISK_NOT_FOUND, DISK_SIZE_HEADER, diskRoute } from "../../model/protocol/disks.ts";
import { ControlError } from "../control/client.ts";
import { allocDir } from "../files/alloc-dir.ts";
import { removeTree } from "../files/remove-tree.ts";
import { log } from "../log.ts";
import { backoffMs, pause } from "../pause.ts";
import type { AllocHandle } from "../runner/handles.ts";
import { ArchiveError, unpack } from "./archive.ts";
import { diskFolders, isEmpty, isOfFormerTask } from "./folders.ts";
import { restoreModes } from "./modes.ts";
import { finishMove, moveDisk } from "./move.ts";
import { withDisk } from "./outgoing.ts";

const TRIES_PER_PIECE = 6;
/** For a fault of this node or of the archive. Then the allocation fails, so that another can take the disk. */
const MAX_LASTING_FAULTS = 6;
/** A local workerd hears its other clients, heartbeats included, only while it has nothing else to do. */
const GAP_BETWEEN_PIECES_MS = 25;
const MB = 1024 * 1024;
/** What a disk must leave free for the node's other tasks: this share of the file system, up to the limit. */
const SPARE_SHARE = 0.05;
const MAX_SPARE_BYTES = 256 * MB;

type Tell = (message: string) => void;

/** The control plane did not give the archive, which may pass however long it has lasted. */
class DownloadError extends Error {}

/** Refuses early what would fill the node. Checked for each piece, as others write too. */
async function requireRoom(alloc: AllocHandle, neededBytes: number): Promise<void> {
  const { bavail, blocks, bsize } = await statfs(alloc.dir.state);
  const roomBytes = Math.max(0, bavail * bsize - Math.min(blocks * bsize * SPARE_SHARE, MAX_SPARE_BYTES));
  if (neededBytes <= roomBytes) return;
  const amounts = `${Math.ceil(neededBytes / MB)} MB are needed, and it can spare ${Math.floor(roomBytes / MB)} MB`;
  throw new ArchiveError(`no space left on this node: ${amounts}`);
}

/** Fetches the archive piece by piece, and carries on from where a connection broke. */
async function* download(alloc: AllocHandle, sourceId: string, signal: AbortSignal): AsyncGenerator<Buffer> {
  const { client, fingerprint } = alloc.node;
  let offset = 0;
  let sizeBytes = Number.POSITIVE_INFINITY;
  for (let failures = 0; offset < sizeBytes; ) {
    try {
      const path = `${diskRoute(fingerprint.id, sourceId)}?offset=${offset}`;
      const response = await client.request("GET", path, { signal });
      const start = offset;
      sizeBytes = Number(response.headers[DISK_SIZE_HEADER]);
      for await (const chunk of response) {
        if (offset === start) await requireRoom(alloc, sizeBytes - offset);
        offset += chunk.length;
        failures = 0;
        yield chunk;
      }
      await pause(GAP_BETWEEN_PIECES_MS, signal);
    } catch (error) {
      if (error instanceof ArchiveError) throw error;
      const isRefused = error instanceof ControlError && error.status < 500 && error.status !== 429;
      if (isRefused || signal.aborted || ++failures === TRIES_PER_PIECE) throw new DownloadError(messageOf(error));
      await pause(backoffMs(failures + 1, 5000), signal);
    }
  }
}

function stagingOf(alloc: AllocHandle): string {
  return join(alloc.dir.state, "incoming");
}

/** The disk is unpacked aside, so that no task ever sees one that is partial or unchecked. */
async function fetchDisk(alloc: AllocHandle, sourceId: string, tell: Tell, signal: AbortSignal): Promise<boolean> {
  const staging = stagingOf(alloc);
  await removeTree(staging);
  await mkdir(staging, { recursive: true });
  try {
    const warnings = await unpack(download(alloc, sourceId, signal), staging);
    if (warnings) tell(`Not all of the disk's attributes could be kept: ${warnings}`);
    await restoreModes(staging, staging);
    // The other copies are deleted once this one is reported, so it must survive a loss of power.
    await promisify(execFile)("sync", ["--file-system", staging], { signal });
    // An agent that did not save its moves may have left a part of this same disk.
    for (const folder of diskFolders(alloc, staging)) await removeTree(join(alloc.dir.root, folder));
    return moveDisk(staging, alloc, sourceId);
  } catch (error) {
    if (error instanceof DownloadError && error.message.endsWith(DISK_NOT_FOUND)) return false;
    throw error;
  }
}

async function takeOver(alloc: AllocHandle, sourceId: string, signal: AbortSignal): Promise<boolean> {
  const source = allocDir(alloc.node.config.dataDir, sourceId);
  // The orders are saved first, so that the next agent finishes a move that this one has begun.
  alloc.changed();
  await setImmediate();
  return withDisk(source, signal, () => {
    signal.throwIfAborted();
    return moveDisk(source.root, alloc, sourceId);
  });
}

/** False if the allocation has to start with an empty disk. */
async function bringDisk(alloc: AllocHandle, disk: DiskSource, tell: Tell, signal: AbortSignal): Promise<boolean> {
  const source = `allocation ${disk.allocId.slice(0, 8)}`;
  const taken = (news: string): true => {
    const folders = diskFolders(alloc, alloc.dir.root);
    const message = folders.every((folder) => isEmpty(join(alloc.dir.root, folder))) ? `${news}, which is empty` : news;
    const former = folders.filter((folder) => isOfFormerTask(alloc, folder));
    tell(
      former.length === 0 ? message : `${message}. No task uses ${former.join(", ")} any more; it stays on the disk`,
    );
    return true;
  };
  const empty = (reason: string): false => {
    tell(`Starting with an empty disk: ${reason}`);
    return false;
  };
  switch (disk.via) {
    case "undecided":
      throw new Error(`the disk of ${source} is not ready`);
    case "empty":
      return empty(disk.note ?? `the disk of ${source} is not available`);
    case "local": {
      const moved = finishMove(alloc, disk.allocId) || (await takeOver(alloc, disk.allocId, signal));
      return moved
        ? taken(`Took over the disk of ${source}`)
        : empty(`the disk of ${source} is no longer on this node`);
    }
    case "download":
      try {
        tell(`Downloading the disk of ${source}`);
        const fetched = finishMove(alloc, disk.allocId) || (await fetchDisk(alloc, disk.allocId, tell, signal));
        return fetched
          ? taken(`Received the disk of ${source}`)
          : empty(`the disk of ${source} is no longer in storage`);
      } finally {
        await removeTree(stagingOf(alloc)).catch((error) => log(`cannot remove ${stagingOf(alloc)}`, error));
      }
  }
}

/**
 * Tries until the assigned disk is in place, whole, or is known to be gone, and says which. It rejects when the signal
 * aborts, or when this node cannot take the disk, which then stays where it was.
 */
export async function receiveDisk(alloc: AllocHandle, tell: Tell, signal: AbortSignal): Promise<boolean> {
  let lastingFaults = 0;
  for (let failures = 0; alloc.assignment.disk !== null; failures++) {
    try {
      return await bringDisk(alloc, alloc.assignment.disk, tell, signal);
    } catch (error) {
      signal.throwIfAborted();
      const isLastingFault = !(error instanceof DownloadError) && alloc.assignment.disk?.via !== "undecided";
      if (isLastingFault && ++lastingFaults === MAX_LASTING_FAULTS)
        throw new Error(`cannot get the disk: ${messageOf(error)}`);
      tell(`Cannot get the disk, and will try again: ${messageOf(error)}`);
      await pause(backoffMs(failures + (isLastingFault ? 5 : 3), 60_000), signal);
    }
  }
  return false;
}
