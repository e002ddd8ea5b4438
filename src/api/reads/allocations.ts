import { jobKey } from "../../model/job-record.ts";
import type { AllocationReply, AllocationStub } from "../../model/replies/allocation.ts";
import type { RecordReader, Row } from "../../store/reader.ts";
import type { Selection } from "../../store/selection.ts";
import type { Listing } from "../kit/listing.ts";
import { type AllocationFacts, allocationStub, allocationToWire } from "../wire/allocation.ts";
import { resourcesToWire } from "../wire/allocation-resources.ts";
import { withVersions } from "./jobs.ts";

type AllocationRow = Pick<Row<"allocation">, "record" | "details">;

/** Each whole allocation may bring a specification of its own into memory. */
const WHOLE_PAGE_ROWS = 100;

/** What a filter can ask of a whole allocation and not of a list entry. */
const WHOLE_FIELDS = ["Job", "Metrics", "Resources", "AllocatedResources", "SharedResources", "TaskResources"];

/** Without their versions. */
async function factsOf(
  store: RecordReader,
  rows: readonly AllocationRow[],
  whole: boolean,
): Promise<AllocationFacts[]> {
  const allocs = rows.map((row) => row.record);
  const [jobs, evaluations] = await Promise.all([
    store.getMany("job", allocs.map(jobKey)),
    store.getMany("evaluation", whole ? allocs.map((alloc) => alloc.evalId) : []),
  ]);
  return rows.map(({ record: alloc, details }) => ({
    alloc,
    details: details === null ? null : JSON.parse(details),
    job: jobs.get(jobKey(alloc)) ?? null,
    evaluation: evaluations.get(alloc.evalId),
  }));
}

/** Calls `use` with each whole allocation, and holds only a few specifications at a time. */
export async function withWholeFacts<T>(
  store: RecordReader,
  rows: readonly AllocationRow[],
  use: (facts: AllocationFacts) => T,
): Promise<T[]> {
  const owners = (await factsOf(store, rows, true)).map((facts) => ({ facts, versionId: facts.alloc.versionId }));
  return withVersions(store, owners, ({ facts }, version) => use({ ...facts, version }));
}

export function wholeAllocationListing(
  store: RecordReader,
  selection: Selection,
): Listing<"allocation", AllocationReply> {
  return {
    kind: "allocation",
    selection: { withDetails: true, pageRows: WHOLE_PAGE_ROWS, ...selection },
    present: (rows) => withWholeFacts(store, rows, allocationToWire),
  };
}

export function allocationListing(
  store: RecordReader,
  selection: Selection,
  withResources = false,
): Listing<"allocation", AllocationStub> {
  const stubsOf = async (rows: readonly AllocationRow[]): Promise<AllocationStub[]> =>
    (await factsOf(store, rows, false)).map(allocationStub);
  const withItsResources = (facts: AllocationFacts): AllocationStub => ({
    ...allocationStub(facts),
    AllocatedResources: resourcesToWire(facts.alloc, facts.version).AllocatedResources,
  });
  return {
    kind: "allocation",
    selection: { withDetails: true, ...selection },
    present: (rows) => (withResources ? withWholeFacts(store, rows, withItsResources) : stubsOf(rows)),
    async judge(rows, filter): Promise<boolean[]> {
      const whole = filter.selectors.some(([field = ""]) => WHOLE_FIELDS.includes(field));
      if (whole) return withWholeFacts(store, rows, (facts) => filter.accepts(allocationToWire(facts)));
      return (await stubsOf(rows)).map(filter.accepts);
    },
  };
}
