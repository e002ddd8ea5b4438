// What has been typed and not submitted is kept in the tab's own storage, so it outlasts a reload and no other tab's overwrites it.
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

function storageKey(): string {
  return `drover.edits ${parameter("region")} ${parameter("job")}`;
}

/** Those of the job in the address, newest first. */
export function keptEdits(): Edit[] {
  return JSON.parse(sessionStorage.getItem(storageKey()) ?? "[]");
}

/** False if the browser has no room for it. */
export function keepEdit(edit: Edit): boolean {
  try {
    sessionStorage.setItem(storageKey(), JSON.stringify([edit, ...keptEdits().filter(({ id }) => id !== edit.id)]));
    return true;
  } catch {
    return false;
  }
}

export function forgetEdit(edit: Edit): void {
  sessionStorage.setItem(storageKey(), JSON.stringify(keptEdits().filter(({ id }) => id !== edit.id)));
}

/** The edit that the address names, or one that the job has not outrun, or else a new one. */
export async function openEdit(name: JobName | null, signal: AbortSignal): Promise<Edit> {
  const kept = keptEdits();
  const named = kept.find(({ id }) => id === parameter("draft"));
  if (named) return named;
  const id = Date.now().toString(36);
  if (!name) return kept[0] ?? { id, draft: { source: "", variables: "" }, origin: null };

  const job = await read(jobRoute("/v1/job/:id", name), signal);
  const current = kept.find(({ origin }) => origin && !isOutdated(origin, job));
  if (current) return current;
  const draft = await draftOf(name, job, signal);
  return { id, draft, origin: await originOf(job, draft, signal) };
}
