import { json } from "node:stream/consumers";
import {
  DISK_PART_BYTES,
  type DiskPart,
  type DiskUpload,
  diskRoute,
  MAX_DISK_PARTS,
} from "../../model/protocol/disks.ts";
import { log, messageOf } from "../log.ts";
import { backoffMs, pause } from "../pause.ts";
import type { AllocHandle } from "../runner/handles.ts";
import { taskEvent } from "../runner/task-events.ts";
import { ArchiveError, pack } from "./archive.ts";
import { diskFolders } from "./folders.ts";

const TRIES_PER_PART = 6;
const TRIES_TO_READ = 3;

/** Regroups a stream into parts of one size. They share one buffer, so each must be used before the next is taken. */
async function* inParts(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const part = Buffer.allocUnsafe(DISK_PART_BYTES);
  let filled = 0;
  for await (const chunk of source) {
    for (let offset = 0; offset < chunk.length; ) {
      const copied = chunk.copy(part, filled, offset);
      offset += copied;
      filled += copied;
      if (filled < part.length) continue;
      yield part;
      filled = 0;
    }
  }
  if (filled > 0) yield part.subarray(0, filled);
}

async function sendPart(alloc: AllocHandle, path: string, body: Buffer, signal: AbortSignal): Promise<DiskPart> {
  for (let tries = 1; ; tries++) {
    try {
      return (await json(await alloc.node.client.request("PUT", path, { body, signal }))) as DiskPart;
    } catch (error) {
      if (tries === TRIES_PER_PART || signal.aborted) throw error;
      await pause(backoffMs(tries + 1, 5000), signal);
    }
  }
}

async function upload(alloc: AllocHandle, folders: readonly string[], signal: AbortSignal): Promise<void> {
  const { client, fingerprint } = alloc.node;
  const route = diskRoute(fingerprint.id, alloc.id);
  const { uploadId } = await client.post<DiskUpload>(`${route}/uploads`, {}, { signal });
  const query = `?upload=${encodeURIComponent(uploadId)}`;
  const parts: DiskPart[] = [];
  for await (const body of inParts(pack(alloc.dir.root, folders))) {
    if (parts.length === MAX_DISK_PARTS) throw new ArchiveError("the disk is too large to migrate");
    parts.push(await sendPart(alloc, `${route}/parts/${parts.length + 1}${query}`, body, signal));
  }
  await client.post(`${route}/complete${query}`, { parts }, { signal, timeoutMs: 300_000 });
}

/** Sends a finished allocation's disk to R2, trying for as long as only the connection is at fault. Null if aborted. */
export async function sendDisk(alloc: AllocHandle, signal: AbortSignal): Promise<"done" | "failed" | null> {
  let unreadable = 0;
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      const folders = alloc.report().diskReceived ? diskFolders(alloc, alloc.dir.root) : [];
      if (folders.length === 0) return "failed";
      await upload(alloc, folders, signal);
      return "done";
    } catch (error) {
      if (signal.aborted) break;
      log(`cannot upload the disk of ${alloc.id}`, error);
      if (error instanceof ArchiveError && ++unreadable === TRIES_TO_READ) {
        for (const task of alloc.tasks.values()) task.emit(taskEvent.disk(`Cannot send the disk: ${messageOf(error)}`));
        return "failed";
      }
      await pause(backoffMs(failures + 2, 30_000), signal);
    }
  }
  return null;
}
