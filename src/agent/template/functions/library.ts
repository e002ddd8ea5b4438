import { closest, distance } from "fastest-levenshtein";
import { BUILTINS } from "../language/builtins.ts";
import { type FunctionTable, fixed, variadic } from "../language/signature.ts";
import type { Callable, Value } from "../language/value.ts";
import { COLLECTION_FUNCTIONS, createScratch } from "./collections.ts";
import { KEY_PAIR_FUNCTIONS, keyFunctions } from "./consul-keys.ts";
import { ENCODING_FUNCTIONS } from "./encodings.ts";
import { NUMBER_FUNCTIONS, SPRIG_NUMBER_FUNCTIONS } from "./numbers.ts";
import { REGEX_FUNCTIONS, SPRIG_REGEX_FUNCTIONS } from "./regex.ts";
import { SERVICE_GROUPINGS, serviceFunctions } from "./services.ts";
import { SOCKADDR_FUNCTIONS } from "./sockaddr.ts";
import type { Sources } from "./sources.ts";
import { SPRIG_COLLECTION_FUNCTIONS } from "./sprig-collections.ts";
import { SPRIG_TEXT_FUNCTIONS } from "./sprig-text.ts";
import { TEXT_FUNCTIONS } from "./text.ts";
import { TIME_FUNCTIONS } from "./time.ts";
import { variableFunctions } from "./variables.ts";
import { secretFunctions } from "./vault-secrets.ts";

const SPRIG_FUNCTIONS: FunctionTable = {
  ...SPRIG_TEXT_FUNCTIONS,
  ...SPRIG_NUMBER_FUNCTIONS,
  ...SPRIG_COLLECTION_FUNCTIONS,
  ...SPRIG_REGEX_FUNCTIONS,
  toJson: ENCODING_FUNCTIONS.toJSON,
  toPrettyJson: ENCODING_FUNCTIONS.toJSONPretty,
  toRawJson: ENCODING_FUNCTIONS.toUnescapedJSON,
  fromJson: ENCODING_FUNCTIONS.parseJSON,
};

const STANDALONE_FUNCTIONS: FunctionTable = {
  ...BUILTINS,
  ...TEXT_FUNCTIONS,
  ...NUMBER_FUNCTIONS,
  ...COLLECTION_FUNCTIONS,
  ...REGEX_FUNCTIONS,
  ...ENCODING_FUNCTIONS,
  ...TIME_FUNCTIONS,
  ...KEY_PAIR_FUNCTIONS,
  ...SERVICE_GROUPINGS,
  ...SOCKADDR_FUNCTIONS,
  ...Object.fromEntries(Object.entries(SPRIG_FUNCTIONS).map(([name, callable]) => [`sprig_${name}`, callable])),
};

const REFUSED = new Map([
  ["plugin", "a template cannot run programs"],
  ["writeToFile", "a template writes only its destination"],
  ["pkiCert", "there is no Vault to issue certificates"],
  ...["connect", "caLeaf", "caRoots"].map(
    (name) => [name, "only sidecars speak Connect; use a sidecar_service with upstreams"] as const,
  ),
]);

function taskFunctions(sources: Sources): FunctionTable {
  return {
    env: fixed(["string"], (name) => sources.env(name) ?? ""),
    envOrDefault: fixed(["string", "string"], (name, fallback) => sources.env(name) ?? fallback),
    mustEnv: fixed(["string"], (name) => {
      const value = sources.env(name);
      if (!value) throw new Error(`the environment variable ${name} is empty`);
      return value;
    }),
    file: fixed(["string"], (path) => {
      const content = sources.file(path);
      if (content === null) sources.waitFor(`file ${path}`);
      return content ?? "";
    }),
  };
}

function unknownFunction(name: string, known: string[]): Error {
  const refusal = REFUSED.get(name);
  if (refusal) return new Error(`function "${name}" is not supported: ${refusal}`);
  const nearest = known.includes(`sprig_${name}`) ? `sprig_${name}` : closest(name, known);
  const hint = nearest === `sprig_${name}` || distance(name, nearest) <= 2 ? `; did you mean "${nearest}"?` : "";
  return new Error(`function "${name}" is not defined${hint}`);
}

/** The functions of one rendering, as a look-up by name that throws for an unknown one. */
export function createLibrary(
  sources: Sources,
  renderNamed: (name: string, dot: Value) => string,
): (name: string) => Callable {
  const scratch = createScratch();
  const functions = new Map(
    Object.entries<Callable>({
      ...STANDALONE_FUNCTIONS,
      ...taskFunctions(sources),
      ...variableFunctions(sources),
      ...keyFunctions(sources),
      ...secretFunctions(sources),
      ...serviceFunctions(sources),
      scratch: fixed([], () => scratch),
      executeTemplate: variadic(["string"], "any", (name, [dot = null]) => renderNamed(name, dot)),
    }),
  );
  return (name) => {
    const found = functions.get(name);
    if (!found) throw unknownFunction(name, [...functions.keys()]);
    return found;
  };
}
