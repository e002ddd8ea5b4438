import type { HclFunction } from "../evaluation/scope.ts";
import { convert, type Type } from "../values/type.ts";
import { asIs, type FunctionTable, fixed } from "./define.ts";

export const CONVERSION_FUNCTIONS: FunctionTable = {
  tobool: convertingTo({ kind: "bool" }),
  tolist: convertingTo({ kind: "list", element: { kind: "any" } }),
  tomap: convertingTo({ kind: "map", element: { kind: "any" } }),
  tonumber: convertingTo({ kind: "number" }),
  toset: convertingTo({ kind: "set", element: { kind: "any" } }),
  tostring: convertingTo({ kind: "string" }),
};

function convertingTo(type: Type): HclFunction {
  return fixed([asIs], (value) => convert(value, type));
}
