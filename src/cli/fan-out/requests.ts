import { createHash } from "node:crypto";
import { MAX_DISPATCH_BODY_BYTES } from "../../model/job/limits.ts";
import type { FanOutReply } from "../../model/replies/job.ts";
import type { RowDispatch } from "./dispatches.ts";

/** The region serves nobody else while it takes in a request. */
const ROWS_PER_REQUEST = 500;
const BYTES_PER_REQUEST = MAX_DISPATCH_BODY_BYTES / 2;

interface RequestRow {
  readonly Meta: RowDispatch["meta"];
  readonly Payload: string | null;
  readonly IdempotencyToken: string;
  readonly OnlyFind?: true;
}

export interface DispatchRequest {
  readonly Rows: readonly RequestRow[];
  readonly FanOut?: FanOutReply;
}

/** Gives the digest of the first so many rows, for counts that never fall. */
function digester(dispatches: readonly RowDispatch[]): (rows: number) => string {
  const hash = createHash("sha256");
  let hashed = 0;
  return (rows) => {
    for (; hashed < rows; hashed++) hash.update(`${dispatches[hashed]?.idempotencyToken}\n`);
    return hash.copy().digest().toString("base64url", 0, 15);
  };
}

/**
 * The id of this fan-out, and how many of its rows an earlier one got through. It takes the place of an interrupted one
 * with the same first row, which would otherwise keep the parent from ending.
 */
function placeAmong(earlier: readonly FanOutReply[], dispatches: readonly RowDispatch[]): { ID: string; done: number } {
  const family = `${dispatches[0]?.idempotencyToken}/`;
  const related = earlier.filter(({ ID }) => ID.startsWith(family)).sort((a, b) => a.Rows - b.Rows);
  const digestOf = digester(dispatches);
  const matching = related.filter(({ Rows, Digest }) => Rows <= dispatches.length && digestOf(Rows) === Digest);
  const interrupted = related.find(({ Rows, Total }) => Rows < Total);
  return { ID: interrupted?.ID ?? family + digestOf(dispatches.length), done: matching.at(-1)?.Rows ?? 0 };
}

/**
 * The requests to send, in order. The rows that an `earlier` fan-out got through are only looked up, since their
 * children may have been collected, and their tokens with them.
 */
export function* requestsFor(
  dispatches: readonly RowDispatch[],
  earlier: readonly FanOutReply[],
): Generator<DispatchRequest> {
  const Total = dispatches.length;
  const { ID, done } = placeAmong(earlier, dispatches);
  const digestOf = digester(dispatches);

  let [Rows, bytes] = [[] as RequestRow[], 0];
  for (const [position, { meta, payload, idempotencyToken }] of dispatches.entries()) {
    const row = { Meta: meta, Payload: payload, IdempotencyToken: idempotencyToken };
    Rows.push(position < done ? { ...row, OnlyFind: true } : row);
    bytes += Buffer.byteLength(JSON.stringify(row));
    const sent = position + 1;
    if (sent < Total && Rows.length < ROWS_PER_REQUEST && bytes < BYTES_PER_REQUEST) continue;
    yield { Rows, FanOut: sent < done ? undefined : { ID, Rows: sent, Digest: digestOf(sent), Total } };
    [Rows, bytes] = [[], 0];
  }
}
