/** R2 wants parts of one size, at most 10,000 of them, and a request's body may hold 100 MB. */
export const DISK_PART_BYTES = 16 * 1024 * 1024;
export const MAX_DISK_PARTS = 10_000;

export const DISK_SIZE_HEADER = "x-drover-disk-size";

/** The body of the 404 for a disk that is not in R2, which tells it from a proxy's. */
export const DISK_NOT_FOUND = "disk not found";
/** The server has no room for a disk, and has dropped the parts that it had. */
export const NO_ROOM_STATUS = 507;

/**
 * An allocation's disk in R2: a tar archive, followed by its SHA-256.
 *
 * - `GET` gives some of its bytes, from `?offset=` on, and its whole size in `DISK_SIZE_HEADER`.
 * - `POST /uploads` begins an upload, in place of any earlier one, and gives a `DiskUpload`.
 * - `PUT /parts/<number>?upload=<id>` takes one part, and gives a `DiskPart`.
 * - `POST /complete?upload=<id>` takes `{ parts }`.
 */
export function diskRoute(nodeId: string, allocId: string): string {
  return `/drover/v1/agent/${nodeId}/disks/${allocId}`;
}
