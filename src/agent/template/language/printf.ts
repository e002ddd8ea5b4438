import { checkTextLength } from "./limits.ts";
import { typeNameOf, type Value } from "./value.ts";
import { display, formatValue } from "./verbs.ts";

const DIRECTIVE = /%([-+# 0]*)((?:\[\d+\])?\*|\d+)?(?:\.((?:\[\d+\])?\*|\d*))?(\[\d+\])?(.?)/gsu;
const MAX_WIDTH = 1_000_000;

/** The arguments of one `printf`, taken in order or by `[n]`. */
class Operands {
  readonly #values: Value[];
  #next = 0;
  #reordered = false;

  constructor(values: Value[]) {
    this.#values = values;
  }

  take(selector = ""): Value | undefined {
    if (selector.startsWith("[")) {
      this.#next = Number.parseInt(selector.slice(1), 10) - 1;
      this.#reordered = true;
    }
    return this.#values[this.#next++];
  }

  /** A width or a precision, written out or given by `*`. */
  size(written: string | undefined): number | undefined {
    if (written === undefined) return undefined;
    const value = written.endsWith("*") ? this.take(written) : BigInt(written);
    if (typeof value !== "bigint" || Math.abs(Number(value)) > MAX_WIDTH) {
      throw new Error(`a width or precision must be an integer up to ${MAX_WIDTH}`);
    }
    return Number(value);
  }

  unused(): Value[] {
    return this.#reordered ? [] : this.#values.slice(this.#next);
  }
}

/** Go's `fmt.Sprintf`, which notes most mistakes in its output and carries on. */
export function sprintf(format: string, values: Value[]): string {
  const operands = new Operands(values);
  let length = 0;
  const text = format.replace(
    DIRECTIVE,
    (_, flags: string, widthText?: string, precisionText?: string, selector?: string, verb = "") => {
      const width = operands.size(widthText) ?? 0;
      const precision = operands.size(precisionText);
      if (verb === "%") return "%";
      if (verb === "") return "%!(NOVERB)";
      const value = operands.take(selector);
      if (value === undefined) return `%!${verb}(${selector ? "BADINDEX" : "MISSING"})`;
      const formatted = formatValue(value, {
        verb,
        flags: width < 0 ? `${flags}-` : flags,
        width: Math.abs(width) || undefined,
        precision: precision !== undefined && precision >= 0 ? precision : undefined,
      });
      length += formatted.length;
      checkTextLength(length);
      return formatted;
    },
  );
  const extra = operands.unused().map((value) => (value === null ? "<nil>" : `${typeNameOf(value)}=${display(value)}`));
  return extra.length > 0 ? `${text}%!(EXTRA ${extra.join(", ")})` : text;
}

/** Go's `fmt.Sprint`: a space goes between two operands when neither is a string. */
export function sprint(values: Value[]): string {
  return values
    .map((value, position) => {
      const spaced = position > 0 && typeof value !== "string" && typeof values[position - 1] !== "string";
      return (spaced ? " " : "") + display(value);
    })
    .join("");
}
