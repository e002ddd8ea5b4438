import type { Value } from "./value.ts";

export type Term =
  | { readonly kind: "constant"; readonly value: Value }
  | { readonly kind: "dot" }
  | { readonly kind: "variable"; readonly name: string }
  | { readonly kind: "function"; readonly name: string }
  | { readonly kind: "parentheses"; readonly pipeline: Pipeline };

/** A term and the fields, keys or methods that follow it: `$x.A.B`. */
export interface Operand {
  readonly offset: number;
  readonly term: Term;
  readonly fields: readonly string[];
}

export interface Command {
  readonly head: Operand;
  readonly args: readonly Operand[];
}

export interface Pipeline {
  readonly offset: number;
  /** The variables before `:=` or `=`. Only a range may have two. */
  readonly variables: readonly string[];
  readonly declares: boolean;
  readonly commands: readonly Command[];
}

export interface Branch {
  readonly kind: "if" | "with" | "range";
  readonly offset: number;
  readonly pipeline: Pipeline;
  readonly body: Block;
  readonly otherwise: Block;
}

export type Statement =
  | Branch
  | { readonly kind: "text"; readonly offset: number; readonly text: string }
  | { readonly kind: "action"; readonly offset: number; readonly pipeline: Pipeline }
  | { readonly kind: "template"; readonly offset: number; readonly name: string; readonly pipeline: Pipeline | null }
  | { readonly kind: "break" | "continue"; readonly offset: number };

export type Block = readonly Statement[];

export interface ParsedTemplate {
  readonly source: string;
  readonly body: Block;
  readonly definitions: ReadonlyMap<string, Block>;
}
