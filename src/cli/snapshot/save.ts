import { DISK_SIZE_HEADER } from "../../model/protocol/disks.ts";
import { pathTo } from "../../model/replies/paths.ts";
import type { SnapshotCopy } from "../../model/replies/transfers.ts";
import { SNAPSHOT_VERSION } from "../../model/snapshot.ts";
import { type Api, ApiFailure } from "../client/api.ts";
import { Failure } from "../failure.ts";
import { packageVersion } from "../package-files.ts";
import { printWarnings } from "../terminal/print.ts";
import { FORMAT, type Line, type Piece, writeSnapshot } from "./file-format.ts";
import { pagesOf, withRegionCopy } from "./region-copy.ts";

export function saveSnapshot(api: Api, file: string, passphrase: string | null): Promise<void> {
  return withRegionCopy(api, (copy) => writeSnapshot(file, linesOf(api, copy), passphrase));
}

async function* linesOf(api: Api, copy: SnapshotCopy): AsyncGenerator<Line> {
  const { Region, Index, Records, IdentityKey, Keys } = copy;
  const origin = { drover: packageVersion(), savedAt: new Date().toISOString() };
  const contents = { region: Region, index: Index, records: Records, identityKey: IdentityKey, keys: [...Keys] };
  yield { format: FORMAT, version: SNAPSHOT_VERSION, ...origin, ...contents };

  const disks: string[] = [];
  for await (const { Entries, Disks } of pagesOf(api, copy)) {
    yield* Entries;
    disks.push(...Disks);
  }
  for (const allocId of disks) yield* piecesOf(api, allocId);
}

async function* piecesOf(api: Api, allocId: string): AsyncGenerator<Piece> {
  let offset = 0;
  try {
    for (let size = Infinity; offset < size; ) {
      const reply = await api.stream(pathTo("/drover/v1/snapshots/disks/:allocId", allocId), { offset });
      const start = offset;
      size = Number(reply.headers[DISK_SIZE_HEADER.toLowerCase()]);
      for await (const chunk of reply) {
        offset += chunk.length;
        yield { disk: allocId, data: chunk.toString("base64") };
      }
      if (offset === start || Number.isNaN(size)) throw new Failure(`The disk of allocation ${allocId} broke off.`);
    }
  } catch (error) {
    if (!(error instanceof ApiFailure && error.status === 404)) throw error;
    if (offset > 0) throw new Failure(`The disk of allocation ${allocId} went while it was being read. Save again.`);
    printWarnings(`The disk of allocation ${allocId} is left out: its move ended while the snapshot was being saved.`);
  }
}
