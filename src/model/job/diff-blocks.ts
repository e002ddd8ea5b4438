import type { DiffType, FieldDiff, ObjectDiff } from "../replies/diff.ts";
import { isMap } from "./blocks/fields.ts";

export type BlockDiff = Pick<ObjectDiff, "Fields" | "Objects">;

/** Maps that show among their block's fields, as `Env[PORT]`. */
const INLINE_MAPS = new Set(["Meta", "Env", "CanaryMeta", "TaggedAddresses", "GetterOptions", "GetterHeaders", "Args"]);

/** Maps of any shape, which show as an object of flattened fields, as `args[0]`. */
const FREE_FORM = new Set(["Config", "Policy", "Header"]);

/** For each list of blocks: what one is called, and the fields that identify it. With none named, all do. */
const LISTS = new Map<string, { name: string; identity?: string[] }>([
  ["Constraints", { name: "Constraint" }],
  ["Affinities", { name: "Affinity" }],
  ["Spreads", { name: "Spread", identity: ["Attribute"] }],
  ["SpreadTarget", { name: "Target", identity: ["Value"] }],
  ["Networks", { name: "Network", identity: [] }],
  ["ReservedPorts", { name: "Static Port", identity: ["Label"] }],
  ["DynamicPorts", { name: "Dynamic Port", identity: ["Label"] }],
  ["Services", { name: "Service", identity: ["Name"] }],
  ["Checks", { name: "Check", identity: ["Name"] }],
  ["Upstreams", { name: "Upstream", identity: ["DestinationName"] }],
  ["Paths", { name: "Path", identity: ["Path"] }],
  ["Templates", { name: "Template", identity: ["DestPath"] }],
  ["Artifacts", { name: "Artifact", identity: ["RelativeDest"] }],
  ["Volumes", { name: "Volume", identity: ["Name"] }],
  ["VolumeMounts", { name: "VolumeMount", identity: ["Destination"] }],
  ["Devices", { name: "Device", identity: ["Name"] }],
  ["Identities", { name: "Identity", identity: ["Name"] }],
  ["Secrets", { name: "Secret", identity: ["Name"] }],
  ["Actions", { name: "Action", identity: ["Name"] }],
  ["After", { name: "After", identity: ["Job"] }],
  ["Links", { name: "Link", identity: ["Label"] }],
]);

/** One thing's old and new form. Null is the side on which it does not exist. */
export type Pair<Item> = [from: Item | null, to: Item | null];

export function diffType([from, to]: Pair<unknown>, changed: boolean): DiffType {
  if (from === null) return to === null ? "None" : "Added";
  if (to === null) return "Deleted";
  return changed ? "Edited" : "None";
}

export function hasChanges({ Fields, Objects }: BlockDiff): boolean {
  return Objects !== null || (Fields ?? []).some((field) => field.Type !== "None");
}

/** Pairs two lists' items by key. If the items that both hold have changed places, `order` says how. */
export function pairUp<Item>(
  listName: string,
  [from, to]: Pair<Item[]>,
  keyOf: (item: Item) => string,
): { pairs: Pair<Item>[]; order: FieldDiff[] } {
  const before = byKey(from ?? [], keyOf);
  const after = byKey(to ?? [], keyOf);
  const keys = new Set([...after.keys(), ...before.keys()]);
  const pairs = [...keys].map((key): Pair<Item> => [before.get(key) ?? null, after.get(key) ?? null]);

  const kept = [...before.keys()].filter((key) => after.has(key));
  const oldPlaces = new Map(kept.map((key, index) => [key, index + 1]));
  const oldOrder = [...oldPlaces.values()].join(", ");
  const newOrder = [...after.keys()].flatMap((key) => oldPlaces.get(key) ?? []).join(", ");
  return { pairs, order: oldOrder === newOrder ? [] : [diffField(`Order of ${listName}`, [oldOrder, newOrder])] };
}

function byKey<Item>(items: Item[], keyOf: (item: Item) => string): Map<string, Item> {
  const repeats = new Map<string, number>();
  const keyed = items.map((item): [string, Item] => {
    const key = keyOf(item);
    const repeat = (repeats.get(key) ?? 0) + 1;
    repeats.set(key, repeat);
    return [`${repeat} ${key}`, item];
  });
  return new Map(keyed);
}

