import type { Rights } from "../../model/acl/rights.ts";
import {
  type EntryType,
  familyOf,
  type HistoryEntry,
  PAGE_SPAN_MS,
  pageIdFloor,
  SHORT_ID_LENGTH,
  term,
} from "../../model/history.ts";
import type { HistoryEntryReply, HistoryReply } from "../../model/replies/history.ts";
import type { RecordReader } from "../../store/reader.ts";
import { demand } from "../auth/access.ts";
import { historyEntryToWire } from "../wire/history.ts";

/** One request ends, with a token for the rest, after this many queries or this much text. */
const MAX_STRETCHES = 20;
const MAX_READ_LENGTH = 4_000_000;
/** Sorts after every page's id. */
const END_OF_TIME = "~";

/** The id of an entry to begin with, or that of a page to begin below. */
export const HISTORY_TOKEN = /^([0-9a-z-]{1,40})(?:\.(\d{1,6}))?$/;

export interface HistoryFilter {
  /** Null for all. Entries of no namespace come with those of any. */
  readonly namespace: string | null;
  readonly job?: string;
  readonly alloc?: string;
  readonly node?: string;
  readonly author?: string;
  readonly types?: readonly EntryType[];
  readonly sinceMs: number;
  readonly untilMs?: number;
}

type Subject = Pick<HistoryEntry, "type" | "namespace" | "name">;
type Rule = (rights: Rights, entry: Subject) => boolean;

const readsJobs: Rule = (rights, { namespace }) => namespace !== undefined && rights.inNamespace(namespace, "read-job");
const readsNodes: Rule = (rights) => rights.inArea("node", "read");

const READS: Record<EntryType, Rule> = {
  job: readsJobs,
  deployment: readsJobs,
  scaling: readsJobs,
  allocation: readsJobs,
  restart: readsJobs,
  failure: readsJobs,
  exec: readsJobs,
  service: readsJobs,
  variable: (rights, { namespace = "", name = "" }) => rights.onVariable({ namespace, path: name }, "list"),
  volume: (rights, { namespace = "" }) => rights.inNamespace(namespace, "host-volume-read"),
  node: readsNodes,
  drain: readsNodes,
  hold: readsNodes,
  namespace: (rights, { name = "" }) => rights.knowsNamespace(name),
  pool: (rights, { name = "" }) => rights.onPool(name, "read"),
  quota: (rights) => rights.inArea("quota", "read"),
  access: () => false,
  cluster: (rights) => rights.inArea("operator", "read"),
};

/** The types of which a token reads all entries or none. */
const NEEDS: Partial<Record<EntryType, string>> = {
  node: "node: read",
  drain: "node: read",
  hold: "node: read",
  quota: "quota: read",
  access: "a management token",
  cluster: "operator: read",
};

function maySee(rights: Rights, entry: Subject): boolean {
  return rights.isManagement || (Object.hasOwn(READS, entry.type) && READS[entry.type](rights, entry));
}

/** An empty list would say that no such thing has happened. */
export function demandTypes(rights: Rights, types: readonly EntryType[] = []): void {
  for (const type of types) {
    demand(NEEDS[type] === undefined || maySee(rights, { type }), `the type ${type} needs ${NEEDS[type]}`);
  }
}

function startsId(wanted: string, id: string | undefined): boolean {
  return wanted.length >= SHORT_ID_LENGTH && id?.startsWith(wanted) === true;
}

function isJobOrChild(wanted: string, jobId: string | undefined): boolean {
  if (jobId === undefined || !jobId.startsWith(wanted)) return false;
  return familyOf(jobId.slice(wanted.length)) === "";
}

function matches(filter: HistoryFilter, entry: HistoryEntry): boolean {
  const { namespace, job, alloc, node, author, types, sinceMs, untilMs = Infinity } = filter;
  const { name, id } = entry.author;
  return (
    entry.atMs >= sinceMs &&
    entry.atMs <= untilMs &&
    (namespace === null || (entry.namespace ?? namespace) === namespace) &&
    (!types || types.includes(entry.type)) &&
    (!job || isJobOrChild(job, entry.jobId)) &&
    (!alloc || entry.allocId?.startsWith(alloc) === true) &&
    (!node || entry.nodeName === node || startsId(node, entry.nodeId)) &&
    (!author || name.toLowerCase() === author.toLowerCase() || startsId(author, id))
  );
}

/** A page that has none of one list's terms has no entry that matches. */
function termsFor({ job, node, author, types }: HistoryFilter): string[][] {
  const nameOrId = (wanted: string): string[] =>
    /^[0-9a-f]{8}/.test(wanted) ? [wanted, wanted.slice(0, SHORT_ID_LENGTH)] : [wanted];
  return [
    job ? [term.job(job)] : [],
    node ? nameOrId(node).map(term.node) : [],
    author ? nameOrId(author).map(term.author) : [],
    [...new Set(types)].map(term.type),
  ].filter((some) => some.length > 0);
}

/** Up to `most` of the entries that the token may see, newest first. */
export async function readHistory(
  store: RecordReader,
  rights: Rights,
  filter: HistoryFilter,
  { most, token = "" }: { readonly most: number; readonly token?: string },
): Promise<HistoryReply> {
  const [, firstId, firstPosition] = HISTORY_TOKEN.exec(token) ?? [];
  const [from, terms] = [pageIdFloor(filter.sinceMs - PAGE_SPAN_MS), termsFor(filter)];
  const termStart = filter.alloc && term.allocation(filter.alloc);
  let below = filter.untilMs === undefined ? END_OF_TIME : pageIdFloor(filter.untilMs + 1);
  if (firstId !== undefined) below = firstPosition === undefined ? firstId : `${firstId}${END_OF_TIME}`;

  const Entries: HistoryEntryReply[] = [];
  for (let stretches = 0, length = 0; stretches < MAX_STRETCHES && length < MAX_READ_LENGTH; stretches++) {
    const { pages, endId } = await store.historyStretch({ from, below, terms, termStart });
    for (const { id, entries: text } of pages) {
      length += text.length;
      const entries: HistoryEntry[] = JSON.parse(text);
      const wanted = id === firstId ? entries.slice(0, Number(firstPosition) + 1) : entries;
      for (const [position, entry] of [...wanted.entries()].reverse()) {
        if (!matches(filter, entry) || !maySee(rights, entry)) continue;
        if (Entries.length === most) return { Entries, NextToken: `${id}.${position}` };
        const readsLogs = rights.inNamespace(entry.namespace ?? "", "read-logs");
        Entries.push(historyEntryToWire(`${id}.${position}`, entry, readsLogs));
      }
    }
    if (endId === null) return { Entries, NextToken: "" };
    below = endId;
  }
  return { Entries, NextToken: below };
}
