import { bytesOf, textOf } from "./bytes.ts";
import { formatFloat } from "./float-format.ts";
import { Struct, type Value } from "./value.ts";

const ESCAPE = /\\(?:x([\da-fA-F]{2})|([0-3][0-7]{2})|u([\da-fA-F]{4})|U([\da-fA-F]{8})|(.))/g;

export const SIMPLE_ESCAPES = new Map([
  ["a", "\x07"],
  ["b", "\b"],
  ["f", "\f"],
  ["n", "\n"],
  ["r", "\r"],
  ["t", "\t"],
  ["v", "\v"],
  ["\\", "\\"],
]);

function resolveEscapes(literal: string, fromByte: (byte: number) => string): string {
  const quote = literal.charAt(0);
  return literal
    .slice(1, -1)
    .replace(ESCAPE, (whole, hex?: string, octal?: string, short?: string, long?: string, letter = "") => {
      if (hex) return fromByte(Number.parseInt(hex, 16));
      if (octal) return fromByte(Number.parseInt(octal, 8));
      const code = short ?? long;
      if (code) return String.fromCodePoint(Number.parseInt(code, 16));
      const character = letter === quote ? quote : SIMPLE_ESCAPES.get(letter);
      if (character === undefined) throw new Error(`unknown escape ${whole}`);
      return character;
    });
}

export function readString(literal: string): string {
  if (literal.startsWith("`")) return literal.slice(1, -1).replaceAll("\r", "");
  // Neighbouring byte escapes may together spell one character.
  return textOf(bytesOf(resolveEscapes(literal, (byte) => textOf(Buffer.of(byte)))));
}

export function readCharacter(literal: string): bigint {
  const [first, ...others] = resolveEscapes(literal, String.fromCharCode);
  const code = first?.codePointAt(0);
  if (code === undefined || others.length > 0) throw new Error(`malformed character constant ${literal}`);
  return BigInt(code);
}

const INTEGER = /^(?:0x[\da-f]+|0o[0-7]+|0b[01]+|0[0-7]*|[1-9]\d*)$/;
const DECIMAL_FLOAT = /^(?:(?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+)$/;
const HEX_FLOAT = /^0x([\da-f]*)(?:\.([\da-f]*))?p([+-]?\d+)$/;
const COMPLEX = /^(.*[^ep](?=[+-]))?(.+)i$/;

function readUnsigned(digits: string): bigint | number | null {
  if (INTEGER.test(digits)) return BigInt(digits.replace(/^0(?=\d)/, "0o"));
  if (DECIMAL_FLOAT.test(digits)) return Number(digits);
  const [, whole, fraction = "", exponent] = HEX_FLOAT.exec(digits) ?? [];
  if (whole === undefined) return null;
  return Number.parseInt(whole + fraction, 16) * 2 ** (Number(exponent) - 4 * fraction.length);
}

/** Go's syntax for an integer or a float. Null if it is neither, or does not fit in 64 bits. */
export function readReal(literal: string): bigint | number | null {
  const magnitude = readUnsigned(literal.toLowerCase().replace(/^[+-]|(?<=[^_])_(?=[\da-f])/g, ""));
  if (magnitude === null) return null;
  const value = literal.startsWith("-") ? -magnitude : magnitude;
  const fits = typeof value === "bigint" ? BigInt.asIntN(64, value) === value : Number.isFinite(value);
  return fits ? value : null;
}

export function readNumber(literal: string): Value {
  const read = (part: string): bigint | number => {
    const value = readReal(part);
    if (value === null) throw new Error(`bad number ${literal}`);
    return value;
  };
  const [, real = "0", imaginary] = COMPLEX.exec(literal) ?? [];
  if (imaginary === undefined) return read(literal);
  // No function computes with complex numbers, so all that one can do is be printed.
  const [realText, imaginaryText] = [real, imaginary].map((part) => formatFloat(Number(read(part)), "g"));
  return new Struct("complex128", {}, { text: `(${realText}+${imaginaryText}i)`.replace("+-", "-") });
}
