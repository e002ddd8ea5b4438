import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { pipeline } from "node:stream/promises";

// The machine's own `tar` keeps owners, modes, links, times and holes, and keeps a large disk out of the agent's memory.
// When it unpacks, it refuses names with `..` and makes links that point outside last, so nothing is written through them.

const CHECKSUM_BYTES = 32;

/** ACLs travel as the attributes that they are, by user id: `--acls` would go by name. A label is each machine's own. */
const KEEP_ALL = ["--numeric-owner", "--xattrs", "--xattrs-include=*", "--xattrs-exclude=security.selinux"];

/** `finished` gives what tar warned of. */
function runTar(args: readonly string[]): { child: ChildProcessWithoutNullStreams; finished: Promise<string> } {
  const child = spawn("tar", [...KEEP_ALL, "-f", "-", ...args], { env: { PATH: process.env.PATH } });
  let complaints = "";
  child.stderr.on("data", (chunk) => {
    complaints = `${complaints}${chunk}`.slice(-1000);
  });
  const finished = new Promise<string>((resolve, reject) => {
    child.on("error", (error) => reject(new ArchiveError(`cannot run tar: ${error.message}`)));
    child.on("close", (code) => {
      if (code === 0) resolve(complaints.trim());
      else reject(new ArchiveError(complaints.trim() || "tar failed"));
    });
  });
  finished.catch(() => {});
  return { child, finished };
}

/** The fault is with the files or the archive, and not with the connection. */
export class ArchiveError extends Error {}

interface Members {
  readonly root: string;
  /** Relative to `root`, as they are in the archive. */
  readonly paths: readonly string[];
}

/** Gives a tar archive, and then its checksum. */
export async function* pack(...members: readonly Members[]): AsyncGenerator<Buffer> {
  const names = members.flatMap(({ root, paths }) => ["-C", root, ...paths.map((path) => `./${path}`)]);
  const { child, finished } = runTar(["-c", "--format=posix", "--sparse", "--no-unquote", ...names]);
  const hash = createHash("sha256");
  try {
    for await (const chunk of child.stdout) {
      hash.update(chunk);
      yield chunk;
    }
    await finished;
    yield hash.digest();
  } finally {
    child.kill();
  }
}

async function* verified(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  let held: Buffer = Buffer.alloc(0);
  for await (const chunk of source) {
    const isLong = chunk.length >= CHECKSUM_BYTES;
    const rest = isLong ? chunk : Buffer.concat([held, chunk]);
    for (const piece of [...(isLong ? [held] : []), rest.subarray(0, -CHECKSUM_BYTES)]) {
      hash.update(piece);
      yield piece;
    }
    held = rest.subarray(-CHECKSUM_BYTES);
  }
  if (!hash.digest().equals(held)) throw new ArchiveError("the archive does not match its checksum");
}

/**
 * Unpacks what `pack` gave into an empty folder, which must be thrown away if this fails. Gives tar's warnings, such as
 * of an attribute that the file system does not take.
 */
export async function unpack(source: AsyncIterable<Buffer>, folder: string): Promise<string> {
  // With -i, tar reads to the very end, so the checksum is always reached.
  const { child, finished } = runTar(["-x", "-p", "-i", "--warning=no-timestamp", "-C", folder]);
  try {
    await pipeline(verified(source), child.stdin);
  } catch (error) {
    const tarGaveUp = ["EPIPE", "ERR_STREAM_PREMATURE_CLOSE"].includes((error as NodeJS.ErrnoException).code ?? "");
    if (!tarGaveUp) child.kill();
    await (tarGaveUp ? finished : finished.catch(() => {}));
    throw error;
  }
  return finished;
}
