import { existsSync, readdirSync, rmSync, truncateSync } from "node:fs";
import { basename, join } from "node:path";
import type { SharedOptions } from "miniflare";
import { Miniflare } from "./miniflare.ts";

/** Miniflare's R2 is a Durable Object with this key for each bucket, and a file in `<bucket>/blobs` for each part. */
const BUCKET_OBJECTS = "miniflare-R2BucketObject";

// Runs inside workerd, in the place of Miniflare's own object, as R2's API can list neither open uploads nor files.
const INSPECTOR = `import { DurableObject } from "cloudflare:workers";
export class Bucket extends DurableObject {
  filesInUse() {
    const query = \`SELECT blob_id FROM _mf_objects WHERE blob_id IS NOT NULL
      UNION SELECT blob_id FROM _mf_multipart_parts WHERE object_key IS NOT NULL\`;
    return [...this.ctx.storage.sql.exec(query).raw()].flat();
  }
  abortUploads() {
    const [OPEN, ABORTED] = [0, 2];
    this.ctx.storage.sql.exec("DELETE FROM _mf_multipart_parts WHERE object_key IS NULL");
    this.ctx.storage.sql.exec("UPDATE _mf_multipart_uploads SET state = ? WHERE state = ?", ABORTED, OPEN);
    return [];
  }
}
export default {
  async fetch(request, { BUCKETS }) {
    const [, bucket, action] = new URL(request.url).pathname.split("/");
    return Response.json(await BUCKETS.getByName(bucket)[action]());
  },
};`;

/**
 * Removes from local R2 every file that is not part of a whole object: the parts of open uploads, which never expire,
 * and what a server was writing or deleting when it was killed. An agent that was uploading begins again.
 */
export async function dropBrokenUploads(shared: SharedOptions, persistRoot: string): Promise<void> {
  const root = join(persistRoot, "r2");
  const buckets = (existsSync(root) ? readdirSync(root) : []).filter((name) => filesOf(root, name).length > 0);
  if (buckets.length === 0) return;

  const runtime = new Miniflare({
    ...shared,
    modules: true,
    script: INSPECTOR,
    compatibilityDate: "2026-04-26",
    durableObjects: { BUCKETS: { className: "Bucket", useSQLite: true, unsafeUniqueKey: BUCKET_OBJECTS } },
    durableObjectsPersist: root,
  });
  const ask = async (bucket: string, action: string): Promise<string[]> => {
    const reply = await runtime.dispatchFetch(`http://localhost/${bucket}/${action}`);
    if (!reply.ok) throw new Error(await reply.text());
    return (await reply.json()) as string[];
  };
  try {
    for (const bucket of buckets) {
      const inUse = new Set(await ask(bucket, "filesInUse"));
      const leftovers = filesOf(root, bucket).filter((path) => !inUse.has(basename(path)));
      // Emptied first, as they may have filled the file system; removed last, so that a crash here is made good.
      for (const path of leftovers) truncateSync(path);
      await ask(bucket, "abortUploads");
      for (const path of leftovers) rmSync(path);
    }
  } finally {
    await runtime.dispose();
  }
}

function filesOf(root: string, bucket: string): string[] {
  const folder = join(root, bucket, "blobs");
  return existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
}
