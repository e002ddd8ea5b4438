import { BYTES_PER_STEP, checkListLength, checkTextLength, MAX_NESTING, MAX_RENDER_MS, MAX_STEPS } from "./limits.ts";
import type { Block, Branch, Command, Operand, ParsedTemplate, Pipeline, Statement } from "./syntax.ts";
import { located, TemplateError } from "./template-error.ts";
import {
  type Callable,
  entryOf,
  isTrue,
  methodOf,
  Struct,
  sortedEntries,
  typeNameOf,
  type Value,
  zeroOf,
} from "./value.ts";
import { display } from "./verbs.ts";

export interface EvaluationOptions {
  readonly functionNamed: (name: string) => Callable;
  readonly errorOnMissingKey: boolean;
}

/** An argument that is worked out only if it is needed. */
type LazyValue = () => Value;
type Flow = "next" | "break" | "continue";

/** One run of one named template. Inner variables come last. */
interface Frame {
  readonly variables: { readonly name: string; value: Value }[];
  output: string;
}

function* elementsOf(value: Value): Iterable<[Value, Value]> {
  if (typeof value === "bigint") for (let count = 0n; count < value; count++) yield [count, count];
  else if (Array.isArray(value)) for (const [position, element] of value.entries()) yield [BigInt(position), element];
  else if (value instanceof Map) yield* sortedEntries(value);
  else if (value !== null) throw new Error(`range cannot iterate over ${typeNameOf(value)}`);
}

/** One rendering of a template, within the limits. Its methods throw a `TemplateError`. */
export class Evaluator {
  readonly #template: ParsedTemplate;
  readonly #options: EvaluationOptions;
  readonly #deadlineMs = performance.now() + MAX_RENDER_MS;
  #frame: Frame = { variables: [], output: "" };
  #steps = 0;
  #depth = 0;

  constructor(template: ParsedTemplate, options: EvaluationOptions) {
    this.#template = template;
    this.#options = options;
  }

  render(dot: Value): string {
    return this.#renderBlock(this.#template.body, dot);
  }

  renderNamed(name: string, dot: Value): string {
    const block = this.#template.definitions.get(name);
    if (!block) throw new Error(`no template is named ${JSON.stringify(name)}`);
    if (++this.#depth > MAX_NESTING) throw new Error(`templates call each other more than ${MAX_NESTING} deep`);
    const output = this.#renderBlock(block, dot);
    this.#depth--;
    return output;
  }

  #renderBlock(block: Block, dot: Value): string {
    const caller = this.#frame;
    this.#frame = { variables: [{ name: "$", value: dot }], output: "" };
    this.#block(block, dot);
    const { output } = this.#frame;
    this.#frame = caller;
    return output;
  }

  #at<T>(offset: number, work: () => T, context?: string): T {
    return located(this.#template.source, offset, work, context);
  }

  #spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps > MAX_STEPS) throw new Error(`rendering takes more than ${MAX_STEPS} steps`);
    if (performance.now() > this.#deadlineMs) throw new Error(`rendering takes more than ${MAX_RENDER_MS} ms`);
  }

  #write(text: string): void {
    checkTextLength(this.#frame.output.length + text.length);
    this.#frame.output += text;
  }

