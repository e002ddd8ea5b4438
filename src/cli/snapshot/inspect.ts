import { Failure } from "../failure.ts";
import { type Header, readSnapshot } from "./file-format.ts";
import type { SnapshotFile } from "./snapshot-file.ts";

export interface SnapshotSummary {
  readonly Version: number;
  readonly DroverVersion: string;
  readonly SavedAt: string;
  readonly Region: string;
  readonly Index: number;
  /** By kind. */
  readonly Records: Record<string, number>;
  readonly Disks: number;
  readonly DiskBytes: number;
  readonly Encrypted: boolean;
}

/** Reads the whole file, so it also proves that the file is whole. */
export async function inspectSnapshot(file: SnapshotFile): Promise<SnapshotSummary> {
  const Records: Record<string, number> = {};
  const disks = new Set<string>();
  let DiskBytes = 0;
  let header: Header | undefined;
  for await (const line of readSnapshot(file)) {
    if ("format" in line) header = line;
    else if ("kind" in line) Records[line.kind] = (Records[line.kind] ?? 0) + 1;
    else {
      disks.add(line.disk);
      DiskBytes += Buffer.byteLength(line.data, "base64");
    }
  }
  if (header?.records !== Object.values(Records).reduce((sum, count) => sum + count, 0)) {
    throw new Failure(`${file.path} does not hold the ${header?.records} records that it says it does.`);
  }
  const { version: Version, drover: DroverVersion, savedAt: SavedAt, region: Region, index: Index } = header;
  return {
    Version,
    DroverVersion,
    SavedAt,
    Region,
    Index,
    Records,
    Disks: disks.size,
    DiskBytes,
    Encrypted: file.isEncrypted,
  };
}
