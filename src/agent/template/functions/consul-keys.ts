import { as, type FunctionTable, fixed } from "../language/signature.ts";
import { compareTexts, type Dictionary, Struct, type Value } from "../language/value.ts";
import { mirroredPath, segmentsOf } from "../mirrored-paths.ts";
import { fieldOf, groupBy } from "./collections.ts";
import type { Sources } from "./sources.ts";
import { findVariable } from "./variables.ts";

// Consul's key `a/b/c` is item `c` of the variable `consul/a/b`.
const ROOT = "consul";

function keySegments(path: string): string[] {
  if (path.includes("@")) throw new Error("a key cannot name a datacenter: a region has one set of variables");
  return segmentsOf(path);
}

function locate(key: string): { path: string; item: string } {
  const segments = keySegments(key);
  return { path: mirroredPath(ROOT, segments.slice(0, -1)), item: segments.at(-1) ?? "" };
}

/** Null if there is no such key, and undefined if that is not known yet. */
function readKey(sources: Sources, key: string): string | null | undefined {
  const { path, item } = locate(key);
  const variable = findVariable(sources, path);
  return variable && (variable.items.find(([name]) => name === item)?.[1] ?? null);
}

function pairValue(path: string, key: string, value: string): Struct {
  return new Struct("KeyPair", { Path: path, Key: key, Value: value });
}

function readPairs(sources: Sources, prefix: string, depth: "ls" | "tree", required: boolean): Value[] {
  const segments = keySegments(prefix);
  const folder = mirroredPath(ROOT, segments);
  const own = findVariable(sources, folder);
  const below = depth === "ls" ? [] : sources.ask({ kind: "variables", prefix: `${folder}/`, withItems: true });
  if (own === undefined || below === undefined) return [];

  const pairs = [...(own ? [own] : []), ...below].flatMap(({ path, items }) =>
    items.map(([item, value]) => ({ key: `${path}/${item}`.slice(folder.length + 1), value })),
  );
  if (required && pairs.length === 0) sources.waitFor(`any key under ${prefix} (variable ${folder})`);
  return pairs
    .sort((left, right) => compareTexts(left.key, right.key))
    .map(({ key, value }) => pairValue([...segments, key].join("/"), key, value));
}

export function keyFunctions(sources: Sources): FunctionTable {
  return {
    key: fixed(["string"], (key) => {
      const value = readKey(sources, key);
      const { path, item } = locate(key);
      if (value === null) sources.waitFor(`key ${key} (item ${item} of variable ${path})`);
      return value ?? "";
    }),
    keyExists: fixed(["string"], (key) => typeof readKey(sources, key) === "string"),
    keyOrDefault: fixed(["string", "string"], (key, fallback) => readKey(sources, key) || fallback),
    ls: fixed(["string"], (prefix) => readPairs(sources, prefix, "ls", false)),
    safeLs: fixed(["string"], (prefix) => readPairs(sources, prefix, "ls", true)),
    tree: fixed(["string"], (prefix) => readPairs(sources, prefix, "tree", false)),
    safeTree: fixed(["string"], (prefix) => readPairs(sources, prefix, "tree", true)),
  };
}

function keyOf(pair: Value): string {
  return as("string", fieldOf(pair, "Key"));
}

/** Nests values by the slashes in their keys. */
function explode(entries: Iterable<readonly [string, Value]>): Dictionary {
  const root: Dictionary = new Map();
  for (const [key, value] of entries) {
    const segments = key.split("/");
    let folder = root;
    for (const segment of segments.slice(0, -1)) {
      const child = folder.get(segment) ?? new Map<string, Value>();
      if (!(child instanceof Map)) throw new Error("a key is both a value and a folder");
      folder.set(segment, child);
      folder = child;
    }
    const name = segments.at(-1);
    if (name) folder.set(name, value);
  }
  return root;
}

function byKey(pairs: Value[]): Dictionary {
  const folders = groupBy(pairs, (pair) => keyOf(pair).split("/").slice(0, -1).slice(0, 1));
  const stripped = (pair: Value): [string, Value] => {
    const key = keyOf(pair).replace(/^[^/]*\//, "");
    return [key, pairValue(as("string", fieldOf(pair, "Path")), key, as("string", fieldOf(pair, "Value")))];
  };
  return new Map([...folders].map(([folder, members]) => [folder, new Map(members.map(stripped))]));
}

export const KEY_PAIR_FUNCTIONS: FunctionTable = {
  explode: fixed(["list"], (pairs) => explode(pairs.map((pair) => [keyOf(pair), fieldOf(pair, "Value")]))),
  explodeMap: fixed(["map"], explode),
  byKey: fixed(["list"], byKey),
};
