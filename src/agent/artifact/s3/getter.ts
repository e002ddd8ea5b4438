import type { Artifact } from "../../../model/job/job.ts";
import { asOneDownload, getOptionsOf, stageDownload } from "../http.ts";
import { BadResponse } from "../http-get.ts";
import { DEFAULT_MODE, StagedTree } from "../staged-tree.ts";
import type { Stage, Staging } from "../staging.ts";
import { Bucket } from "./bucket.ts";
import { parseS3Source } from "./source.ts";

/** It is asked for only once its name has been admitted. */
async function* contentOf(bucket: Bucket, key: string): AsyncGenerator<Buffer> {
  yield* await bucket.open(key);
}

/** Objects are taken as they are: no archive among them is unpacked. */
async function stageFolder(bucket: Bucket, folder: string, { staged, limits }: Staging): Promise<void> {
  const prefix = folder === "" ? "" : `${folder.replaceAll("//", "/").replace(/\/$/, "")}/`;
  const tree = new StagedTree(staged, "", { ...limits, maxBytes: Math.min(limits.maxBytes, limits.maxDownloadBytes) });
  let isEmpty = true;
  for await (const key of bucket.keysUnder(prefix)) {
    const name = key.slice(prefix.length).replace(/^\/+/, "");
    if (key.endsWith("/")) await tree.addFolder(name);
    else await tree.addFile(name, DEFAULT_MODE, contentOf(bucket, key));
    isEmpty = false;
  }
  if (isEmpty) throw new Error(`the bucket has no object or folder "${folder}"`);
}

export function s3Getter(artifact: Artifact): Stage {
  const { bucket: address, key, version, download } = parseS3Source(artifact);
  const { GetterMode: mode } = artifact;
  const mustBeObject = mode === "file" || download.format !== null || download.checksum !== "" || version !== "";
  const mustBeFolder = /(^|\/)$/.test(key) || (mode === "dir" && !download.format?.container);
  if (mustBeObject && mustBeFolder)
    throw new Error('a folder takes no checksum, archive or version, and not mode "file"');
  const object = mustBeFolder ? null : asOneDownload(download, mode);
  return async (staging) => {
    const options = getOptionsOf(artifact, staging);
    const bucket = new Bucket(address, options);
    try {
      if (object) return await stageDownload(object, () => bucket.open(key, version), options, staging);
    } catch (error) {
      const isAbsent = error instanceof BadResponse && error.reply.statusCode === 404;
      if (mustBeObject || !isAbsent) throw error;
    }
    await stageFolder(bucket, key, staging);
  };
}
