// The history: what has happened in a region, and who did it. Entries are stored many to a page, and a page is a row.
import type { Token } from "./acl/credentials.ts";
import type { Stamped } from "./stamped.ts";
import { DAY_MS } from "./units.ts";

export const AUTHOR_KINDS = ["token", "login", "task", "node", "root", "anonymous", "drover"] as const;

export interface Author {
  readonly kind: (typeof AUTHOR_KINDS)[number];
  readonly name: string;
  /** A token's accessor, a task's allocation or a node's id. */
  readonly id?: string;
}

/** The author of what nobody asked for just then: the scheduler's decisions, and deadlines. */
export const DROVER: Author = { kind: "drover", name: "Drover" };

export function tokenAuthor({ accessorId: id, name, login }: Token): Author {
  return login ? { kind: "login", name: login.subject || name, id } : { kind: "token", name, id };
}

export function nodeAuthor(id: string, name = id): Author {
  return { kind: "node", name, id };
}

/** An entry's type also decides who may read it. */
export const ENTRY_TYPES = [
  "job",
  "deployment",
  "scaling",
  "allocation",
  "restart",
  "failure",
  "exec",
  "service",
  "variable",
  "volume",
  "node",
  "drain",
  "hold",
  "namespace",
  "pool",
  "quota",
  "access",
  "cluster",
] as const;

export type EntryType = (typeof ENTRY_TYPES)[number];

/** What happened. No part of it may be a secret. */
export interface Note {
  readonly type: EntryType;
  readonly message: string;
  readonly reason?: string;
  readonly namespace?: string;
  readonly jobId?: string;
  readonly version?: number;
  readonly allocId?: string;
  readonly task?: string;
  readonly nodeId?: string;
  readonly nodeName?: string;
  /** Of the variable, namespace, pool or other record that it is about. */
  readonly name?: string;
  readonly exitCode?: number;
  readonly stderr?: string;
  /** When it happened, by the clock of the node that reported it. */
  readonly nodeTimeMs?: number;
  /** It stands for this many like events. */
  readonly count?: number;
  /** If that is not whoever gave the command. */
  readonly author?: Author;
}

export interface HistoryEntry extends Note {
  readonly atMs: number;
  readonly index: number;
  readonly author: Author;
}

/** Its entries are its details: a JSON array, to which each write adds. It is stored, and not held. */
export interface HistoryPage extends Stamped {
  /** Pages sort by it, oldest first. */
  readonly id: string;
  /** What its entries can be found by, so that a search reads no other pages. */
  readonly terms: readonly string[];
}

/** A page takes no entry once it is this old. */
export const PAGE_SPAN_MS = 3_600_000;

export interface HistorySettings {
  readonly retentionMs: number;
  readonly maxSizeMb: number;
}

export const DEFAULT_HISTORY_SETTINGS: HistorySettings = { retentionMs: 30 * DAY_MS, maxSizeMb: 250 };

/** The ids of the pages that were begun at this time sort after it, and those of earlier ones before. */
export function pageIdFloor(atMs: number): string {
  return Math.max(0, atMs).toString(36).padStart(9, "0");
}

/** `number` tells apart the pages that one commit begins. */
export function pageId(atMs: number, index: number, number: number): string {
  return [pageIdFloor(atMs), index.toString(36).padStart(10, "0"), number.toString(36).padStart(3, "0")].join("-");
}

export function pageBegunAtMs(id: string): number {
  return Number.parseInt(id, 36);
}

/** The job that a dispatched or periodic job descends from, or else the job itself. */
export function familyOf(jobId: string): string {
  const end = jobId.search(/\/(dispatch|periodic)-/);
  return end < 0 ? jobId : jobId.slice(0, end);
}

/** A term has only this much of an id. */
export const SHORT_ID_LENGTH = 8;

export const term = {
  type: (type: EntryType): string => `type:${type}`,
  job: (jobId: string): string => `job:${familyOf(jobId)}`,
  allocation: (id: string): string => `alloc:${id.slice(0, SHORT_ID_LENGTH)}`,
  node: (nameOrShortId: string): string => `node:${nameOrShortId}`,
  author: (nameOrShortId: string): string => `by:${nameOrShortId.toLowerCase()}`,
};

export function termsOf({ type, jobId, allocId, nodeId, nodeName, author }: HistoryEntry): string[] {
  const terms = [term.type(type), term.author(author.name)];
  if (author.id) terms.push(term.author(author.id.slice(0, SHORT_ID_LENGTH)));
  if (jobId) terms.push(term.job(jobId));
  if (allocId) terms.push(term.allocation(allocId));
  if (nodeId) terms.push(term.node(nodeId.slice(0, SHORT_ID_LENGTH)));
  if (nodeName) terms.push(term.node(nodeName));
  return terms;
}
