import { readReal } from "../language/literals.ts";
import { type FunctionTable, fixed, variadic } from "../language/signature.ts";
import { type Callable, unwrapText, type Value } from "../language/value.ts";

const BOOLEANS = new Map([
  ...["1", "t", "T", "true", "TRUE", "True"].map((text) => [text, true] as const),
  ...["", "0", "f", "F", "false", "FALSE", "False"].map((text) => [text, false] as const),
]);

function decimalInteger(text: string): bigint | null {
  const value = /^[+-]?\d{1,64}$/.test(text) ? BigInt(text) : null;
  return value !== null && BigInt.asIntN(64, value) === value ? value : null;
}

function decimalFloat(text: string): number | null {
  return /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(text) ? Number(text) : null;
}

function required<T>(value: T | null | undefined, what: string): T {
  if (value === null || value === undefined) throw new Error(`the text is not ${what}`);
  return value;
}

export function readInteger(text: string): bigint {
  return required(decimalInteger(text || "0"), "a 64-bit integer");
}

function divisor(value: bigint): bigint {
  if (value === 0n) throw new Error("division by zero");
  return value;
}

type Operation<T> = (left: T, right: T) => T;

/** The piped value, which comes last, is the left operand. Two integers give an integer. */
function arithmetic(onIntegers: Operation<bigint>, onFloats: Operation<number>): Callable {
  return fixed(["number", "number"], (right, left) =>
    typeof left === "bigint" && typeof right === "bigint"
      ? BigInt.asIntN(64, onIntegers(left, right))
      : onFloats(Number(left), Number(right)),
  );
}

const INTEGER = {
  add: (left, right) => left + right,
  subtract: (left, right) => left - right,
  multiply: (left, right) => left * right,
  divide: (left, right) => left / divisor(right),
  modulo: (left, right) => left % divisor(right),
  minimum: (left, right) => (left - right < 0n ? left : right),
  maximum: (left, right) => (left - right > 0n ? left : right),
} satisfies Record<string, Operation<bigint>>;

const FLOAT = {
  add: (left, right) => left + right,
  subtract: (left, right) => left - right,
  multiply: (left, right) => left * right,
  divide: (left, right) => left / right,
  minimum: (left, right) => Math.min(left, right),
  maximum: (left, right) => Math.max(left, right),
} satisfies Record<string, Operation<number>>;

export const NUMBER_FUNCTIONS: FunctionTable = {
  add: arithmetic(INTEGER.add, FLOAT.add),
  subtract: arithmetic(INTEGER.subtract, FLOAT.subtract),
  multiply: arithmetic(INTEGER.multiply, FLOAT.multiply),
  divide: arithmetic(INTEGER.divide, FLOAT.divide),
  modulo: arithmetic(INTEGER.modulo, () => {
    throw new Error("expected two integers");
  }),
  minimum: arithmetic(INTEGER.minimum, FLOAT.minimum),
  maximum: arithmetic(INTEGER.maximum, FLOAT.maximum),
  parseBool: fixed(["string"], (text) => required(BOOLEANS.get(text), "a boolean")),
  parseFloat: fixed(["string"], (text) => required(decimalFloat(text || "0"), "a number")),
  parseInt: fixed(["string"], readInteger),
  parseUint: fixed(["string"], (text) =>
    required(/^[+-]/.test(text) ? null : readInteger(text), "an unsigned integer"),
  ),
};

/** Sprig converts anything to a number, and what is not one to zero. */
function looseInteger(operand: Value): bigint {
  const value = unwrapText(operand);
  const number = typeof value === "string" ? readReal(value) : value;
  if (typeof number === "bigint") return number;
  return typeof number === "number" && Number.isFinite(number) ? BigInt(Math.trunc(number)) : BigInt(number === true);
}

function looseFloat(operand: Value): number {
  const value = unwrapText(operand);
  if (typeof value === "string") return decimalFloat(value) ?? 0;
  return typeof value === "object" ? 0 : Number(value);
}

function foldIntegers(operation: Operation<bigint>): Callable {
  const wrapping: Operation<bigint> = (left, right) => BigInt.asIntN(64, operation(left, right));
  return variadic(["any"], "any", (first, others) => others.map(looseInteger).reduce(wrapping, looseInteger(first)));
}

/** Sprig computes with decimals, so 0.1 + 0.2 is 0.3. Rounding to 15 digits comes to the same. */
function foldFloats(operation: Operation<number>): Callable {
  return variadic(["any"], "any", (first, others) =>
    Number(others.map(looseFloat).reduce(operation, looseFloat(first)).toPrecision(15)),
  );
}

function round(value: Value, places: number): number {
  const scaled = looseFloat(value) * 10 ** places;
  return (Math.sign(scaled) * Math.round(Math.abs(scaled))) / 10 ** places;
}

export const SPRIG_NUMBER_FUNCTIONS: FunctionTable = {
  int: fixed(["any"], looseInteger),
  int64: fixed(["any"], looseInteger),
  float64: fixed(["any"], looseFloat),
  atoi: fixed(["string"], (text) => decimalInteger(text) ?? 0n),
  add1: fixed(["any"], (value) => looseInteger(value) + 1n),
  add: foldIntegers(INTEGER.add),
  sub: foldIntegers(INTEGER.subtract),
  mul: foldIntegers(INTEGER.multiply),
  div: foldIntegers(INTEGER.divide),
  mod: foldIntegers(INTEGER.modulo),
  min: foldIntegers(INTEGER.minimum),
  max: foldIntegers(INTEGER.maximum),
  addf: foldFloats(FLOAT.add),
  subf: foldFloats(FLOAT.subtract),
  mulf: foldFloats(FLOAT.multiply),
  divf: foldFloats(FLOAT.divide),
  minf: foldFloats(FLOAT.minimum),
  maxf: foldFloats(FLOAT.maximum),
  floor: fixed(["any"], (value) => Math.floor(looseFloat(value))),
  ceil: fixed(["any"], (value) => Math.ceil(looseFloat(value))),
  round: fixed(["any", "int"], round),
};
