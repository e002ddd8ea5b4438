import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { DiskSource } from "../../model/allocation.ts";
import { DISK_SIZE_HEADER, diskRoute } from "../../model/protocol/disks.ts";
import { ControlError } from "../control/client.ts";
import { allocDir } from "../files/alloc-dir.ts";
import { messageOf } from "../log.ts";
import { backoffMs, pause } from "../pause.ts";
import type { AllocHandle } from "../runner/handles.ts";
import { unpack } from "./archive.ts";
import { moveDisk } from "./folders.ts";

const TRIES_PER_PIECE = 6;
/** A local workerd hears its other clients, heartbeats included, only while it has nothing else to do. */
const GAP_BETWEEN_PIECES_MS = 25;

type Tell = (message: string) => void;

/** Fetches the archive piece by piece, and carries on from where a connection broke. */
async function* download(alloc: AllocHandle, sourceId: string, signal: AbortSignal): AsyncGenerator<Buffer> {
  const { client, fingerprint } = alloc.node;
  let offset = 0;
  let sizeBytes = Number.POSITIVE_INFINITY;
  for (let failures = 0; offset < sizeBytes; ) {
    try {
      const path = `${diskRoute(fingerprint.id, sourceId)}?offset=${offset}`;
      const response = await client.request("GET", path, { signal });
      sizeBytes = Number(response.headers[DISK_SIZE_HEADER]);
      for await (const chunk of response) {
        offset += chunk.length;
        failures = 0;
        yield chunk;
      }
      await pause(GAP_BETWEEN_PIECES_MS, signal);
    } catch (error) {
      const isRefused = error instanceof ControlError && error.status < 500;
      if (isRefused || signal.aborted || ++failures === TRIES_PER_PIECE) throw error;
      await pause(backoffMs(failures + 1, 5000), signal);
    }
  }
}

/** The disk is unpacked aside, so that no task ever sees one that is partial or unchecked. */
async function fetchDisk(alloc: AllocHandle, sourceId: string, signal: AbortSignal): Promise<boolean> {
  const staging = join(alloc.dir.state, "incoming");
  await rm(staging, { recursive: true, force: true });
  await mkdir(staging, { recursive: true });
  try {
    await unpack(download(alloc, sourceId, signal), staging);
    return moveDisk(staging, alloc);
  } catch (error) {
    if (error instanceof ControlError && error.status === 404) return false;
    throw error;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

/** False if the allocation has to start with an empty disk. */
async function bringDisk(alloc: AllocHandle, disk: DiskSource, tell: Tell, signal: AbortSignal): Promise<boolean> {
  const source = `allocation ${disk.allocId.slice(0, 8)}`;
  const taken = (message: string): true => {
    tell(message);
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
      const moved = moveDisk(allocDir(alloc.node.config.dataDir, disk.allocId).root, alloc);
      return moved
        ? taken(`Took over the disk of ${source}`)
        : empty(`the disk of ${source} is no longer on this node`);
    }
    case "download": {
      tell(`Downloading the disk of ${source}`);
      const fetched = await fetchDisk(alloc, disk.allocId, signal);
      return fetched ? taken(`Received the disk of ${source}`) : empty(`the disk of ${source} is no longer in storage`);
    }
  }
}

/** Tries until the assigned disk is in place or known to be gone, and says which. It rejects only when the signal aborts. */
export async function receiveDisk(alloc: AllocHandle, tell: Tell, signal: AbortSignal): Promise<boolean> {
  for (let failures = 0; alloc.assignment.disk !== null; failures++) {
    try {
      return await bringDisk(alloc, alloc.assignment.disk, tell, signal);
    } catch (error) {
      signal.throwIfAborted();
      tell(`Cannot get the disk, and will try again: ${messageOf(error)}`);
      await pause(backoffMs(failures + 3, 60_000), signal);
    }
  }
  return false;
}
