import { createWriteStream } from "node:fs";
import { link, lstat, mkdir, open, readdir, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { type ArtifactLimits, ByteLimit } from "./limits.ts";

const MAX_DEPTH = 64;

export const DEFAULT_MODE = 0o644;

/** A file's whole size, and in order the stretches of it that hold data. The rest are holes. */
export interface SparseMap {
  readonly sizeBytes: number;
  readonly extents: readonly { readonly offset: number; readonly bytes: number }[];
}

/** The segments of a path in an archive, which may not climb out of it. */
function entrySegments(name: string): string[] {
  const segments = name.split("/").filter((segment) => segment !== "" && segment !== ".");
  if (name.startsWith("/") || segments.includes("..")) throw new Error(`"${name}" leads out of the destination`);
  if (segments.length > MAX_DEPTH) throw new Error(`"${name}" is nested more than ${MAX_DEPTH} deep`);
  return segments;
}

/**
 * A folder that no task can reach, into which an archive is unpacked.
 * No entry is written through a symlink, so an entry's depth is what its name says.
 */
export class StagedTree {
  readonly #root: string;
  readonly #prefix: readonly string[];
  readonly #maxEntries: number;
  readonly #byteLimit: ByteLimit;
  readonly #folders = new Set<string>();
  #entries = 0;

  /** Only what lies under `subfolder` is kept. */
  constructor(root: string, subfolder: string, { maxBytes, maxEntries }: ArtifactLimits) {
    this.#root = root;
    this.#prefix = entrySegments(subfolder);
    this.#maxEntries = maxEntries;
    this.#byteLimit = new ByteLimit("the unpacked artifact", maxBytes);
  }

  async addFolder(name: string): Promise<void> {
    const segments = this.#admit(name);
    if (segments) await this.#makeFolders(segments);
  }

  /** Keeps the permissions, but for setuid, setgid and the sticky bit. */
  async addFile(name: string, mode: number, content: AsyncIterable<Buffer>): Promise<void> {
    const segments = this.#admit(name);
    if (!segments) return;
    const path = await this.#clearPath(segments);
    await pipeline(content, this.#byteLimit.meter(), createWriteStream(path, { flags: "wx", mode: mode & 0o777 }));
  }

  /** The holes stay holes, but count against the limit. `nextData` gives the data of each extent in turn. */
  async addSparseFile(
    name: string,
    mode: number,
    { sizeBytes, extents }: SparseMap,
    nextData: (bytes: number) => AsyncIterable<Buffer>,
  ): Promise<void> {
    const segments = this.#admit(name);
    if (!segments) return;
    this.#byteLimit.spend(sizeBytes);
    const file = await open(await this.#clearPath(segments), "ax", mode & 0o777);
    try {
      for (const { offset, bytes } of extents) {
        await file.truncate(offset);
        for await (const chunk of nextData(bytes)) await file.appendFile(chunk);
      }
      await file.truncate(sizeBytes);
    } finally {
      await file.close();
    }
  }

  /** A target may climb only at its start: after another link, `..` could lead anywhere. */
  async addSymlink(name: string, target: string): Promise<void> {
    const segments = this.#admit(name);
    if (!segments) return;
    if (target === "") throw new Error(`the link "${name}" has no target`);
    const steps = target.split("/").filter((step) => step !== "" && step !== ".");
    const climbs = steps.lastIndexOf("..") + 1;
    const climbsFirst = steps.slice(0, climbs).every((step) => step === "..");
    if (target.startsWith("/") || !climbsFirst || climbs >= segments.length) {
      throw new Error(`the link "${name}" to "${target}" leads out of the destination`);
    }
    await symlink(target, await this.#clearPath(segments));
  }

  async addHardLink(name: string, target: string): Promise<void> {
    const segments = this.#admit(name);
    if (!segments) return;
    const original = this.#withinSubfolder(target) ?? [];
    await this.#makeFolders(original.slice(0, -1));
    const path = join(this.#root, ...original);
    if (!(await lstat(path)).isFile()) throw new Error(`the hard link "${name}" does not point to a file`);
    await link(path, await this.#clearPath(segments));
  }

  async requireSubfolder(source: string): Promise<void> {
    if (this.#prefix.length === 0 || (await readdir(this.#root)).length > 0) return;
    throw new Error(`${source} has no folder "${this.#prefix.join("/")}"`);
  }

  #admit(name: string): string[] | null {
    this.#countEntry();
    return this.#withinSubfolder(name);
  }

  #countEntry(): void {
    if (++this.#entries > this.#maxEntries) throw new Error(`the archive has more than ${this.#maxEntries} entries`);
  }

  #withinSubfolder(name: string): string[] | null {
    const segments = entrySegments(name);
    const inside = this.#prefix.every((folder, depth) => segments[depth] === folder || folder === "*");
    return inside && segments.length > this.#prefix.length ? segments.slice(this.#prefix.length) : null;
  }

  async #makeFolders(segments: readonly string[]): Promise<void> {
    let path = this.#root;
    for (const segment of segments) {
      path = join(path, segment);
      if (this.#folders.has(path)) continue;
      await mkdir(path).catch((error: NodeJS.ErrnoException) => {
        if (error.code !== "EEXIST") throw error;
        throw new Error(`the archive uses "${segment}" as a folder, but it is a link or a file`);
      });
      this.#folders.add(path);
    }
  }

  /** A later entry replaces an earlier one of the same name, as with tar. */
  async #clearPath(segments: readonly string[]): Promise<string> {
    await this.#makeFolders(segments.slice(0, -1));
    const path = join(this.#root, ...segments);
    if (this.#folders.has(path)) throw new Error(`the archive has both a folder and a file "${segments.join("/")}"`);
    await rm(path, { force: true });
    return path;
  }
}
