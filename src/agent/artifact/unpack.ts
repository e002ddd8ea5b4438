import { addAbortSignal } from "node:stream";
import { text } from "node:stream/consumers";
import { compressionOf, type Format, openDecompressed } from "./formats.ts";
import { DEFAULT_MODE, type StagedTree } from "./staged-tree.ts";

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
  const content = addAbortSignal(signal, await openDecompressed(path, await compressionOf(path, format)));
  // Whoever reads the stream meets its error, also one that came before the reading began.
  content.on("error", () => {});
  try {
    if (format?.container !== "tar") return await tree.addFile(fileName, DEFAULT_MODE, content);
    // Loaded only when needed, as it brings a library with it.
    const { unpackTar } = await import("./tar/unpack-tar.ts");
    await unpackTar(content, tree);
  } finally {
    content.destroy();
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