/** Compares two blocks of a canonical job. `Fields` includes the unchanged ones; `contextual` keeps those below. */
export function diffBlocks([from, to]: Pair<object>, contextual: boolean): BlockDiff {
  const fields: FieldDiff[] = [];
  const objects: ObjectDiff[] = [];
  const addObject = (Name: string, pair: Pair<unknown>, diff: BlockDiff): void => {
    if (!hasChanges(diff)) return;
    objects.push({
      Type: diffType(pair, true),
      Name,
      ...diff,
      Fields: contextual ? diff.Fields : changedOnly(diff.Fields),
    });
  };

  for (const key of Object.keys({ ...from, ...to })) {
    const pair: Pair<unknown> = [from && Reflect.get(from, key), to && Reflect.get(to, key)];
    const sample = pair[0] ?? pair[1];
    const list = LISTS.get(key);
    if (typeof sample !== "object" || sample === null) {
      fields.push(diffField(key, [scalarText(pair[0]), scalarText(pair[1])]));
    } else if (INLINE_MAPS.has(key)) {
      fields.push(...diffFlattened(key, pair));
    } else if (FREE_FORM.has(key)) {
      addObject(key, pair, { Fields: sortedByName(diffFlattened("", pair)), Objects: null });
    } else if (list) {
      const keyOf = (item: object): string => JSON.stringify(item, list.identity);
      const { pairs, order } = pairUp(key, [itemsOf(pair[0]), itemsOf(pair[1])], keyOf);
      fields.push(...order);
      for (const items of pairs) addObject(list.name, items, diffBlocks(items, contextual));
    } else if (Array.isArray(sample)) {
      const { pairs, order } = pairUp(key, pair as Pair<string[]>, String);
      addObject(key, pair, { Fields: [...pairs.map((texts) => diffField(key, texts)), ...order], Objects: null });
    } else {
      addObject(key, pair, diffBlocks(pair as Pair<object>, contextual));
    }
  }
  return { Fields: sortedByName(fields), Objects: objects.length > 0 ? objects : null };
}

export function changedOnly(fields: FieldDiff[] | null): FieldDiff[] | null {
  const changed = (fields ?? []).filter((field) => field.Type !== "None");
  return changed.length > 0 ? changed : null;
}

export function sortedByName<Diff extends { Name: string }>(diffs: Diff[]): Diff[] {
  return diffs.sort((a, b) => (a.Name < b.Name ? -1 : 1));
}

/** A map's items are put in a fixed order, since the order of its keys means nothing. */
function itemsOf(collection: unknown): object[] {
  if (!isMap(collection)) return (collection ?? []) as object[];
  return Object.keys(collection)
    .sort()
    .map((key) => collection[key] as object);
}

function scalarText(value: unknown): string | null {
  return value === null || value === undefined || value === "" ? null : String(value);
}

function diffField(Name: string, pair: Pair<string>): FieldDiff {
  const [from, to] = pair;
  return { Type: diffType(pair, from !== to), Name, Old: from ?? "", New: to ?? "", Annotations: null };
}

function diffFlattened(prefix: string, pair: Pair<unknown>): FieldDiff[] {
  const before = new Map(flatten(prefix, pair[0] ?? {}));
  const after = new Map(flatten(prefix, pair[1] ?? {}));
  return [...new Set([...before.keys(), ...after.keys()])].map((name) => {
    const [from, to] = [before.get(name), after.get(name)];
    const diff = diffField(name, [from === undefined ? null : String(from), to === undefined ? null : String(to)]);
    // 80 and "80" print alike, but the job has changed.
    return diff.Type === "None" && from !== to ? diffField(name, [JSON.stringify(from), JSON.stringify(to)]) : diff;
  });
}

function flatten(prefix: string, collection: object): [string, unknown][] {
  return Object.entries(collection).flatMap(([key, value]): [string, unknown][] => {
    const name = prefix === "" ? key : `${prefix}[${key}]`;
    if (typeof value !== "object" || value === null) return [[name, value]];
    return Object.keys(value).length > 0 ? flatten(name, value) : [[name, JSON.stringify(value)]];
  });
}
