import { DISK_PART_BYTES } from "../../model/protocol/disks.ts";
import { pathTo } from "../../model/replies/paths.ts";
import type { DiskPart } from "../../model/replies/transfers.ts";
import { type Entry, MAX_PAGE_RECORDS, PAGE_LENGTH } from "../../model/snapshot.ts";
import { type Api, ApiFailure } from "../client/api.ts";
import { Failure } from "../failure.ts";
import { readSnapshot } from "./file-format.ts";
import type { SnapshotFile } from "./snapshot-file.ts";
import { withTransfer } from "./transfer.ts";

const DISK = "/drover/v1/restores/:id/disks/:allocId";

/** Sends the file in pieces, none of which touches the region, and then has it replaced in one step. Gives its index. */
export async function restoreSnapshot(api: Api, file: SnapshotFile): Promise<number> {
  const { ID } = await api.post("/drover/v1/restores", {});
  const route = pathTo("/drover/v1/restores/:id", ID);
  let isSent = false;
  try {
    return await withTransfer(api, route, async () => {
      const totals = await send(api, ID, file);
      isSent = true;
      return (await api.post(pathTo("/drover/v1/restores/:id/commit", ID), totals)).Index;
    });
  } catch (error) {
    const isUnknown = isSent && error instanceof ApiFailure && (error.status === 0 || error.status >= 500);
    const fate = isUnknown
      ? "The region is either restored or as it was. Restore again to be sure."
      : "Nothing has changed.";
    throw new Failure(`${(error as Error).message}\n${fate}`);
  }
}

/** Gives what the commit must be told. */
async function send(api: Api, restoreId: string, file: SnapshotFile): Promise<object> {
  let totals = {};
  const records = new RecordSender(api, restoreId);
  let disk: DiskSender | undefined;
  for await (const line of readSnapshot(file)) {
    if ("format" in line)
      totals = { Index: line.index, Records: line.records, IdentityKey: line.identityKey, Keys: line.keys };
    else if ("kind" in line) await records.add(line);
    else {
      if (disk?.allocId !== line.disk) {
        await disk?.finish();
        disk = await DiskSender.begin(api, restoreId, line.disk);
      }
      await disk.add(Buffer.from(line.data, "base64"));
    }
  }
  await records.flush();
  await disk?.finish();
  return totals;
}

class RecordSender {
  readonly #api: Api;
  readonly #restoreId: string;
  #entries: Entry[] = [];
  #length = 0;
  #sent = 0;

  constructor(api: Api, restoreId: string) {
    this.#api = api;
    this.#restoreId = restoreId;
  }

  async add(entry: Entry): Promise<void> {
    const length = entry.body.length + (entry.details?.length ?? 0);
    if (this.#length + length > PAGE_LENGTH || this.#entries.length === MAX_PAGE_RECORDS) await this.flush();
    this.#entries.push(entry);
    this.#length += length;
  }

  async flush(): Promise<void> {
    if (this.#entries.length === 0) return;
    const route = pathTo("/drover/v1/restores/:id/records", this.#restoreId);
    await this.#api.put(route, { Offset: this.#sent, Entries: this.#entries });
    this.#sent += this.#entries.length;
    this.#entries = [];
    this.#length = 0;
  }
}

/** Regroups one disk's pieces into the equal parts that R2 wants. */
class DiskSender {
  readonly allocId: string;
  readonly #api: Api;
  readonly #restoreId: string;
  readonly #query: { upload: string };
  readonly #parts: DiskPart[] = [];
  readonly #part = Buffer.allocUnsafe(DISK_PART_BYTES);
  #filled = 0;

  static async begin(api: Api, restoreId: string, allocId: string): Promise<DiskSender> {
    const { uploadId } = await api.post(pathTo(`${DISK}/uploads`, restoreId, allocId), {});
    return new DiskSender(api, restoreId, allocId, uploadId);
  }

  private constructor(api: Api, restoreId: string, allocId: string, upload: string) {
    this.allocId = allocId;
    this.#api = api;
    this.#restoreId = restoreId;
    this.#query = { upload };
  }

  async add(piece: Buffer): Promise<void> {
    for (let offset = 0; offset < piece.length; ) {
      const copied = piece.copy(this.#part, this.#filled, offset);
      offset += copied;
      this.#filled += copied;
      if (this.#filled === this.#part.length) await this.#sendPart();
    }
  }

  async finish(): Promise<void> {
    if (this.#filled > 0) await this.#sendPart();
    await this.#api.post(
      pathTo(`${DISK}/complete`, this.#restoreId, this.allocId),
      { parts: this.#parts },
      this.#query,
    );
  }

  async #sendPart(): Promise<void> {
    const route = pathTo(`${DISK}/parts/:number`, this.#restoreId, this.allocId, this.#parts.length + 1);
    this.#parts.push(await this.#api.put(route, this.#part.subarray(0, this.#filled), this.#query));
    this.#filled = 0;
  }
}
