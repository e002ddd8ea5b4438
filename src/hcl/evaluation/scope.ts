import type { Expression } from "../syntax/tree.ts";
import type { Value } from "../values/value.ts";
import type { Budget } from "./budget.ts";

/** The machine that a job file is read on. What is left out, the functions that need it refuse. */
export interface FileAccess {
  /** Gets the path as the job file wrote it, and throws if there is no such file. */
  readFile?: (path: string) => string | Uint8Array;
  /** Every file below a directory, at any depth, as paths relative to it with "/" between names. */
  listFiles?: (directory: string) => string[];
  workingDirectory?: string;
  homeDirectory?: string;
}

export interface CallContext {
  budget: Budget;
  files: FileAccess;
}

export interface HclFunction {
  minArgs: number;
  maxArgs: number;
  call: (args: Value[], context: CallContext) => Value;
}

/** A root such as `local`, whose members are worked out when first asked for. */
export interface Namespace {
  /** What a member is called in messages. */
  noun: string;
  members: ReadonlyMap<string, () => Value>;
}

/** A name bound by a `for` or a dynamic block. Inner ones hide outer ones. */
interface Binding {
  name: string;
  value: Value;
  outer: Binding | undefined;
}

export interface Scope extends CallContext {
  /** Works out an expression of any kind, so that each kind's file need not import the others. Call `evaluate`. */
  compute: (expression: Expression, scope: Scope) => Value;
  functions: ReadonlyMap<string, HclFunction>;
  namespaces: ReadonlyMap<string, Namespace>;
  /** Whether an unknown name, such as `node.pool`, is kept as text for a node to fill in, rather than refused. */
  keepsUnknownNames: boolean;
  binding: Binding | undefined;
}

export function bind(scope: Scope, name: string, value: Value): Scope {
  return { ...scope, binding: { name, value, outer: scope.binding } };
}

export function boundValue(scope: Scope, name: string): Value | undefined {
  for (let binding = scope.binding; binding; binding = binding.outer) {
    if (binding.name === name) return binding.value;
  }
  return undefined;
}
