import { SCRAPE_LIMITS } from "../../model/region-limits.ts";
import type { Page } from "../../region/metrics/scrape.ts";
import type { RegionClient } from "../kit/region-client.ts";
import type { Table } from "./family.ts";
import { jobTables } from "./jobs.ts";
import { nodeTables } from "./nodes.ts";
import { taskTable } from "./tasks.ts";
import { backlogTotals, nodeTotals, serverTotals, workTotals } from "./totals.ts";

type Region = Pick<RegionClient, "name" | "ask" | "counters">;

/** What a token may be shown. */
export interface Sight {
  readonly nodes: boolean;
  readonly server: boolean;
  /** Null is all of them. */
  readonly namespaces: readonly string[] | null;
}

function seesWork({ namespaces }: Sight): boolean {
  return namespaces === null || namespaces.length > 0;
}

export function seesAnything(sight: Sight): boolean {
  return sight.nodes || sight.server || seesWork(sight);
}

/** Work is counted across all namespaces, so its totals are shown only to a token that reads them all. */
export async function totals(region: Region, sight: Sight): Promise<Table[]> {
  const { name } = region;
  const { namespaces } = sight;
  const census = await region.ask("census", {});
  return [
    ...(sight.nodes ? nodeTotals(name, census, await region.ask("holds", {})) : []),
    ...(namespaces === null ? workTotals(name, census) : []),
    ...(seesWork(sight) ? backlogTotals(name, await region.ask("backlog", { namespaces })) : []),
    ...(sight.server ? serverTotals(name, await region.counters()) : []),
  ];
}

async function* pages<Row>(
  keys: readonly string[],
  read: (keys: readonly string[]) => Promise<Page<Row>>,
): AsyncGenerator<readonly Row[], void> {
  for (let start = 0; start < keys.length; ) {
    const { rows, taken } = await read(keys.slice(start, start + SCRAPE_LIMITS.pageKeys));
    start += taken;
    yield rows;
  }
}

/** Has the nodes report. After a quiet time, it gives them a moment to begin. */
export async function awaitUsage(region: Region, sight: Sight): Promise<void> {
  if (!sight.nodes && !seesWork(sight)) return;
  for (let looks = 0; looks < SCRAPE_LIMITS.firstWaitLooks && (await region.ask("wantAllUsage", {})); looks++) {
    await scheduler.wait(SCRAPE_LIMITS.firstWaitMs / SCRAPE_LIMITS.firstWaitLooks);
  }
}

/** Only one page is held at a time. */
export async function* everything(region: Region, sight: Sight, withUsage: boolean): AsyncGenerator<Table, void> {
  const { namespaces } = sight;
  yield* await totals(region, sight);
  const { jobKeys, nodeIds } = await region.ask("scrapeSubjects", { namespaces });
  for await (const jobs of pages(jobKeys, (keys) => region.ask("jobRows", { keys }))) {
    yield* jobTables(region.name, jobs);
  }
  if (!sight.nodes && !(withUsage && seesWork(sight))) return;
  for await (const nodes of pages(nodeIds, (keys) => region.ask("nodeRows", { keys, namespaces, withUsage }))) {
    if (sight.nodes) yield* nodeTables(region.name, nodes);
    if (withUsage) yield taskTable(nodes);
  }
}
