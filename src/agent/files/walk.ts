import type { Stats } from "node:fs";
import { lstat, readdir } from "node:fs/promises";

const SEPARATOR = Buffer.from("/");

/**
 * Gives a path and everything below it, without following links. A directory is read only after it was given, so the
 * caller can first open it up. What is gone or still closed is passed over. Paths are bytes, as names need not be UTF-8.
 */
export async function* walk(path: Buffer): AsyncGenerator<{ path: Buffer; stats: Stats }> {
  const stats = await lstat(path).catch(() => null);
  if (stats === null) return;
  yield { path, stats };
  if (!stats.isDirectory()) return;
  for (const name of await readdir(path, "buffer").catch(() => [])) yield* walk(Buffer.concat([path, SEPARATOR, name]));
}
