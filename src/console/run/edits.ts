// What has been typed and not submitted is kept twice: in the tab's storage, which no other tab overwrites, and in the
// browser's, which outlasts the tab.
import { jobRoute, read } from "../data/client.ts";
import { parameter } from "../navigation/location.ts";
import type { JobName } from "../navigation/pages.ts";
import type { Draft } from "./draft.ts";
import { draftOf, isOutdated, type Origin, originOf } from "./origin.ts";

export interface Edit {
  /** The address names it, once something has been typed. */
  readonly id: string;
  readonly draft: Draft;
  /** Null for a job file that was pasted. */
  readonly origin: Origin | null;
}

/** An edit as it is stored. */
export interface KeptEdit extends Edit {
  readonly keptAtMs: number;
}

const PREFIX = "drover.edit ";
/** A job file may hold secrets, so the browser does not keep it for good. */
const LIFETIME_MS = 7 * 24 * 3_600_000;
const STORES = [sessionStorage, localStorage];

/** Of the edits of the job in the address. */
function ownPrefix(): string {
  return PREFIX + JSON.stringify([parameter("region"), parameter("job")]);
}

function editsIn(store: Storage, prefix: string): [key: string, edit: KeptEdit][] {
  const keys = Object.keys(store).filter((key) => key.startsWith(prefix));
  return keys.map((key) => [key, JSON.parse(store.getItem(key) ?? "{}")]);
}

/** Those of the job in the address, newest first. Where two tabs have one edit, each has its own text of it. */
export function keptEdits(stores: readonly Storage[] = STORES): KeptEdit[] {
  const byKey = new Map(stores.toReversed().flatMap((store) => editsIn(store, ownPrefix())));
  return [...byKey.values()].sort((a, b) => b.keptAtMs - a.keptAtMs);
}

/** False if the browser has no room for it. */
export function keepEdit(edit: Edit): boolean {
  const text = JSON.stringify({ ...edit, keptAtMs: Date.now() } satisfies KeptEdit);
  try {
    for (const store of STORES) store.setItem(ownPrefix() + edit.id, text);
    return true;
  } catch {
    return false;
  }
}

export function forgetEdit(edit: Edit): void {
  for (const store of STORES) store.removeItem(ownPrefix() + edit.id);
}

/** Leaves only what open tabs hold of the edits that were last changed by then. */
export function forgetEditsUpTo(atMs: number): void {
  for (const [key, { keptAtMs }] of editsIn(localStorage, PREFIX)) {
    if (keptAtMs <= atMs) localStorage.removeItem(key);
  }
}

forgetEditsUpTo(Date.now() - LIFETIME_MS);

/** The edit that the address names, or one of this tab's that the job has not outrun, or else a new one. */
export async function openEdit(name: JobName | null, signal: AbortSignal): Promise<Edit> {
  const kept = keptEdits([sessionStorage]);
  const named = keptEdits().find(({ id }) => id === parameter("draft"));
  if (named) return named;
  const id = Date.now().toString(36);
  if (!name) return kept[0] ?? { id, draft: { source: "", variables: "" }, origin: null };

  const job = await read(jobRoute("/v1/job/:id", name), signal);
  const current = kept.find(({ origin }) => origin && !isOutdated(origin, job));
  if (current) return current;
  const draft = await draftOf(name, job, signal);
  return { id, draft, origin: await originOf(job, draft, signal) };
}
