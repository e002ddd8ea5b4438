import { once } from "node:events";
import { addAbortSignal, type Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { ReadEntry } from "tar";
import { type Format, openDecompressed } from "./formats.ts";
import type { StagedTree } from "./staged-tree.ts";

const DEFAULT_MODE = 0o644;
const FILE_TYPE_BITS = 0o170000;
const SYMLINK_TYPE = 0o120000;
const MAX_LINK_BYTES = 4096;

/** `fileName` names the result where the download is one file, compressed or not. */
export async function unpack(
  path: string,
  { format, fileName }: { format: Format | null; fileName: string },
  tree: StagedTree,
  signal: AbortSignal,
): Promise<void> {
  if (format?.container === "zip") return unpackZip(path, tree, signal);
  const content = addAbortSignal(signal, await openDecompressed(path, format?.compression ?? null));
  // Whoever reads the stream meets its error, also one that came before the reading began.
  content.on("error", () => {});
  try {
    await (format?.container === "tar" ? unpackTar(content, tree) : tree.addFile(fileName, DEFAULT_MODE, content));
  } finally {
    content.destroy();
  }
}

async function unpackTar(content: Readable, tree: StagedTree): Promise<void> {
  const { Parser } = await import("tar");
  let current: ReadEntry | undefined;
  let added = Promise.resolve();
  const parser = new Parser({
    strict: true,
    onReadEntry: (entry) => {
      current = entry;
      // The parser holds the next entry back until this one has been read to its end.
      added = added.then(() => addTarEntry(entry, tree)).then(() => void entry.resume());
      added.catch((error) => parser.emit("error", error));
    },
  });
  content.on("error", (error) => parser.emit("error", error));
  parser.on("error", () => current?.destroy());
  const ended = once(parser, "end");
  if (content.errored) parser.emit("error", content.errored);
  content.pipe(parser);
  await ended;
  await added;
}

function addTarEntry(entry: ReadEntry, tree: StagedTree): Promise<void> {
  switch (entry.type) {
    case "Directory":
      return tree.addFolder(entry.path);
    case "File":
    case "OldFile":
    case "ContiguousFile":
      return tree.addFile(entry.path, entry.mode ?? DEFAULT_MODE, entry);
    case "SymbolicLink":
      return tree.addSymlink(entry.path, entry.linkpath ?? "");
    case "Link":
      return tree.addHardLink(entry.path, entry.linkpath ?? "");
    default:
      throw new Error(`"${entry.path}" is a ${entry.type}, which an artifact may not hold`);
  }
}

async function unpackZip(path: string, tree: StagedTree, signal: AbortSignal): Promise<void> {
  // The bundle gives a CommonJS library only a default export.
  const { default: yauzl } = await import("yauzl");
  const zip = await yauzl.openPromise(path);
  for await (const entry of zip.eachEntry()) {
    signal.throwIfAborted();
    const { fileName } = entry;
    const mode = entry.externalFileAttributes >>> 16;
    if (fileName.endsWith("/")) {
      await tree.addFolder(fileName);
      continue;
    }
    const content = await zip.openReadStreamPromise(entry);
    try {
      if ((mode & FILE_TYPE_BITS) !== SYMLINK_TYPE) await tree.addFile(fileName, mode & 0o777 || DEFAULT_MODE, content);
      else if (entry.uncompressedSize > MAX_LINK_BYTES) throw new Error(`the link "${fileName}" is too long`);
      else await tree.addSymlink(fileName, await text(content));
    } finally {
      content.destroy();
    }
  }
}
