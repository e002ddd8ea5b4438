import { createReadStream, type Stats } from "node:fs";
import { lstat, readdir, readlink } from "node:fs/promises";
import { join } from "node:path";
import { pause } from "../../pause.ts";
import { type ArtifactLimits, ByteLimit } from "../limits.ts";
import type { StagedTree } from "../staged-tree.ts";

const LEAST_GAP_MS = 250;
/** Measuring a large checkout takes no more than a fifth of the time. */
const GAP_PER_MEASURE = 4;

function nullIfGone(error: NodeJS.ErrnoException): null {
  if (error.code === "ENOENT" || error.code === "ENOTDIR") return null;
  throw error;
}

/** Follows no link, and passes over what git removes meanwhile. */
async function* entriesOf(root: string, folder = ""): AsyncGenerator<{ name: string; stats: Stats }> {
  for (const child of (await readdir(join(root, folder)).catch(nullIfGone)) ?? []) {
    const name = join(folder, child);
    const stats = await lstat(join(root, name)).catch(nullIfGone);
    if (stats === null) continue;
    yield { name, stats };
    if (stats.isDirectory()) yield* entriesOf(root, name);
  }
}

export function isHistory(name: string): boolean {
  return name.split("/").includes(".git");
}

export async function requireWithinLimits(checkout: string, limits: ArtifactLimits): Promise<void> {
  const history = new ByteLimit("the download", limits.maxDownloadBytes);
  const files = new ByteLimit("the checkout", limits.maxBytes);
  let entries = 0;
  for await (const { name, stats } of entriesOf(checkout)) {
    if (++entries > limits.maxEntries) throw new Error(`the checkout has more than ${limits.maxEntries} entries`);
    if (stats.isFile()) (isHistory(name) ? history : files).spend(stats.size);
  }
}

/** Git has no limits of its own. This rejects soon after one is passed, and resolves once the signal aborts. */
export async function watchLimits(checkout: string, limits: ArtifactLimits, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const beganAtMs = performance.now();
    await requireWithinLimits(checkout, limits);
    await pause(Math.max(LEAST_GAP_MS, (performance.now() - beganAtMs) * GAP_PER_MEASURE), signal);
  }
}

async function* contentOf(path: string): AsyncGenerator<Buffer> {
  yield* createReadStream(path);
}

/** So a repository meets the same checks as an archive. */
export async function copyCheckout(
  checkout: string,
  tree: StagedTree,
  { isWanted, signal }: { isWanted: (name: string) => boolean; signal: AbortSignal },
): Promise<void> {
  for await (const { name, stats } of entriesOf(checkout)) {
    signal.throwIfAborted();
    const path = join(checkout, name);
    if (!isWanted(name)) continue;
    if (stats.isDirectory()) await tree.addFolder(name);
    else if (stats.isSymbolicLink()) await tree.addSymlink(name, await readlink(path));
    else await tree.addFile(name, stats.mode, contentOf(path));
  }
}
