import type { OpenedVariable } from "../../../model/protocol/lookup.ts";
import { type FunctionTable, fixed, variadic } from "../language/signature.ts";
import { type Dictionary, Struct, TypedMap, type Value } from "../language/value.ts";
import { locateInVault } from "../mirrored-paths.ts";
import type { Sources } from "./sources.ts";
import { findVariable } from "./variables.ts";

/** Templates written for either version of the engine work: the other version's keys can be asked for too. */
function secretValue(variable: OpenedVariable, versioned: boolean): Struct {
  const items: Dictionary = new Map(variable.items);
  const metadata = new Map<string, Value>([
    ["created_time", new Date(variable.modifiedAtMs).toISOString()],
    ["version", BigInt(variable.modifyIndex)],
  ]);
  const envelope: Dictionary = new Map([
    ["data", items],
    ["metadata", metadata],
  ]);
  const data = versioned ? new TypedMap(envelope, { unlisted: items }) : new TypedMap(items, { unlisted: envelope });
  return new Struct("Secret", { LeaseID: "", LeaseDuration: 0n, Renewable: false, Data: data });
}

export function secretFunctions(sources: Sources): FunctionTable {
  return {
    secret: variadic(["string"], "string", (written, parameters) => {
      if (parameters.length > 0) throw new Error("writing to Vault, as for dynamic secrets, is not supported");
      const { path, versioned } = locateInVault(written, "data");
      const variable = findVariable(sources, path);
      if (variable === null) sources.waitFor(`secret ${written} (variable ${path})`);
      return variable ? secretValue(variable, versioned) : null;
    }),
    secrets: fixed(["string"], (written) => {
      const prefix = `${locateInVault(written, "metadata").path}/`;
      const variables = sources.ask({ kind: "variables", prefix, withItems: false }) ?? [];
      const names = variables.map(({ path }) => path.slice(prefix.length).replace(/\/.*/, "/"));
      return [...new Set(names)].sort();
    }),
  };
}
