import { Transform } from "node:stream";
import type { Getter } from "../../model/job/getters.ts";

export interface ArtifactLimits {
  readonly maxDownloadBytes: number;
  /** Of all that a download unpacks to. */
  readonly maxBytes: number;
  readonly maxEntries: number;
  /** How long a server may send nothing. */
  readonly silenceMs: number;
  /** How long one artifact may take in all. */
  readonly timeoutMs: Readonly<Partial<Record<Getter, number>>>;
}

export const ARTIFACT_LIMITS: ArtifactLimits = {
  maxDownloadBytes: 20 * 2 ** 30,
  maxBytes: 20 * 2 ** 30,
  maxEntries: 200_000,
  silenceMs: 60_000,
  timeoutMs: { git: 30 * 60_000 },
};

/** Of one extended header in a tar archive, which is held in memory. */
export const MAX_TAR_HEADER_BYTES = 8 * 2 ** 20;
/** How many stretches of data one sparse file may have. */
export const MAX_SPARSE_EXTENTS = 500_000;

/** A number of bytes that several streams may use up between them. */
export class ByteLimit {
  readonly #what: string;
  readonly #maxBytes: number;
  #usedBytes = 0;

  constructor(what: string, maxBytes: number) {
    this.#what = what;
    this.#maxBytes = maxBytes;
  }

  spend(bytes: number): void {
    this.#usedBytes += bytes;
    if (this.#usedBytes <= this.#maxBytes) return;
    throw new Error(`${this.#what} is larger than the limit of ${this.#maxBytes} bytes`);
  }

  /** Passes bytes through, and fails once the limit is passed. */
  meter(): Transform {
    return new Transform({
      transform: (chunk: Buffer, _encoding, done) => {
        try {
          this.spend(chunk.length);
        } catch (error) {
          return done(error as Error);
        }
        done(null, chunk);
      },
    });
  }
}
