// A scrape is read in pages, so that no answer is large and other requests are served in between.
import { jobKey } from "../../model/job-record.ts";
import { SCRAPE_LIMITS } from "../../model/region-limits.ts";
import type { JobScope } from "../commands.ts";
import type { Context } from "../core/context.ts";

export type Namespaces = Pick<JobScope, "namespaces">;

/** What there was when the scrape began. So nothing is read twice, whatever changes meanwhile. */
export interface ScrapeSubjects {
  readonly nodeIds: readonly string[];
  readonly jobKeys: readonly string[];
}

export interface Page<Row> {
  readonly rows: readonly Row[];
  /** How many of the keys that were asked for it has dealt with. */
  readonly taken: number;
}

export function isIn({ namespaces }: Namespaces): (record: { readonly namespace: string }) => boolean {
  const names = namespaces && new Set(namespaces);
  return ({ namespace }) => names?.has(namespace) ?? true;
}

export function scrapeSubjects({ state }: Context, scope: Namespaces): ScrapeSubjects {
  return {
    nodeIds: Array.from(state.all("node"), ({ id }) => id),
    jobKeys: [...state.all("job")].filter(isIn(scope)).map(jobKey),
  };
}

/** Has every node report. True if they have only just been asked, and some have yet to. */
export function wantAllUsage({ state, usage, nowMs }: Context): boolean {
  if (nowMs - usage.interest.noteScrape(nowMs) >= SCRAPE_LIMITS.firstWaitMs) return false;
  return [...state.all("node")].some((node) => node.status === "ready" && !usage.freshSample(node, nowMs));
}

/** `rowOf` gives null for a record that has gone. */
export function pageOf<Row>(
  keys: readonly string[],
  rowOf: (key: string) => Row | null,
  weightOf: (row: Row) => number,
): Page<Row> {
  const rows: Row[] = [];
  let taken = 0;
  let weight = 0;
  for (const key of keys) {
    if (weight >= SCRAPE_LIMITS.pageWeight) break;
    taken++;
    const row = rowOf(key);
    if (row === null) continue;
    rows.push(row);
    weight += weightOf(row);
  }
  return { rows, taken };
}
