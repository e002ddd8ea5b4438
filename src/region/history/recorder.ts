import {
  type Author,
  DROVER,
  type HistoryEntry,
  type HistoryPage,
  type Note,
  PAGE_SPAN_MS,
  pageId,
  termsOf,
} from "../../model/history.ts";
import { clipped } from "../../model/record-bytes.ts";
import type { ChangeOf } from "../../model/records.ts";
import type { Context } from "../core/context.ts";
import { Allowance } from "./allowance.ts";
import { type NoteTaker, noteEffects } from "./effects.ts";

/** Each commit that adds to a page has D1 write all of it again. */
const PAGE_LENGTH = 32_000;
/** Of a message or a reason, which may quote a user. */
const MAX_WORDS_BYTES = 2000;

interface Page {
  readonly id: string;
  readonly begunAtMs: number;
  readonly createIndex: number;
  readonly terms: Set<string>;
  length: number;
  /** The entries that no commit has carried yet, as JSON. */
  unsent: string[];
}

function cut(words: string): string {
  return words.length > MAX_WORDS_BYTES ? clipped(words.slice(0, MAX_WORDS_BYTES + 1), MAX_WORDS_BYTES) : words;
}

/** Turns each step of the region into entries, and those into writes for the commit that carries the step. */
export class Recorder {
  readonly #allowance = new Allowance();
  /** Those with unsent entries. */
  readonly #written = new Set<Page>();
  #open: Page | undefined;
  /** Never goes back, so that pages stay in order. */
  #nowMs = 0;

  /** Call once the step can no longer fail, and before it is accepted. Gives the length of its entries. */
  record({ state, notes, author, nowMs }: Context): number {
    if (notes.length === 0 && state.journal.length === 0) return 0;
    this.#nowMs = Math.max(this.#nowMs, nowMs);
    // All are made before any is kept, so that a fault here leaves no entry of a step that it undoes.
    const made: Note[] = [];
    const admits: NoteTaker["admits"] = (job, tally) => this.#allowance.admits(job, tally, nowMs);
    for (const note of notes) {
      if (!("tally" in note)) made.push(note);
      else if (admits(note, note.tally)) made.push({ ...note, tally: undefined } as Note);
    }
    noteEffects(state.journal, { author, admits, add: (note) => void made.push(note) });
    return made.reduce((length, note) => length + this.#add(note, author, state.nextIndex), 0);
  }

  /** One change for each page that has grown. Its details are only the new entries. */
  takeChanges(index: number): ChangeOf<"historyPage">[] {
    for (const note of this.#allowance.takeCounts(this.#nowMs)) this.#add(note, DROVER, index);
    const changes = Array.from(this.#written, (page): ChangeOf<"historyPage"> => {
      const { id, createIndex, terms, unsent } = page;
      const record: HistoryPage = { id, terms: [...terms], createIndex, modifyIndex: index };
      page.unsent = [];
      return { kind: "historyPage", key: id, record, previous: undefined, deleted: false, details: `[${unsent}]` };
    });
    this.#written.clear();
    return changes;
  }

  #add(note: Note, author: Author, index: number): number {
    const words = { message: cut(note.message), reason: note.reason ? cut(note.reason) : undefined };
    const entry: HistoryEntry = { atMs: this.#nowMs, index, ...note, ...words, author: note.author ?? author };
    const text = JSON.stringify(entry);
    const page = this.#pageWithRoom(index);
    page.unsent.push(text);
    page.length += text.length;
    for (const term of termsOf(entry)) page.terms.add(term);
    this.#written.add(page);
    return text.length;
  }

  #pageWithRoom(index: number): Page {
    const [open, begunAtMs] = [this.#open, this.#nowMs];
    if (open && open.length < PAGE_LENGTH && begunAtMs - open.begunAtMs < PAGE_SPAN_MS) return open;
    const id = pageId(begunAtMs, index, this.#written.size);
    this.#open = { id, begunAtMs, createIndex: index, terms: new Set(), length: 0, unsent: [] };
    return this.#open;
  }
}
