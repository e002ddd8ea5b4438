import { json } from "node:stream/consumers";
import { messageOf } from "../../model/error-message.ts";
import { DISK_PART_BYTES, diskRoute, MAX_DISK_PARTS, NO_ROOM_STATUS } from "../../model/protocol/disks.ts";
import type { DiskPart, DiskUpload } from "../../model/replies/transfers.ts";
import { ControlError } from "../control/client.ts";
import { log } from "../log.ts";
import { backoffMs, pause } from "../pause.ts";
import type { AllocHandle } from "../runner/handles.ts";
import { taskEvent } from "../runner/task-events.ts";
import { ArchiveError } from "./archive.ts";
import { diskFolders } from "./folders.ts";
import { packDisk, withDisk } from "./outgoing.ts";

const TRIES_PER_PART = 6;
/** For a fault that is not the connection's. Room may come free, as other disks arrive or their uploads fail. */
const MAX_LASTING_FAULTS = 3;
const TOO_LARGE_STATUS = 413;

/** Whether the disk cannot be read, or the server or a proxy will not take it. */
function isLastingFault(error: unknown): boolean {
  if (error instanceof ControlError) return [NO_ROOM_STATUS, TOO_LARGE_STATUS].includes(error.status);
  const isOfFile = (error as NodeJS.ErrnoException).path !== undefined;
  return isOfFile || error instanceof ArchiveError;
}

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
      if (tries === TRIES_PER_PART || isLastingFault(error) || signal.aborted) throw error;
      await pause(backoffMs(tries + 1, 5000), signal);
    }
  }
}

/** False if there is no disk. The server drops an upload that is not completed. */
async function upload(alloc: AllocHandle, signal: AbortSignal): Promise<boolean> {
  const folders = diskFolders(alloc, alloc.dir.root);
  if (folders.length === 0) return false;
  const { client, fingerprint } = alloc.node;
  const route = diskRoute(fingerprint.id, alloc.id);
  const { uploadId } = await client.post<DiskUpload>(`${route}/uploads`, {}, { signal });
  const query = `?upload=${encodeURIComponent(uploadId)}`;
  const parts: DiskPart[] = [];
  for await (const body of inParts(packDisk(alloc.dir, folders))) {
    if (parts.length === MAX_DISK_PARTS) throw new ArchiveError("the disk is too large to migrate");
    parts.push(await sendPart(alloc, `${route}/parts/${parts.length + 1}${query}`, body, signal));
  }
  await client.post(`${route}/complete${query}`, { parts }, { signal, timeoutMs: 300_000 });
  return true;
}

/** Sends a finished allocation's disk to R2, trying for as long as only the connection is at fault. Null if aborted. */
export async function sendDisk(alloc: AllocHandle, signal: AbortSignal): Promise<"done" | "failed" | null> {
  const fail = (cause: string): "failed" => {
    for (const task of alloc.tasks.values()) task.emit(taskEvent.disk(`Cannot send the disk: ${cause}`));
    return "failed";
  };
  if (!alloc.report().diskReceived) return fail("the allocation ended before it had one");
  let lastingFaults = 0;
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      const isSent = await withDisk(alloc.dir, signal, () => upload(alloc, signal));
      return isSent ? "done" : fail("it is no longer in the allocation's folder");
    } catch (error) {
      if (signal.aborted) break;
      log(`cannot upload the disk of ${alloc.id}`, error);
      if (isLastingFault(error) && ++lastingFaults === MAX_LASTING_FAULTS) return fail(messageOf(error));
      await pause(backoffMs(failures + (isLastingFault(error) ? 6 : 2), 30_000), signal);
    }
  }
  return null;
}
