import { jobKey } from "../../model/job-record.ts";
import type { RecordReader, Row, Selection } from "../../store/reader.ts";
import type { Listing } from "../kit/listing.ts";
import { type AllocationFacts, allocationStub, allocationToWire } from "../wire/allocation.ts";
import { resourcesToWire } from "../wire/allocation-resources.ts";
import type { Wire } from "../wire/values.ts";

type AllocationRow = Pick<Row<"allocation">, "record" | "details">;

/** Each whole allocation may bring a specification of its own into memory. */
const WHOLE_PAGE_ROWS = 100;

/** What a filter can ask of a whole allocation and not of a list entry. */
const WHOLE_FIELDS = ["Job", "Metrics", "Resources", "AllocatedResources", "SharedResources", "TaskResources"];

async function factsOf(
  store: RecordReader,
  rows: readonly AllocationRow[],
  whole: boolean,
): Promise<AllocationFacts[]> {
  const allocs = rows.map((row) => row.record);
  const [jobs, versions, evaluations] = await Promise.all([
    store.getMany("job", allocs.map(jobKey)),
    store.getMany("version", whole ? allocs.map((alloc) => String(alloc.versionId)) : []),
    store.getMany("evaluation", whole ? allocs.map((alloc) => alloc.evalId) : []),
  ]);
  return rows.map(({ record: alloc, details }) => ({
    alloc,
    details: details === null ? null : JSON.parse(details),
    job: jobs.get(jobKey(alloc)) ?? null,
    version: versions.get(String(alloc.versionId)),
    evaluation: evaluations.get(alloc.evalId),
  }));
}

export async function wholeAllocations(store: RecordReader, rows: readonly AllocationRow[]): Promise<Wire[]> {
  return (await factsOf(store, rows, true)).map(allocationToWire);
}

export function wholeAllocationListing(store: RecordReader, selection: Selection): Listing<"allocation"> {
  return {
    kind: "allocation",
    selection: { withDetails: true, pageRows: WHOLE_PAGE_ROWS, ...selection },
    present: (rows) => wholeAllocations(store, rows),
  };
}

export function allocationListing(
  store: RecordReader,
  selection: Selection,
  withResources = false,
): Listing<"allocation"> {
  const withItsResources = (facts: AllocationFacts): Wire => ({
    ...allocationStub(facts),
    AllocatedResources: resourcesToWire(facts.alloc, facts.version).AllocatedResources,
  });
  return {
    kind: "allocation",
    selection: { withDetails: true, ...selection },
    present: async (rows) =>
      (await factsOf(store, rows, withResources)).map(withResources ? withItsResources : allocationStub),
    async judge(rows, filter): Promise<boolean[]> {
      const whole = filter.selectors.some(([field = ""]) => WHOLE_FIELDS.includes(field));
      return (await factsOf(store, rows, whole)).map(whole ? allocationToWire : allocationStub).map(filter.accepts);
    },
  };
}
