import type { TaskDir } from "../files/alloc-dir.ts";
import { log } from "../log.ts";
import { loadSealed, saveSealed } from "./saved-values.ts";
import { withoutSecrets } from "./values.ts";
import { secretsInText, urlPasswordsIn } from "./written-secrets.ts";

const MAX_VALUES = 2000;
/** The copy takes room in the task's `secrets`. */
const MAX_SAVED_LENGTH = 200_000;
/** A long value is looked for piece by piece, so that it is found even where its start has been cut off. */
const PIECE_LENGTH = 512;
/** A task may print only this much of a value: a line, or a string in JSON. */
const PARTS = [/^[ \t]*(\S.{6,}\S)/gm, /[:,[]\s*"((?:[^"\\]|\\.){8,})"(?!\s*:)/g];
const SIGNED_TOKEN = /eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/g;
/** The base64 of a shorter value would match by chance. */
const SHORTEST_ENCODED = 6;

export interface VariablesProgress {
  /** How many values of variables the task's templates have read. Version 0.1.0 did not count. */
  variablesSeen?: number;
}

interface Saved {
  readonly variablesSeen: number;
  readonly values: readonly string[];
}

/** They overlap, so that none is short enough to match by chance. */
function piecesOf(text: string): string[] {
  const length = Math.max(1, Math.floor(text.length / PIECE_LENGTH));
  return Array.from({ length }, (_, number) => text.slice(number * PIECE_LENGTH, (number + 2) * PIECE_LENGTH));
}

function partsOf(value: string): string[] {
  const parts = PARTS.flatMap((pattern) => Array.from(value.matchAll(pattern), ([, part = ""]) => part));
  return [value, ...parts, ...secretsInText(value)];
}

/** A key is often stored in base64, for a template to decode. Nothing, unless that gives text. */
function decoded(value: string): string[] {
  const text = /^[\w+/\s-]{8,}=*$/.test(value.trimEnd()) ? Buffer.from(value, "base64").toString() : "";
  return /^[ -~\s]+$/.test(text) ? [text] : [];
}

/** Its base64 depends on how many bytes come before it, as the user's name does in basic authentication. */
function encoded(value: string): string[] {
  if (value.length < SHORTEST_ENCODED) return [];
  return [0, 1, 2].map((before) => {
    const bytes = Buffer.from(" ".repeat(before) + value);
    return bytes.toString("base64").slice(Math.ceil((before * 4) / 3), Math.floor((bytes.length * 4) / 3));
  });
}

/** The text from `start` on, without these values, their parts or their base64, and any signed token or URL's password. */
export function concealedIn(text: string, values: readonly string[], start = 0): string {
  const parts = [...values, ...values.flatMap(decoded)].flatMap(partsOf);
  const evident = [...(text.match(SIGNED_TOKEN) ?? []), ...urlPasswordsIn(text)];
  const pieces = [...parts, ...values.flatMap(encoded), ...evident].flatMap(piecesOf);
  return withoutSecrets(text, new Map(pieces.map((piece) => [piece, piece])), start);
}

/** The variables' values that a task's templates have read. Old ones stay, as a run or its log may outlast a change. */
export class ConcealedValues {
  readonly #dir: TaskDir;
  readonly #progress: VariablesProgress;
  readonly #values = new Set<string>();
  #isWhole: boolean;
  #savedCount = 0;

  constructor(dir: TaskDir, progress: VariablesProgress) {
    this.#dir = dir;
    this.#progress = progress;
    this.#isWhole = progress.variablesSeen === 0;
  }

  get values(): string[] {
    return [...this.#values];
  }

  /** False while the task may hold a value that only an earlier agent knew. */
  get isWhole(): boolean {
    return this.#isWhole;
  }

  add(values: Iterable<string>): void {
    for (const value of values) {
      if (!this.#values.delete(value)) this.#progress.variablesSeen = (this.#progress.variablesSeen ?? 0) + 1;
      this.#values.add(value);
    }
    for (const oldest of this.#values) if (this.#values.size > MAX_VALUES) this.#values.delete(oldest);
  }

  /** Keeps them for the next agent. `hasReadAll` says that every template has just been rendered by this one. */
  async save(hasReadAll: boolean): Promise<void> {
    this.#isWhole ||= hasReadAll;
    if (!this.#isWhole) return;
    this.#progress.variablesSeen ??= 0;
    const saved: Saved = { variablesSeen: this.#progress.variablesSeen, values: this.values };
    if (saved.variablesSeen === this.#savedCount) return;
    this.#savedCount = saved.variablesSeen;
    if (JSON.stringify(saved).length > MAX_SAVED_LENGTH) return;
    await saveSealed(this.#dir, "variables", saved).catch((error) => log("cannot keep a task's variables", error));
  }

  async restore(): Promise<void> {
    const saved = this.#isWhole ? null : await loadSealed<Saved>(this.#dir, "variables");
    if (saved === null) return;
    for (const value of saved.values) this.#values.add(value);
    this.#savedCount = saved.variablesSeen;
    this.#isWhole = saved.variablesSeen >= (this.#progress.variablesSeen ?? 0);
    this.#progress.variablesSeen = Math.max(saved.variablesSeen, this.#progress.variablesSeen ?? 0);
  }
}
