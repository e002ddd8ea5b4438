import type { Filter } from "../../model/filter/filter.ts";
import type { Selector } from "../../model/filter/parse.ts";
import { isMap } from "../../model/job/blocks/fields.ts";
import { Refusal } from "../../model/refusal.ts";

/** Keeps the items whose shape the filter accepts. */
export function filtered<Item>(
  items: readonly Item[],
  filter: Filter | undefined,
  shapeOf: (item: Item) => unknown = (item) => item,
): readonly Item[] {
  const [first] = items;
  if (filter === undefined || first === undefined) return items;
  for (const selector of filter.selectors) requireField(shapeOf(first), selector);
  return items.filter((item) => filter.accepts(shapeOf(item)));
}

/** Consul has fields that Drover lacks, and a test of one would quietly match everything or nothing. */
function requireField(shape: unknown, selector: Selector): void {
  let value = shape;
  for (const [depth, key] of selector.entries()) {
    const path = selector.slice(0, depth).join(".");
    if (Array.isArray(value)) {
      throw new Refusal(400, `invalid query: filter: ${path} is a list; write "any ${path} as each { ... }"`);
    }
    if (!isMap(value) || !Object.hasOwn(value, key)) {
      throw new Refusal(400, `invalid query: filter: there is no field ${selector.join(".")}`);
    }
    // Its keys are the job's own.
    if (key.endsWith("Meta")) return;
    value = value[key];
  }
}
