import { toNs } from "../../../model/job/duration.ts";
import type { OpenedVariable } from "../../../model/protocol/lookup.ts";
import { variablePathFault } from "../../../model/variable.ts";
import { type FunctionTable, fixed, overloaded } from "../language/signature.ts";
import { Struct, stringMap, TypedMap, type Value } from "../language/value.ts";
import type { Sources } from "./sources.ts";
import { timeValue } from "./time.ts";

/** Null if there is no such variable, and undefined if that is not known yet. */
export function findVariable(sources: Sources, path: string): OpenedVariable | null | undefined {
  const fault = variablePathFault(path);
  if (fault !== null) throw new Error(`invalid variable path: ${fault}`);
  return sources.ask({ kind: "variable", path });
}

/** Takes off the `@namespace`, or `@namespace.region`, that may follow a path. */
function ownPath(sources: Sources, written: string): string {
  const [path = "", scope] = written.split("@");
  if (scope !== undefined && scope !== sources.namespace && scope !== `${sources.namespace}.${sources.region}`) {
    throw new Error("a task reads only the variables of its own namespace and region");
  }
  return path.replace(/^\/+/, "");
}

function itemValue(key: string, value: string): Struct {
  return new Struct("NomadVarItem", { Key: key, Value: value }, { text: value, encoded: value });
}

function variableTime(ms: number): Struct {
  const time = timeValue(ms);
  return new Struct(
    "NomadVarTime",
    {},
    {
      ...time.traits,
      encoded: BigInt(toNs(ms)),
      methods: { Time: fixed([], () => time) },
    },
  );
}

function metadataFields(variable: OpenedVariable): Record<string, Value> {
  return {
    Namespace: variable.namespace,
    Path: variable.path,
    CreateIndex: BigInt(variable.createIndex),
    ModifyIndex: BigInt(variable.modifyIndex),
    CreateTime: variableTime(variable.createdAtMs),
    ModifyTime: variableTime(variable.modifiedAtMs),
  };
}

function metadataValue(variable: OpenedVariable): Struct {
  return new Struct("NomadVarMeta", metadataFields(variable), { text: variable.path });
}

function itemsValue(variable: OpenedVariable): Value {
  const { items } = variable;
  const metadata = fixed([], () => metadataValue(variable));
  const parent = (): Value =>
    new Struct("NomadVariable", { ...metadataFields(variable), Items: map }, { methods: { Metadata: metadata } });
  const map: Value = new TypedMap(
    items.map(([key, value]) => [key, itemValue(key, value)]),
    {
      zero: itemValue("", ""),
      methods: {
        Keys: fixed([], () => items.map(([key]) => key)),
        Values: fixed([], () => items.map(([, value]) => value)),
        Tuples: fixed([], () => items.map(([K, V]) => new Struct("NomadVarTuple", { K, V }))),
        ItemsMap: fixed([], () => stringMap(items)),
        Metadata: metadata,
        Parent: fixed([], parent),
      },
    },
  );
  return map;
}

export function variableFunctions(sources: Sources): FunctionTable {
  const list = (written: string, required: boolean): Value => {
    const prefix = ownPath(sources, written);
    const found = sources.ask({ kind: "variables", prefix, withItems: false });
    if (required && found?.length === 0) sources.waitFor(`any variable under ${prefix}`);
    return (found ?? []).map(metadataValue);
  };
  const lister = (required: boolean): FunctionTable[string] =>
    overloaded({ 0: () => list("", required), 1: fixed(["string"], (prefix) => list(prefix, required)) });

  return {
    nomadVar: fixed(["string"], (written) => {
      const path = ownPath(sources, written);
      const variable = findVariable(sources, path);
      if (variable === null) sources.waitFor(`variable ${path}`);
      return variable ? itemsValue(variable) : null;
    }),
    nomadVarExists: fixed(["string"], (path) => Boolean(findVariable(sources, ownPath(sources, path)))),
    nomadVarList: lister(false),
    nomadVarListSafe: lister(true),
  };
}
