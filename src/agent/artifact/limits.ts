import { Transform } from "node:stream";

export interface ArtifactLimits {
  /** Holds for the download, and again for all that it unpacks to. */
  readonly maxBytes: number;
  readonly maxEntries: number;
  /** How long a server may send nothing. */
  readonly silenceMs: number;
}

export const ARTIFACT_LIMITS: ArtifactLimits = { maxBytes: 20 * 2 ** 30, maxEntries: 200_000, silenceMs: 60_000 };

/** A number of bytes that several streams may use up between them. */
export class ByteBudget {
  readonly #what: string;
  readonly #maxBytes: number;
  #usedBytes = 0;

  constructor(what: string, maxBytes: number) {
    this.#what = what;
    this.#maxBytes = maxBytes;
  }

  /** Passes bytes through, and fails once the budget is spent. */
  meter(): Transform {
    return new Transform({
      transform: (chunk: Buffer, _encoding, done) => {
        this.#usedBytes += chunk.length;
        if (this.#usedBytes <= this.#maxBytes) done(null, chunk);
        else done(new Error(`${this.#what} is larger than the limit of ${this.#maxBytes} bytes`));
      },
    });
  }
}
