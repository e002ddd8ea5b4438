import { createHash } from "node:crypto";
import { checkDispatch, type DispatchContent } from "../../model/job/dispatch.ts";
import type { ParameterizedConfig } from "../../model/job/job.ts";
import { Refusal } from "../../model/refusal.ts";
import { Failure } from "../failure.ts";
import { counted } from "../terminal/wording.ts";
import { readCsv } from "./csv.ts";
import { readJsonLines } from "./json-lines.ts";
import type { Fault, Row, Rows } from "./row.ts";

const MAX_FAULTS_SHOWN = 20;
const PAYLOAD_COLUMN = "payload";
const PAYLOAD = Symbol("payload");

export interface RowDispatch extends DispatchContent {
  readonly line: number;
  readonly idempotencyToken: string;
}

export interface Terms {
  readonly config: ParameterizedConfig;
  /** For the rows that do not give their own. */
  readonly defaults: DispatchContent;
  readonly payloadColumn?: string;
  /** Equal rows are the same dispatch only within one run. */
  readonly runId: string;
}

type Target = string | typeof PAYLOAD;

/** Finds what a column gives: a key of the metadata, or the payload. Letter case counts only where it has to. */
function targetFinder({ config, payloadColumn }: Terms): (name: string) => Target | undefined {
  const keys = [...config.MetaRequired, ...config.MetaOptional];
  const targets = new Map<string, Target>([[PAYLOAD_COLUMN, PAYLOAD]]);
  if (payloadColumn !== undefined) targets.clear();
  for (const key of keys) targets.set(key.toLowerCase(), key);
  for (const key of keys) targets.set(key, key);
  if (payloadColumn !== undefined) targets.set(payloadColumn, PAYLOAD).set(payloadColumn.toLowerCase(), PAYLOAD);
  return (name) => targets.get(name) ?? targets.get(name.toLowerCase());
}

class RowReader {
  readonly #terms: Terms;
  readonly #targetOf: (name: string) => Target | undefined;

  constructor(terms: Terms) {
    this.#terms = terms;
    this.#targetOf = targetFinder(terms);
  }

  /** What is wrong with a header, or with a row's keys. */
  faultOfNames(names: Iterable<string>): string | undefined {
    const { config, defaults } = this.#terms;
    const given = new Set<Target>();
    for (const name of names) {
      const target = this.#targetOf(name);
      if (target === undefined) {
        const keys = [...config.MetaRequired, ...config.MetaOptional].join(", ") || "none";
        return `"${name}" is not a metadata key that the job permits (${keys})`;
      }
      if (given.has(target)) return `"${name}" is given twice`;
      given.add(target);
    }
    const missing = config.MetaRequired.filter((key) => !given.has(key) && !Object.hasOwn(defaults.meta, key));
    return missing.length > 0
      ? `it lacks ${missing.map((key) => `"${key}"`).join(", ")}, which the job requires`
      : undefined;
  }

  contentOf({ line, values }: Row): DispatchContent | Fault {
    const message = this.faultOfNames(values.keys());
    if (message) return { line, message };

    const meta = new Map(Object.entries(this.#terms.defaults.meta));
    let { payload } = this.#terms.defaults;
    for (const [name, value] of values) {
      const target = this.#targetOf(name);
      if (typeof target !== "string") payload = Buffer.from(value).toString("base64") || null;
      else if (value.includes("\0")) return { line, message: `"${name}" holds a NUL, which no task can be given` };
      else meta.set(target, value);
    }
    const content = { meta: Object.fromEntries(meta), payload };
    try {
      checkDispatch(this.#terms.config, content);
    } catch (error) {
      if (error instanceof Refusal) return { line, message: error.message };
      throw error;
    }
    return content;
  }
}

/** It depends on what the child gets, and not on how the file is saved or where the row is in it. */
function digestOf({ meta, payload }: DispatchContent, runId: string): string {
  const entries = Object.entries(meta).sort(([a], [b]) => (a < b ? -1 : 1));
  const hash = createHash("sha256").update(JSON.stringify([runId, entries, payload]));
  return hash.digest().toString("base64url", 0, 15);
}

function readRows(name: string, text: string): Rows {
  const isJson = /\.(jsonl?|ndjson)$/i.test(name) || /^\s*[{[]/.test(text);
  const lines = text.replace(/\r\n?/g, "\n");
  return isJson ? readJsonLines(lines) : readCsv(lines);
}

function refusalOf(name: string, faults: readonly Fault[]): Failure {
  const shown = faults.toSorted((a, b) => a.line - b.line).slice(0, MAX_FAULTS_SHOWN);
  const lines = shown.map(({ line, message }) => `  line ${line}: ${message.slice(0, 500)}`);
  if (faults.length > shown.length) lines.push(`  and ${faults.length - shown.length} more`);
  return new Failure(
    [`Nothing is dispatched, as ${name} has ${counted(faults.length, "bad line")}:`, ...lines].join("\n"),
  );
}

/** One dispatch for each row of a CSV or JSON Lines file. Throws if any row is bad. */
export function dispatchesOf(name: string, text: string, terms: Terms): RowDispatch[] {
  const { header, rows, faults: unreadable } = readRows(name, text);
  const reader = new RowReader(terms);
  const message = header && reader.faultOfNames(header.names);
  if (header && message) throw refusalOf(name, [{ line: header.line, message: `in the header, ${message}` }]);

  const faults = [...unreadable];
  const dispatches: RowDispatch[] = [];
  const occurrences = new Map<string, number>();
  for (const row of rows) {
    const content = reader.contentOf(row);
    if ("message" in content) {
      faults.push(content);
      continue;
    }
    const digest = digestOf(content, terms.runId);
    const occurrence = (occurrences.get(digest) ?? 0) + 1;
    occurrences.set(digest, occurrence);
    dispatches.push({ ...content, line: row.line, idempotencyToken: `${digest}.${occurrence}` });
  }
  if (faults.length > 0) throw refusalOf(name, faults);
  if (dispatches.length === 0) throw new Failure(`Nothing is dispatched, as ${name} has no rows.`);
  return dispatches;
}
