import type { PollRequest } from "../../model/protocol/poll.ts";
import type { PollReply } from "../../model/replies/agent.ts";

/** Every node has one nearly all the time, so it is kept small: two arrays take a fraction of what an object would. */
export class ParkedPoll {
  /** Answers from the state as it is now, and gives that answer. */
  readonly release: () => PollReply | null;
  readonly #allocIds: readonly string[];
  readonly #revisions: readonly number[];
  readonly #nodeRevision: number;
  readonly #watches: PollRequest["watches"];
  readonly #usageEveryMs: number | undefined;

  constructor({ known, nodeRevision, watches, usageEveryMs }: PollRequest, release: ParkedPoll["release"]) {
    this.release = release;
    this.#allocIds = Object.keys(known);
    this.#revisions = Object.values(known);
    this.#nodeRevision = nodeRevision;
    this.#watches = watches;
    this.#usageEveryMs = usageEveryMs;
  }

  get request(): PollRequest {
    // Without a prototype it is a hash table from the start, and makes no hidden class for each id.
    const known: Record<string, number> = Object.create(null);
    this.#allocIds.forEach((id, position) => {
      known[id] = this.#revisions[position] ?? 0;
    });
    return { known, nodeRevision: this.#nodeRevision, watches: this.#watches, usageEveryMs: this.#usageEveryMs };
  }
}
