import type * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { MAX_REPORTED_ERRORS } from "../limits.ts";

/** Collects faults and warnings, each under the path of its field. */
export class Report {
  readonly errors: string[];
  readonly warnings: string[];
  readonly #path: string;

  constructor(path = "", errors: string[] = [], warnings: string[] = []) {
    this.#path = path;
    this.errors = errors;
    this.warnings = warnings;
  }

  error(field: string, message: string): void {
    this.errors.push(`${this.#path}${field}: ${message}`);
  }

  warn(field: string, message: string): void {
    this.warnings.push(`${this.#path}${field}: ${message}`);
  }

  /** Takes a schema's issues as errors: one more than are ever shown, so that it is known that some were left out. */
  issues(prefix: string[], issues: z.core.$ZodIssue[]): void {
    for (const { path, message } of issues.slice(0, MAX_REPORTED_ERRORS + 1)) {
      this.error(toDotPath([...prefix, ...path]), message);
    }
  }

  /** A view of this report for the block at `field`. */
  in(field: string): Report {
    return new Report(`${this.#path}${field}.`, this.errors, this.warnings);
  }

  /** A view that takes errors as warnings. */
  lenient(): Report {
    return new Report(this.#path, this.warnings, this.warnings);
  }

  each<Item>(field: string, items: readonly Item[], check: (item: Item, report: Report) => void): void {
    for (const [index, item] of items.entries()) check(item, this.in(`${field}[${index}]`));
  }

  /** Reports each name that `names` holds more than once. */
  unique(field: string, noun: string, names: readonly string[]): void {
    if (names.length < 2) return;
    const seen = new Set<string>();
    const repeated = new Set<string>();
    for (const name of names) (seen.has(name) ? repeated : seen).add(name);
    for (const name of repeated) this.error(field, `${noun} ${quote(name)} appears more than once`);
  }
}

const MAX_QUOTED_LENGTH = 120;

/** A user's text, made safe and short enough for a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}…` : text);
}

/** Whether a value has `${...}` references, so that only the node can tell what it will be. */
export function isInterpolated(text: string): boolean {
  return text.includes("${");
}
