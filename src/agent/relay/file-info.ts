import { isUtf8 } from "node:buffer";
import { constants, type Stats } from "node:fs";
import { lstat, open, opendir } from "node:fs/promises";
import { basename, join } from "node:path";
import { Refusal } from "../../model/refusal.ts";
import type { FileInfo } from "../../model/replies/relayed.ts";
import { withServedPath } from "./served-path.ts";

const MAX_LISTED_ENTRIES = 100_000;
const SNIFFED_BYTES = 512;
const BINARY = "application/octet-stream";

export function listFolder(root: string, path: string): Promise<FileInfo[]> {
  return withServedPath(root, path, async (folder, stats) => {
    if (!stats.isDirectory()) throw new Refusal(400, `${path}: not a directory`);
    const entries: FileInfo[] = [];
    for await (const { name } of await opendir(folder)) {
      if (entries.length === MAX_LISTED_ENTRIES) {
        throw new Refusal(413, `${path} has more than ${MAX_LISTED_ENTRIES} entries, the most that can be listed`);
      }
      // An entry may be removed while the folder is being listed.
      const entry = await lstat(join(folder, name)).catch(() => null);
      if (entry) entries.push(describe(name, entry));
    }
    return entries.sort((a, b) => (a.Name < b.Name ? -1 : 1));
  });
}

export function statFile(root: string, path: string): Promise<FileInfo> {
  return withServedPath(root, path, async (file, stats) => ({
    ...describe(basename(join(root, path)), stats),
    ContentType: stats.isFile() ? await contentType(file) : BINARY,
  }));
}

/** Only tells text from the rest, which is what a viewer needs to know. */
async function contentType(path: string): Promise<string> {
  const file = await open(path);
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(SNIFFED_BYTES));
    const sample = buffer.subarray(0, bytesRead);
    // The sample may end inside a character.
    const cuts = bytesRead === SNIFFED_BYTES ? [0, 1, 2, 3] : [0];
    const isText = !sample.includes(0) && cuts.some((cut) => isUtf8(sample.subarray(0, bytesRead - cut)));
    return isText ? "text/plain; charset=utf-8" : BINARY;
  } finally {
    await file.close();
  }
}

function describe(name: string, stats: Stats): FileInfo {
  return {
    Name: name,
    IsDir: stats.isDirectory(),
    Size: stats.size,
    FileMode: fileMode(stats.mode),
    ModTime: stats.mtime.toISOString(),
  };
}

const TYPE_LETTERS = new Map([
  [constants.S_IFDIR, "d"],
  [constants.S_IFLNK, "L"],
  [constants.S_IFBLK, "D"],
  [constants.S_IFCHR, "Dc"],
  [constants.S_IFIFO, "p"],
  [constants.S_IFSOCK, "S"],
]);

/** As Go prints a mode: letters for the type and the special bits, then the permissions. */
function fileMode(mode: number): string {
  const type = TYPE_LETTERS.get(mode & constants.S_IFMT) ?? "";
  const special = [..."ugt"].filter((_, position) => mode & (0o4000 >> position)).join("");
  const permissions = [..."rwxrwxrwx"].map((letter, position) => (mode & (0o400 >> position) ? letter : "-"));
  return (type + special || "-") + permissions.join("");
}
