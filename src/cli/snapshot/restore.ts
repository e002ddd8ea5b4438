import { DISK_PART_BYTES, type DiskPart, type DiskUpload } from "../../model/protocol/disks.ts";
import { type Entry, MAX_PAGE_RECORDS, PAGE_LENGTH } from "../../model/snapshot.ts";
import { type Api, ApiFailure, path } from "../client/api.ts";
import { Failure } from "../failure.ts";
import { readSnapshot } from "./file-format.ts";
import type { SnapshotFile } from "./snapshot-file.ts";
import { withTransfer } from "./transfer.ts";

/** Sends the file in pieces, none of which touches the region, and then has it replaced in one step. Gives its index. */
export async function restoreSnapshot(api: Api, file: SnapshotFile): Promise<number> {
  const { ID } = await api.post<{ ID: string }>("/drover/v1/restores", {});
  const route = path`/drover/v1/restores/${ID}`;
  let isSent = false;
  try {
    return await withTransfer(api, route, async () => {
      const totals = await send(api, route, file);
      isSent = true;
      return (await api.post<{ Index: number }>(`${route}/commit`, totals)).Index;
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
async function send(api: Api, route: string, file: SnapshotFile): Promise<object> {
  let totals = {};
  const records = new RecordSender(api, `${route}/records`);
  let disk: DiskSender | undefined;
  for await (const line of readSnapshot(file)) {
    if ("format" in line) totals = { Index: line.index, Records: line.records, IdentityKey: line.identityKey };
    else if ("kind" in line) await records.add(line);
    else {
      if (disk?.allocId !== line.disk) {
        await disk?.finish();
        disk = await DiskSender.begin(api, route, line.disk);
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
  readonly #route: string;
  #entries: Entry[] = [];
  #length = 0;
  #sent = 0;

  constructor(api: Api, route: string) {
    this.#api = api;
    this.#route = route;
  }

  async add(entry: Entry): Promise<void> {
    const length = entry.body.length + (entry.details?.length ?? 0);
    if (this.#length + length > PAGE_LENGTH || this.#entries.length === MAX_PAGE_RECORDS) await this.flush();
    this.#entries.push(entry);
    this.#length += length;
  }

  async flush(): Promise<void> {
    if (this.#entries.length === 0) return;
    await this.#api.put(this.#route, { Offset: this.#sent, Entries: this.#entries });
    this.#sent += this.#entries.length;
    this.#entries = [];
    this.#length = 0;
  }
}

/** Regroups one disk's pieces into the equal parts that R2 wants. */
class DiskSender {
  readonly allocId: string;
  readonly #api: Api;
  readonly #route: string;
  readonly #query: { upload: string };
  readonly #parts: DiskPart[] = [];
  readonly #part = Buffer.allocUnsafe(DISK_PART_BYTES);
  #filled = 0;

  static async begin(api: Api, restoreRoute: string, allocId: string): Promise<DiskSender> {
    const route = `${restoreRoute}/disks/${allocId}`;
    const { uploadId } = await api.post<DiskUpload>(`${route}/uploads`, {});
    return new DiskSender(api, route, allocId, uploadId);
  }

  private constructor(api: Api, route: string, allocId: string, upload: string) {
    this.allocId = allocId;
    this.#api = api;
    this.#route = route;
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
    await this.#api.post(`${this.#route}/complete`, { parts: this.#parts }, this.#query);
  }

  async #sendPart(): Promise<void> {
    const route = `${this.#route}/parts/${this.#parts.length + 1}`;
    this.#parts.push(await this.#api.put<DiskPart>(route, this.#part.subarray(0, this.#filled), this.#query));
    this.#filled = 0;
  }
}
