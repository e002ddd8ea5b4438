import { MAX_SPARSE_EXTENTS } from "../limits.ts";
import type { SparseMap } from "../staged-tree.ts";
import { BLOCK_BYTES, type BlockReader, decimalSize, sizeAt } from "./blocks.ts";
import { type Records, recordOf } from "./pax.ts";

// The four ways in which GNU tar says where a sparse file's data belongs. Its manual has them under "Sparse Formats".

const GNU_MAGIC = "ustar  \0";
const GNU_SLOT_BYTES = 24;
const GNU_REAL_SIZE_AT = 483;
const GNU_HEADER_SLOTS = { start: 386, count: 4 };
const GNU_EXTENSION_SLOTS = { start: 0, count: 21 };

function checkCount(numbers: number): void {
  if (numbers <= 2 * MAX_SPARSE_EXTENTS) return;
  throw new Error(`a sparse file has more than ${MAX_SPARSE_EXTENTS} stretches of data`);
}

/** `numbers` are offsets and lengths in turn. */
function mapOf(sizeBytes: number, numbers: readonly number[]): SparseMap {
  checkCount(numbers.length);
  const extents: SparseMap["extents"][number][] = [];
  let end = 0;
  for (let position = 0; position < numbers.length; position += 2) {
    const [offset = 0, bytes] = numbers.slice(position, position + 2);
    if (bytes === undefined || offset < end || offset + bytes > sizeBytes) {
      throw new Error("the archive is damaged: a sparse file's data overlaps, or lies outside the file");
    }
    extents.push({ offset, bytes });
    end = offset + bytes;
  }
  return { sizeBytes, extents };
}

/** The map begins in the header. After its slots, a flag tells whether a block of more slots follows. */
export async function readGnuMap(header: Buffer, reader: BlockReader): Promise<SparseMap> {
  if (header.toString("latin1", 257, 265) !== GNU_MAGIC) throw new Error("a sparse file is in an unknown format");
  const numbers: number[] = [];
  let block = header;
  for (let slots = GNU_HEADER_SLOTS; ; slots = GNU_EXTENSION_SLOTS) {
    const flagAt = slots.start + slots.count * GNU_SLOT_BYTES;
    for (let at = slots.start; at < flagAt && block[at] !== 0; at += GNU_SLOT_BYTES) {
      numbers.push(sizeAt(block, at), sizeAt(block, at + GNU_SLOT_BYTES / 2));
    }
    if (block[flagAt] === 0) return mapOf(sizeAt(header, GNU_REAL_SIZE_AT), numbers);
    checkCount(numbers.length);
    block = await reader.read(BLOCK_BYTES);
  }
}

/** Null if the records are not those of a sparse file. */
export async function readPaxMap(records: Records, reader: BlockReader): Promise<SparseMap | null> {
  if (!records.some(([key]) => key.startsWith("GNU.sparse."))) return null;
  const field = (name: string): string | undefined => recordOf(records, `GNU.sparse.${name}`);
  const sizeBytes = decimalSize(field("realsize") ?? field("size"));
  const version = `${field("major") ?? 0}.${field("minor") ?? 0}`;
  if (version === "1.0") return mapOf(sizeBytes, await readLeadingMap(reader));
  if (version !== "0.0" && version !== "0.1") throw new Error(`a sparse file is in the unknown format ${version}`);

  const pairs = records.filter(([key]) => key === "GNU.sparse.offset" || key === "GNU.sparse.numbytes");
  const written = field("map")?.split(",") ?? pairs.map(([, value]) => value);
  return mapOf(sizeBytes, written.map(decimalSize));
}

/** In version 1.0 the entry's body begins with lines of one number each, padded to a block. The first is a count. */
async function readLeadingMap(reader: BlockReader): Promise<number[]> {
  let unread = "";
  async function nextNumber(): Promise<number> {
    if (!unread.includes("\n")) unread += (await reader.read(BLOCK_BYTES)).toString("latin1");
    const end = unread.indexOf("\n");
    const line = unread.slice(0, Math.max(0, end));
    unread = unread.slice(end + 1);
    return decimalSize(line);
  }

  const count = 2 * (await nextNumber());
  checkCount(count);
  const numbers: number[] = [];
  while (numbers.length < count) numbers.push(await nextNumber());
  return numbers;
}
