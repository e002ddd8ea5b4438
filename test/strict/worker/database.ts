import { D1_ERRORS, MAX_RESULT_BYTES, MAX_ROW_BYTES } from "../cloudflare.ts";
import { noteIo, realNow, realWait } from "./clock.ts";
import { type Invocation, platform, strike } from "./platform.ts";

const MOST_BYTES_PER_CHARACTER = 3;
const NUMBER_BYTES = 8;

/** By binding: when the database will have served all the queries that it has been sent. */
const freeAtMs = new Map<string, number>();

function d1Error(name: keyof typeof D1_ERRORS) {
  return new Error(`D1_ERROR: ${D1_ERRORS[name]}`);
}

/** Exact only where it might pass a row's limit, as encoding everything would slow a benchmark. */
function bytesOf(value: unknown) {
  if (typeof value !== "string") return value?.byteLength ?? NUMBER_BYTES;
  return value.length * MOST_BYTES_PER_CHARACTER > MAX_ROW_BYTES
    ? new TextEncoder().encode(value).length
    : value.length;
}

function checkResult(rows: object[]) {
  let resultBytes = 0;
  for (const row of rows) {
    const rowBytes = Object.values(row).reduce((sum, value) => sum + bytesOf(value), 0);
    if (rowBytes > MAX_ROW_BYTES) throw d1Error("rowTooLarge");
    resultBytes += rowBytes;
  }
  platform.counts.largestResultBytes = Math.max(platform.counts.largestResultBytes, resultBytes);
  if (resultBytes > MAX_RESULT_BYTES) throw d1Error("resultTooLarge");
}

async function waitUntil(atMs: number) {
  const delayMs = Math.round(atMs - realNow());
  if (delayMs > 0) await realWait(delayMs);
}

class StrictStatement {
  constructor(
    readonly database: StrictDatabase,
    readonly real: D1PreparedStatement,
    readonly sql: string,
    readonly values: unknown[] = [],
  ) {}

  bind(...values: unknown[]) {
    return new StrictStatement(this.database, this.real.bind(...values), this.sql, values);
  }

  all() {
    return this.database.send(
      [this],
      () => this.real.all(),
      ({ results }) => results,
    );
  }

  run() {
    return this.all();
  }

  raw(options) {
    return this.database.send(
      [this],
      () => this.real.raw(options),
      (rows) => rows,
    );
  }

  async first(column?: string) {
    const [row] = (await this.all()).results;
    return (column === undefined ? row : row?.[column]) ?? null;
  }
}

/** A D1 binding as one invocation has it. */
export class StrictDatabase {
  constructor(
    readonly real: D1Database,
    readonly binding: string,
    readonly invocation: Invocation,
  ) {}

  prepare(sql: string) {
    return new StrictStatement(this, this.real.prepare(sql), sql);
  }

  batch(statements: StrictStatement[]) {
    const run = () => this.real.batch(statements.map(({ real }) => real));
    return this.send(statements, run, (replies) => replies.flatMap(({ results }) => results));
  }

  async send<T>(statements: StrictStatement[], run: () => Promise<T>, rowsOf: (reply: T) => object[]) {
    this.invocation.countQuery();
    const { latencyMs } = platform.settings;
    // Whole milliseconds, as timers have no finer ones.
    const outwardMs = Math.ceil(latencyMs / 2);
    try {
      await this.#takeTurn(realNow() + outwardMs);
      if (statements.some(({ values }) => values.some((value) => bytesOf(value) > MAX_ROW_BYTES))) {
        throw d1Error("rowTooLarge");
      }
      const fault = strike(
        "d1",
        statements.map(({ sql }) => sql),
      );
      if (fault?.lands) await run();
      if (fault) throw d1Error(fault.d1);
      const reply = await run();
      checkResult(rowsOf(reply));
      return reply;
    } finally {
      await waitUntil(realNow() + latencyMs - outwardMs);
      noteIo();
    }
  }

  /** The queue is a timetable, as one request may not wait for a promise that another settles. */
  async #takeTurn(arrivalMs: number) {
    const { queryMs, longestQueueMs } = platform.settings;
    const turnMs = Math.max(arrivalMs, freeAtMs.get(this.binding) ?? 0);
    if (turnMs - arrivalMs > longestQueueMs) {
      await waitUntil(arrivalMs);
      throw d1Error("queuedTooLong");
    }
    if (queryMs > 0) freeAtMs.set(this.binding, turnMs + queryMs);
    await waitUntil(turnMs + queryMs);
  }
}
