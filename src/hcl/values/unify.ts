import { asList, asString, isPrimitive, isSequence, type Value, type ValueMap, ValueSet } from "./value.ts";

/**
 * Gives values one type, as HCL does for the two results of a condition and for the elements of a list:
 * numbers and booleans that stand beside strings become strings. Values with no common type stay as they are.
 */
export function unify(values: Value[]): Value[] {
  const present = values.filter((value) => value !== null);
  if (present.length < 2) return values;
  const unified = unifyPresent(present).values();
  return values.map((value) => (value === null ? null : (unified.next().value ?? null)));
}

function unifyPresent(values: Value[]): Value[] {
  if (values.every(isPrimitive)) {
    return values.some((value) => typeof value === "string") ? values.map(asString) : values;
  }
  if (values.every((value) => value instanceof Map)) return unifyMembers(values);
  if (!values.every(isSequence)) return values;

  const byIndex = values.map((value) => new Map(asList(value).map((item, index) => [String(index), item])));
  return unifyMembers(byIndex).map((members, index) => {
    const items = [...members.values()];
    return values[index] instanceof ValueSet ? new ValueSet(items) : items;
  });
}

/** Collections of one shape are unified key by key. Otherwise all their members must share one type. */
function unifyMembers(maps: ValueMap[]): ValueMap[] {
  const [first = new Map()] = maps;
  const haveOneShape = maps.every((map) => map.size === first.size && [...map.keys()].every((key) => first.has(key)));
  if (!haveOneShape) {
    const members = unify(maps.flatMap((map) => [...map.values()])).values();
    return maps.map((map) => new Map([...map.keys()].map((key) => [key, members.next().value ?? null])));
  }
  const columns = [...first.keys()].map((key) => ({ key, values: unify(maps.map((map) => map.get(key) ?? null)) }));
  return maps.map((_, row) => new Map(columns.map(({ key, values }) => [key, values[row] ?? null])));
}
