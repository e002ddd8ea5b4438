import { pathTo } from "../../model/replies/paths.ts";
import type { SnapshotCopy, SnapshotPage } from "../../model/replies/transfers.ts";
import type { Api } from "../client/api.ts";
import { Failure } from "../failure.ts";
import { withTransfer } from "./transfer.ts";

/** Has the server copy the region as of one index, for as long as `use` takes. */
export async function withRegionCopy<T>(api: Api, use: (copy: SnapshotCopy) => Promise<T>): Promise<T> {
  const copy = await api.post("/drover/v1/snapshots", {});
  return withTransfer(api, pathTo("/drover/v1/snapshots/:id", copy.ID), () => use(copy));
}

export async function* pagesOf(api: Api, { ID, Records }: SnapshotCopy): AsyncGenerator<SnapshotPage> {
  for (let offset = 0; offset < Records; ) {
    const page = await api.post(pathTo("/drover/v1/snapshots/:id/read", ID), { Offset: offset });
    if (page.Entries.length === 0) throw new Failure(`The server gave only ${offset} of ${Records} records.`);
    yield page;
    offset += page.Entries.length;
  }
}
