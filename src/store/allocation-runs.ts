// A large job's new allocations differ in a few fields. Sending the others once makes its commit a quarter of the size.
import { getTableColumns, type SQL, sql } from "drizzle-orm";
import type { Allocation } from "../model/allocation.ts";
import { storedForm } from "../model/codec.ts";
import type { ChangeOf } from "../model/records.ts";
import { LAYOUTS } from "./layouts.ts";
import { allocations } from "./schema.ts";
import { builder, inStatements, type Statement } from "./statements.ts";

/** A shorter run is not worth a statement of its own. */
const SHORTEST_RUN = 20;

type AllocationChange = ChangeOf<"allocation">;

function individualFields({ id, index, nodeId, nodeName, score, ports, previousId }: Allocation): Partial<Allocation> {
  return { id, index, nodeId, nodeName, score, ports, previousId };
}

const LEFT_OUT = individualFields({} as Allocation);
const INDIVIDUAL: ReadonlySet<string> = new Set(Object.keys(LEFT_OUT));
/** The columns that `LAYOUTS` gives values for: those between `key` and `body`. */
const HEAD = Object.keys(getTableColumns(allocations)).slice(2, -2);

/** `shared` is the start of each body, up to a comma, and `rows` a JSON array of the objects that complete them. */
const INSERT = builder
  .insert(allocations)
  .select(
    sql`SELECT NULL, value ->> 'id', ${sql.join(HEAD.map(sourceOf), sql`, `)},
      ${sql.placeholder("shared")} || substr(value, 2), NULL FROM json_each(${sql.placeholder("rows")}) WHERE true`,
  )
  .onConflictDoUpdate({
    target: allocations.key,
    set: { body: sql`excluded.body`, versionId: sql`excluded.version_id`, retiredAtMs: sql`excluded.retired_at_ms` },
  })
  .toSQL();

function sourceOf(column: string): SQL {
  return INDIVIDUAL.has(column) ? sql.raw(`value ->> '${column}'`) : sql`${sql.placeholder(column)}`;
}

/** Keeps the changes in their order, which is the order of their rows. `inFull` writes those that are in no long run. */
export function withRuns(
  changes: readonly AllocationChange[],
  inFull: (changes: readonly AllocationChange[]) => Statement[],
): Statement[] {
  const statements: Statement[] = [];
  let written = 0;
  for (let start = 0; start < changes.length; ) {
    const end = endOfRun(changes, start);
    if (end - start >= SHORTEST_RUN) {
      statements.push(...inFull(changes.slice(written, start)), ...statementsOf(changes.slice(start, end)));
      written = end;
    }
    start = end;
  }
  return [...statements, ...inFull(changes.slice(written))];
}

function isPlainAndNew(change: AllocationChange | undefined): change is AllocationChange {
  return change !== undefined && change.previous === undefined && change.details === undefined;
}

function endOfRun(changes: readonly AllocationChange[], start: number): number {
  const first = changes[start];
  let end = start + 1;
  if (!isPlainAndNew(first)) return end;
  const shared = sharedValues(first.record);
  for (let next = changes[end]; isPlainAndNew(next) && hasOnly(next.record, shared); next = changes[end]) end++;
  return end;
}

/** Names and values in turn. Records of one run were made alike, so they have their fields in one order. */
function sharedValues(alloc: Allocation): unknown[] {
  return Object.entries(alloc).flatMap((entry) => (INDIVIDUAL.has(entry[0]) ? [] : entry));
}

function hasOnly(alloc: Allocation, shared: readonly unknown[]): boolean {
  let position = 0;
  for (const field in alloc) {
    if (field === shared[position]) {
      if (alloc[field as keyof Allocation] !== shared[position + 1]) return false;
      position += 2;
    } else if (!INDIVIDUAL.has(field)) {
      return false;
    }
  }
  return position === shared.length;
}

function statementsOf(run: readonly AllocationChange[]): Statement[] {
  const [{ record: first }] = run as [AllocationChange];
  const head = LAYOUTS.allocation.columns(first).map((value, position) => [HEAD[position], value]);
  const shared = `${JSON.stringify({ ...storedForm("allocation", first), ...LEFT_OUT }).slice(0, -1)},`;
  const rows = run.map(({ record }) => JSON.stringify(individualFields(record)));
  return inStatements(rows).map((some) => ({
    query: INSERT,
    values: { ...Object.fromEntries(head), shared, rows: `[${some.join(",")}]` },
  }));
}
