// What a group's `volume` block asks for.
import type { VolumeCapability } from "../protocol/volumes.ts";
import type { VolumeRequest } from "./blocks/storage.ts";

export const NO_CSI =
  'CSI volumes and plugins are not supported; use a dynamic host volume (type = "host"), whose plugin can mount any storage';

/** The name of the volume that the slot with this index asks for. */
export function volumeName(request: VolumeRequest, index: number): string {
  return request.PerAlloc ? `${request.Source}[${index}]` : request.Source;
}

export function wantsToBeOnlyWriter({ ReadOnly, AccessMode }: VolumeRequest): boolean {
  return !ReadOnly && AccessMode === "single-node-single-writer";
}

/** The capability that a dynamic volume must have. */
export function modesOf({
  ReadOnly,
  AccessMode,
  AttachmentMode,
}: VolumeRequest): Record<keyof VolumeCapability, string> {
  return {
    accessMode: AccessMode || (ReadOnly ? "single-node-reader-only" : "single-node-writer"),
    attachmentMode: AttachmentMode || "file-system",
  };
}
