/** R2 wants parts of one size, at most 10,000 of them, and a request's body may hold 100 MB. */
export const DISK_PART_BYTES = 16 * 1024 * 1024;
export const MAX_DISK_PARTS = 10_000;

export const DISK_SIZE_HEADER = "x-drover-disk-size";

export interface DiskUpload {
  readonly uploadId: string;
}

export interface DiskPart {
  readonly partNumber: number;
  readonly etag: string;
}

/**
 * An allocation's disk in R2: a tar archive, followed by its SHA-256.
 *
 * - `GET` gives some of its bytes, from `?offset=` on, and its whole size in `DISK_SIZE_HEADER`.
 * - `POST /uploads` begins an upload, and gives a `DiskUpload`.
 * - `PUT /parts/<number>?upload=<id>` takes one part, and gives a `DiskPart`.
 * - `POST /complete?upload=<id>` takes `{ parts }`.
 */
export function diskRoute(nodeId: string, allocId: string): string {
  return `/drover/v1/agent/${nodeId}/disks/${allocId}`;
}
