import { createWriteStream } from "node:fs";
import { join, posix } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Artifact } from "../../model/job/job.ts";
import { type Checksum, findChecksum, parseChecksum, verifyChecksum } from "./checksum.ts";
import { type GetOptions, httpGet } from "./http-get.ts";
import { ByteLimit } from "./limits.ts";
import { type ArtifactSource, parseHttpUrl, parseSource } from "./source.ts";
import { StagedTree } from "./staged-tree.ts";
import type { Stage, Staging } from "./staging.ts";
import { unpack } from "./unpack.ts";

const MAX_CHECKSUM_FILE_BYTES = 1024 * 1024;

export function getOptionsOf({ GetterHeaders, GetterInsecure }: Artifact, { limits, signal }: Staging): GetOptions {
  return { headers: GetterHeaders, insecure: GetterInsecure, silenceMs: limits.silenceMs, signal };
}

/** Checks that a source can be fetched as one file or archive, in this mode. */
export function asOneDownload(source: ArtifactSource, mode: Artifact["GetterMode"]): ArtifactSource {
  if (source.checksum !== "" && !source.checksum.startsWith("file:")) parseChecksum(source.checksum);
  if (source.format?.container) return source;
  if (mode === "dir") throw new Error('mode "dir" needs an archive; name its type with the "archive" option');
  if (mode === "file") return { ...source, fileName: "file" };
  if (!/^\.{0,2}$|\//.test(source.fileName)) return source;
  throw new Error(`"${source.fileName}" cannot be a file's name; set mode = "file" and a destination`);
}

async function expectedChecksum({ url, checksum }: ArtifactSource, options: GetOptions): Promise<Checksum | null> {
  if (checksum === "") return null;
  if (!checksum.startsWith("file:")) return parseChecksum(checksum);
  const body = await httpGet(parseHttpUrl(checksum.slice("file:".length)), url.origin, options);
  const listing = await pipeline(body, new ByteLimit("the checksum file", MAX_CHECKSUM_FILE_BYTES).meter(), text);
  return findChecksum(listing, decodeURIComponent(posix.basename(url.pathname)));
}

/** Downloads, checks and unpacks. */
export async function stageDownload(
  source: ArtifactSource,
  open: () => Promise<Readable>,
  options: GetOptions,
  { scratch, staged, limits, signal }: Staging,
): Promise<void> {
  const download = join(scratch, "download");
  const checksum = await expectedChecksum(source, options);
  await pipeline(
    await open(),
    new ByteLimit("the download", limits.maxDownloadBytes).meter(),
    createWriteStream(download),
  );
  if (checksum) await verifyChecksum(download, checksum);
  const tree = new StagedTree(staged, source.subfolder, limits);
  await unpack(download, source, tree, signal);
  await tree.requireSubfolder("the archive");
}

export function httpGetter(artifact: Artifact): Stage {
  const source = asOneDownload(parseSource(artifact.GetterSource, artifact.GetterOptions), artifact.GetterMode);
  return (staging) => {
    const options = getOptionsOf(artifact, staging);
    return stageDownload(source, () => httpGet(source.url, source.url.origin, options), options, staging);
  };
}