  #block(block: Block, dot: Value): Flow {
    for (const statement of block) {
      const flow = this.#at(statement.offset, () => this.#statement(statement, dot));
      if (flow !== "next") return flow;
    }
    return "next";
  }

  #statement(statement: Statement, dot: Value): Flow {
    this.#spend(1);
    switch (statement.kind) {
      case "text":
        this.#write(statement.text);
        return "next";
      case "action": {
        const value = this.#pipeline(statement.pipeline, dot);
        if (statement.pipeline.variables.length === 0) this.#write(display(value ?? "<no value>"));
        return "next";
      }
      case "template":
        this.#write(this.renderNamed(statement.name, statement.pipeline && this.#pipeline(statement.pipeline, dot)));
        return "next";
      case "break":
      case "continue":
        return statement.kind;
      case "if":
      case "with":
      case "range":
        return this.#scoped(() => this.#branch(statement, dot));
    }
  }

  #scoped(work: () => Flow): Flow {
    const { variables } = this.#frame;
    const visible = variables.length;
    const flow = work();
    variables.length = visible;
    return flow;
  }

  #branch(branch: Branch, dot: Value): Flow {
    const value = this.#pipeline(branch.pipeline, dot);
    if (branch.kind === "range") return this.#range(branch, value) ? "next" : this.#block(branch.otherwise, dot);
    if (!isTrue(value)) return this.#block(branch.otherwise, dot);
    return this.#block(branch.body, branch.kind === "with" ? value : dot);
  }

  /** Whether there was anything to range over. */
  #range({ pipeline, body }: Branch, collection: Value): boolean {
    const [keyName, elementName] = [pipeline.variables.at(-2), pipeline.variables.at(-1)];
    if (keyName && typeof collection === "bigint") throw new Error("a range over an integer has only one variable");
    let ran = false;
    for (const [key, element] of elementsOf(collection)) {
      ran = true;
      this.#spend(1);
      if (keyName) this.#variable(keyName).value = key;
      if (elementName) this.#variable(elementName).value = element;
      if (this.#scoped(() => this.#block(body, element)) === "break") break;
    }
    return ran;
  }

  #variable(name: string): { value: Value } {
    const variable = this.#frame.variables.findLast((candidate) => candidate.name === name);
    if (!variable) throw new Error(`undefined variable ${name}`);
    return variable;
  }

  #pipeline({ commands, variables, declares }: Pipeline, dot: Value): Value {
    let piped: Value[] = [];
    for (const command of commands) piped = [this.#command(command, dot, piped)];
    const value = piped[0] ?? null;
    for (const name of variables) {
      if (declares) this.#frame.variables.push({ name, value });
      else this.#variable(name).value = value;
    }
    return value;
  }

  #command({ head, args }: Command, dot: Value, piped: Value[]): Value {
    const written = args.map((operand) => () => this.#operand(operand, dot, []));
    return this.#operand(head, dot, [...written, ...piped.map((value) => () => value)]);
  }

  /** The arguments go to the last thing in the chain. */
  #operand(operand: Operand, dot: Value, args: LazyValue[]): Value {
    const { offset, fields } = operand;
    return this.#at(offset, () => {
      let value = this.#term(operand, dot, fields.length === 0 ? args : []);
      for (const [position, name] of fields.entries()) {
        value = this.#field(offset, value, name, position === fields.length - 1 ? args : []);
      }
      return value;
    });
  }

  #term({ term, offset }: Operand, dot: Value, args: LazyValue[]): Value {
    if (term.kind === "function") {
      if (term.name === "and" || term.name === "or") return this.#firstDecisive(term.name, args);
      return this.#call(offset, term.name, this.#options.functionNamed(term.name), args);
    }
    if (args.length > 0) throw new Error("only a function can be given arguments");
    switch (term.kind) {
      case "constant":
        return term.value;
      case "dot":
        return dot;
      case "variable":
        return this.#variable(term.name).value;
      case "parentheses":
        return this.#pipeline(term.pipeline, dot);
    }
  }

  #firstDecisive(name: "and" | "or", args: LazyValue[]): Value {
    if (args.length === 0) throw new Error(`${name}: wrong number of arguments: want at least 1, got 0`);
    let value: Value = null;
    for (const argument of args) {
      value = argument();
      if (isTrue(value) === (name === "or")) break;
    }
    return value;
  }

  #call(offset: number, name: string, callable: Callable, args: LazyValue[]): Value {
    const values = args.map((argument) => argument());
    const result = this.#at(offset, () => callable(values), `${name}: `);
    if (typeof result === "string") checkTextLength(result.length);
    if (Array.isArray(result)) checkListLength(result.length);
    const bytes = typeof result === "string" ? result.length : Array.isArray(result) ? result.length * 8 : 0;
    this.#spend(1 + bytes / BYTES_PER_STEP);
    return result;
  }

  #field(offset: number, receiver: Value, name: string, args: LazyValue[]): Value {
    const method = methodOf(receiver, name);
    if (method) return this.#call(offset, name, method, args);
    if (args.length > 0) throw new Error(`${name} is not a method, but has arguments`);

    const found = receiver instanceof Map ? entryOf(receiver, name) : undefined;
    if (found !== undefined) return found;
    if (receiver === null || receiver instanceof Map) {
      if (this.#options.errorOnMissingKey) throw new Error(`no entry for key ${JSON.stringify(name)}`);
      return receiver && zeroOf(receiver);
    }
    const field = receiver instanceof Struct ? receiver.fields.get(name) : undefined;
    if (field !== undefined) return field;
    throw new TemplateError(this.#template.source, offset, `${typeNameOf(receiver)} has no field ${name}`);
  }
}
