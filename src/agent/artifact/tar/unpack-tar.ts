import { Header } from "tar";
import { MAX_TAR_HEADER_BYTES } from "../limits.ts";
import { DEFAULT_MODE, type SparseMap, type StagedTree } from "../staged-tree.ts";
import { BLOCK_BYTES, BlockReader, decimalSize, sizeAt } from "./blocks.ts";
import { parseRecords, type Records, recordOf } from "./pax.ts";
import { readGnuMap, readPaxMap } from "./sparse.ts";

// The library decodes each header. Its parser is not used, as it skips sparse files and whatever else it does not know.

const SIZE_AT = 124;
const TYPE_AT = 156;
const EMPTY_BLOCK = Buffer.alloc(BLOCK_BYTES);

/** Headers that speak of other entries: pax's, Solaris's, pax's global one, and GNU's long names and link targets. */
const EXTENSION_TYPES = "xXgLK";
const REFUSED_TYPES: Readonly<Record<string, string>> = {
  3: "a character device",
  4: "a block device",
  6: "a FIFO",
  M: "the rest of a file from another volume",
};

interface Entry {
  readonly block: Buffer;
  readonly header: Header;
  /** The header's letter or digit. */
  readonly type: string;
  readonly records: Records;
}

/** Adds every entry to the tree, or throws. */
export async function unpackTar(content: AsyncIterable<Buffer>, tree: StagedTree): Promise<void> {
  const reader = new BlockReader(content);
  if (!(await addNext(reader, tree))) throw new Error("Unrecognized archive format: it has no entries");
  while (await addNext(reader, tree));
  await reader.drain();
}

async function addNext(reader: BlockReader, tree: StagedTree): Promise<boolean> {
  const entry = await nextEntry(reader);
  if (entry) await addEntry(entry, reader, tree);
  return entry !== null;
}

/** Null if the block is not a header. */
function decode(block: Buffer): Header | null {
  try {
    const header = new Header(block);
    return header.cksumValid ? header : null;
  } catch {
    return null;
  }
}

/** Null at the end. What follows two empty blocks is no part of the archive, unless it would be a lost entry. */
async function nextHeader(reader: BlockReader): Promise<Pick<Entry, "block" | "header"> | null> {
  const isFirst = reader.offset === 0;
  for (let emptyBlocks = 0; ; emptyBlocks++) {
    const block = await reader.nextBlock();
    if (block.length === 0) return null;
    if (block.equals(EMPTY_BLOCK.subarray(0, block.length))) continue;
    const header = decode(block);
    if (emptyBlocks >= 2) {
      if (header) throw new Error(`"${header.path}" comes after the archive's end, as when archives are joined`);
      return null;
    }
    if (header) return { block, header };
    if (isFirst) throw new Error("Unrecognized archive format");
    throw new Error(block.length < BLOCK_BYTES ? "Truncated input" : "the archive is damaged: a header cannot be read");
  }
}

async function nextEntry(reader: BlockReader): Promise<Entry | null> {
  const extensions = new Map<string, Records>();
  for (let next = await nextHeader(reader); next; next = await nextHeader(reader)) {
    const type = next.block.toString("latin1", TYPE_AT, TYPE_AT + 1);
    if (!EXTENSION_TYPES.includes(type)) return { ...next, type, records: [...extensions.values()].flat() };
    const records = await readExtension(type, sizeAt(next.block, SIZE_AT), reader);
    if (type !== "g") extensions.set(type, records);
    else if (recordOf(records, "GNU.volume.filename")) throw new Error("the archive is a later volume of several");
  }
  if (extensions.size > 0) throw new Error("Truncated input: the archive ends before an entry that it announces");
  return null;
}

async function readExtension(type: string, sizeBytes: number, reader: BlockReader): Promise<Records> {
  if (sizeBytes > MAX_TAR_HEADER_BYTES) {
    throw new Error(`an extended header is larger than the limit of ${MAX_TAR_HEADER_BYTES} bytes`);
  }
  const body = await reader.read(sizeBytes);
  await reader.skipTo(reader.offset);
  if (type !== "L" && type !== "K") return parseRecords(body);
  return [[type === "L" ? "path" : "linkpath", body.toString().replace(/\0.*/s, "")]];
}

async function addEntry({ block, header, type, records }: Entry, reader: BlockReader, tree: StagedTree): Promise<void> {
  const path = recordOf(records, "GNU.sparse.name") ?? recordOf(records, "path") ?? header.path;
  if (!path) throw new Error("the archive is damaged: an entry has no name");
  const isPlain = type === "0" || type === "\0" || type === "7";
  // Old archives mark a folder only by its name. Some writers give a folder a size, but it never has a body.
  if (type === "5" || (isPlain && path.endsWith("/"))) return tree.addFolder(path);

  const gnuMap = type === "S" ? await readGnuMap(block, reader) : null;
  const size = recordOf(records, "size");
  const end = reader.offset + (size === undefined ? sizeAt(block, SIZE_AT) : decimalSize(size));
  const target = recordOf(records, "linkpath") ?? header.linkpath ?? "";
  if (isPlain || gnuMap) {
    const map = gnuMap ?? (await readPaxMap(records, reader));
    const mode = header.mode ?? DEFAULT_MODE;
    const dataBytes = end - reader.offset;
    if (map) await tree.addSparseFile(path, mode, checkedMap(path, map, dataBytes), (bytes) => reader.stream(bytes));
    else await tree.addFile(path, mode, reader.stream(dataBytes));
  } else if (type === "1") {
    await tree.addHardLink(path, target);
  } else if (type === "2") {
    await tree.addSymlink(path, target);
  } else if (type === "D") {
    // An incremental archive's folder, whose body only lists what it held.
    await tree.addFolder(path);
  } else if (type !== "V") {
    // "V" is the archive's label, and no file.
    const kind = REFUSED_TYPES[type] ?? `of the unknown type ${JSON.stringify(type)}`;
    throw new Error(`"${path}" is ${kind}, which an artifact may not hold`);
  }
  await reader.skipTo(end);
}

function checkedMap(path: string, map: SparseMap, dataBytes: number): SparseMap {
  if (map.extents.reduce((sum, { bytes }) => sum + bytes, 0) === dataBytes) return map;
  throw new Error(`the archive is damaged: the sparse file "${path}" does not have the data that its map lists`);
}
