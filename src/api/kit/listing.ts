import * as z from "zod";
import { type Filter, filterParameter } from "../../model/filter/filter.ts";
import type { Kind } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Row } from "../../store/reader.ts";
import type { Selection } from "../../store/selection.ts";
import { visiblePages } from "../auth/visibility.ts";
import { MAX_PAGE_ITEMS, MAX_PAGE_LENGTH } from "../limits.ts";
import { flagParameter, wholeParameter } from "./parameters.ts";
import type { Call } from "./route.ts";
import type { ArrayResponse } from "./streams.ts";
import { jsonArrayResponse } from "./streams.ts";

/** What every list takes. The route decides what `prefix` is a prefix of. */
export const listQuery = z.object({
  prefix: z.string().max(512).default(""),
  filter: filterParameter.optional(),
  per_page: wholeParameter.default(0),
  next_token: z.string().max(4096).optional(),
  reverse: flagParameter,
});

export type ListQuery = z.infer<typeof listQuery>;

type ForEachRow<K extends Kind, Item> = (rows: Row<K>[]) => Item[] | Promise<Item[]>;

export interface Listing<K extends Kind, Item> {
  readonly kind: K;
  readonly selection: Selection;
  /** Leaves out the rows that a selection cannot. */
  readonly keep?: (row: Row<K>) => boolean;
  /** One item for each row of a page. */
  readonly present: ForEachRow<K, Item>;
  /** Whether the filter accepts each row, where it should see more than `present` shows. */
  readonly judge?: (rows: Row<K>[], filter: Filter) => boolean[] | Promise<boolean[]>;
}

/** Answers a list with one page of it or, without `per_page`, with a stream of all that the token may see. */
export async function listResponse<K extends Kind, Item>(
  call: Call<ListQuery>,
  listing: Listing<K, Item>,
): Promise<ArrayResponse<Item>> {
  const wanted = Math.min(call.query.per_page, MAX_PAGE_ITEMS);
  if (wanted === 0) return jsonArrayResponse(presentEach(matchingPages(call, listing), listing.present), call.indent);

  const { rows, next } = await firstRows(matchingPages(call, listing, wanted + 1), wanted);
  const headers = next && { "X-Nomad-NextToken": encodeURIComponent(next.cursor) };
  return jsonArrayResponse([await listing.present(rows)], call.indent, headers);
}

async function firstRows<K extends Kind>(
  pages: AsyncIterable<Row<K>[]>,
  wanted: number,
): Promise<{ rows: Row<K>[]; next?: Row<K> }> {
  const rows: Row<K>[] = [];
  let length = 0;
  for await (const page of pages) {
    for (const row of page) {
      if (rows.length === wanted || length >= MAX_PAGE_LENGTH) return { rows, next: row };
      rows.push(row);
      length += row.length;
    }
  }
  return { rows };
}

/** Answers a list that is at hand whole and in order. A page's token is its position. */
export function wholeListResponse<Item>(
  { query, indent }: Pick<Call<ListQuery>, "query" | "indent">,
  items: readonly Item[],
  hasPrefix: (item: Item, prefix: string) => boolean,
): Promise<ArrayResponse<Item>> {
  const { prefix, filter, per_page: perPage, next_token: token = "0", reverse } = query;
  const matching = items.filter((item) => hasPrefix(item, prefix) && (filter?.accepts(item) ?? true));
  if (reverse) matching.reverse();
  const start = Number(cursorOf(token, { order: "creation" }));
  const end = start + (Math.min(perPage, MAX_PAGE_ITEMS) || matching.length);
  const headers = end < matching.length ? { "X-Nomad-NextToken": String(end) } : undefined;
  return jsonArrayResponse([matching.slice(start, end)], indent, headers);
}

export function nameStartsWith({ Name }: { readonly Name: string }, prefix: string): boolean {
  return Name.startsWith(prefix);
}

export function idStartsWith({ ID }: { readonly ID: string }, prefix: string): boolean {
  return ID.startsWith(byIdPrefix(prefix).keyPrefix ?? "");
}

export async function countOf<K extends Kind>(call: Call<ListQuery>, listing: Listing<K, unknown>): Promise<number> {
  let count = 0;
  for await (const page of matchingPages(call, listing)) count += page.length;
  return count;
}

async function* matchingPages<K extends Kind>(
  call: Call<ListQuery>,
  { kind, selection, keep, present, judge }: Listing<K, unknown>,
  rowsNeeded?: number,
): AsyncGenerator<Row<K>[]> {
  const { query } = call;
  const from = query.next_token === undefined ? undefined : cursorOf(query.next_token, selection);
  const reverse = query.reverse !== (selection.reverse ?? false);
  const { filter } = query;
  const pageRows = keep || filter ? undefined : rowsNeeded;
  for await (const page of visiblePages(call, kind, { pageRows, ...selection, from, reverse })) {
    const rows = keep ? page.filter(keep) : page;
    const accepted = filter && (judge ? await judge(rows, filter) : (await present(rows)).map(filter.accepts));
    yield accepted ? rows.filter((_, position) => accepted[position]) : rows;
  }
}

async function* presentEach<K extends Kind, Item>(
  pages: AsyncIterable<Row<K>[]>,
  present: ForEachRow<K, Item>,
): AsyncGenerator<Item[]> {
  for await (const page of pages) yield await present(page);
}

function cursorOf(token: string, { order }: Selection): string {
  const refusal = new Refusal(400, "invalid query: next_token: is not one that this list gave out");
  if (order === "creation" && !/^\d{1,15}$/.test(token)) throw refusal;
  try {
    return decodeURIComponent(token);
  } catch {
    throw refusal;
  }
}

/** Those of one job or node, oldest first, whose ids have the request's prefix. */
export function belongingTo({ query }: Pick<Call<ListQuery>, "query">, owner: Selection): Selection {
  return { ...byIdPrefix(query.prefix), ...owner, order: "creation" };
}

/** Records whose keys are UUIDs: oldest first or, given a prefix with or without its hyphens, by id. */
export function byIdPrefix(prefix: string): Selection {
  if (prefix === "") return { order: "creation" };
  const digits = prefix.toLowerCase().replaceAll("-", "");
  const groups = [
    digits.slice(0, 8),
    digits.slice(8, 12),
    digits.slice(12, 16),
    digits.slice(16, 20),
    digits.slice(20),
  ];
  return { keyPrefix: groups.filter((group) => group !== "").join("-") || prefix };
}
