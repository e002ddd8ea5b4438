import { createWriteStream } from "node:fs";
import { mkdir, readdir, rm } from "node:fs/promises";
import { join, posix } from "node:path";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Artifact } from "../../model/job/job.ts";
import { Refusal } from "../../model/refusal.ts";
import type { User } from "../files/access.ts";
import { resolveInside } from "../files/confine.ts";
import { messageOf } from "../log.ts";
import { type Checksum, findChecksum, parseChecksum, verifyChecksum } from "./checksum.ts";
import { type GetOptions, httpGet } from "./http-get.ts";
import { chownTree, installFile, installFolder, partsWithin } from "./install.ts";
import { ARTIFACT_LIMITS, type ArtifactLimits, ByteLimit } from "./limits.ts";
import { type ArtifactSource, parseHttpUrl, parseSource } from "./source.ts";
import { StagedTree } from "./staged-tree.ts";
import { unpack } from "./unpack.ts";

const MAX_CHECKSUM_FILE_BYTES = 1024 * 1024;

export interface DownloadTarget {
  /** The allocation's folder, which nothing may leave. */
  readonly root: string;
  /** An absolute path: of the file in mode `file`, else of a folder. */
  readonly destination: string;
  /** A path on the same file system that no task can reach. It is made and removed here. */
  readonly scratch: string;
  readonly owner: User | null;
  /** The tasks' `secrets` folders. */
  readonly secrets: readonly string[];
  /** Only what belongs in those is installed, as the rest is there already and may have been changed. */
  readonly onlySecrets: boolean;
}

/**
 * Downloads, checks and unpacks an interpolated artifact, and only then moves it into place.
 * Gives the places in `secrets` that it wrote to. Throws a `Refusal` where trying again cannot help.
 */
export async function downloadArtifact(
  artifact: Artifact,
  { root, destination, scratch, owner, secrets, onlySecrets }: DownloadTarget,
  signal: AbortSignal,
  limits: ArtifactLimits = ARTIFACT_LIMITS,
): Promise<string[]> {
  const source = readSource(artifact);
  const { GetterHeaders: headers, GetterInsecure: insecure } = artifact;
  const options = { headers, insecure, silenceMs: limits.silenceMs, signal };
  const [download, staged] = [join(scratch, "download"), join(scratch, "staged")];
  await rm(scratch, { recursive: true, force: true });
  await mkdir(staged, { recursive: true });
  try {
    const checksum = await expectedChecksum(source, options);
    const body = await httpGet(source.url, source.url.origin, options);
    await pipeline(body, new ByteLimit("the download", limits.maxBytes).meter(), createWriteStream(download));
    if (checksum) await verifyChecksum(download, checksum);

    await unpack(download, source, new StagedTree(staged, source.subfolder, limits), signal);
    if (source.subfolder !== "" && (await readdir(staged)).length === 0) {
      throw new Error(`the archive has no folder "${source.subfolder}"`);
    }
    if (owner) await chownTree(staged, owner);

    const whole = { staged, destination };
    // What is wrong with the destination is told as it is filled.
    const real = await resolveInside(root, destination).catch(() => destination);
    const inSecrets = await partsWithin({ staged, destination: real }, secrets);
    const install = artifact.GetterMode === "file" ? installFile : installFolder;
    for (const part of onlySecrets ? inSecrets : [whole]) await install(part.staged, root, part.destination);
    return inSecrets.map((part) => part.destination);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

function readSource({ GetterSource, GetterOptions, GetterMode }: Artifact): ArtifactSource {
  try {
    const source = parseSource(GetterSource, GetterOptions);
    if (source.checksum !== "" && !source.checksum.startsWith("file:")) parseChecksum(source.checksum);
    if (source.format?.container) return source;
    if (GetterMode === "dir") throw new Error('mode "dir" needs an archive; name its type with the "archive" option');
    if (GetterMode === "file") return { ...source, fileName: "file" };
    if (!/^\.{0,2}$|\//.test(source.fileName)) return source;
    throw new Error(`"${source.fileName}" cannot be a file's name; set mode = "file" and a destination`);
  } catch (error) {
    throw new Refusal(400, messageOf(error));
  }
}

async function expectedChecksum({ url, checksum }: ArtifactSource, options: GetOptions): Promise<Checksum | null> {
  if (checksum === "") return null;
  if (!checksum.startsWith("file:")) return parseChecksum(checksum);
  const body = await httpGet(parseHttpUrl(checksum.slice("file:".length)), url.origin, options);
  const listing = await pipeline(body, new ByteLimit("the checksum file", MAX_CHECKSUM_FILE_BYTES).meter(), text);
  return findChecksum(listing, decodeURIComponent(posix.basename(url.pathname)));
}
