import { EventEmitter, once } from "node:events";
import { readdirSync, statfsSync, statSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import { NO_ROOM_STATUS } from "../../model/protocol/disks.ts";

const MB = 1024 * 1024;
/** What the databases may grow by while disks take all the rest: this share of the file system, within these bounds. */
const GROWTH_SHARE = 0.1;
const MIN_GROWTH_BYTES = 24 * MB;
const MAX_GROWTH_BYTES = 512 * MB;
/** A snapshot or a restore copies a database within itself, by way of its write-ahead log. */
const DATABASE_COPIES = 2;
/** Well within the time that an agent waits for a reply. */
const LONGEST_WAIT_MS = 10_000;

/**
 * Locally R2 and D1 share a file system, and a database that cannot write stops its region. So the Worker claims room
 * here for each part of a disk, and keeps the reply open until it has stored the part or dropped the upload.
 */
export class DiskRoom {
  readonly #persistRoot: string;
  readonly #claims = new Map<ServerResponse, number>();
  readonly #events = new EventEmitter().setMaxListeners(0);

  constructor(persistRoot: string) {
    this.#persistRoot = persistRoot;
  }

  async claim(request: IncomingMessage, reply: ServerResponse): Promise<void> {
    const bytes = Number(new URL(request.url ?? "", "http://disk-room").searchParams.get("bytes"));
    reply.once("close", () => {
      if (this.#claims.delete(reply)) this.#events.emit("released");
    });
    try {
      // What others have claimed may be written already, and so count twice, or be about to be dropped.
      const signal = AbortSignal.timeout(LONGEST_WAIT_MS);
      let shortage = this.#shortage(bytes);
      while (shortage !== null && this.#claims.size > 0 && !signal.aborted) {
        await once(this.#events, "released", { signal }).catch(() => {});
        shortage = this.#shortage(bytes);
      }
      if (reply.closed) return;
      this.#claims.set(reply, shortage === null ? bytes : 0);
      reply.writeHead(shortage === null ? 200 : NO_ROOM_STATUS, shortage ?? "OK").flushHeaders();
    } catch (error) {
      reply.writeHead(500, (error as NodeJS.ErrnoException).code).end();
    }
  }

  /** Null if there is room. */
  #shortage(bytes: number): string | null {
    const { bavail, blocks, bsize } = statfsSync(join(this.#persistRoot, "r2"));
    const growthBytes = Math.min(Math.max(blocks * bsize * GROWTH_SHARE, MIN_GROWTH_BYTES), MAX_GROWTH_BYTES);
    const reserveBytes = growthBytes + DATABASE_COPIES * this.#databaseBytes();
    const claimedBytes = [...this.#claims.values()].reduce((sum, each) => sum + each, 0);
    if (claimedBytes + bytes + reserveBytes <= bavail * bsize) return null;
    const free = `${Math.floor((bavail * bsize) / MB)} MB are free`;
    return `${free} in its data directory, of which it keeps ${Math.ceil(reserveBytes / MB)} MB for its database`;
  }

  #databaseBytes(): number {
    const folder = join(this.#persistRoot, "d1");
    return readdirSync(folder, { recursive: true, encoding: "utf8" })
      .filter((name) => name.endsWith(".sqlite"))
      .reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
  }
}
