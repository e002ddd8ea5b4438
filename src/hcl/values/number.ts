import { quote, ValueError, ValueLimitError } from "../error.ts";
import { MAX_NUMBER_LENGTH } from "../limits.ts";

/** A whole number too long for a double, such as a chat channel's id, keeps its digits as a bigint. */
export function parseNumber(text: string): number | bigint {
  if (text.length > MAX_NUMBER_LENGTH) {
    throw new ValueLimitError(`This number is longer than the limit of ${MAX_NUMBER_LENGTH} characters.`);
  }
  if (!/^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/.test(text)) {
    throw new ValueError(`Expected a number, but got ${quote(text)}.`);
  }
  const number = finite(Number(text));
  return /^[+-]?\d+$/.test(text) ? narrow(BigInt(text)) : number;
}

export function narrow(whole: bigint): number | bigint {
  const number = finite(Number(whole));
  return Number.isSafeInteger(number) ? number : whole;
}

export function finite(number: number): number {
  if (!Number.isFinite(number)) throw new ValueError("This is not a finite number.");
  return number;
}

/** HCL's arithmetic is far more exact than a double's. Removing the noise makes 0.1 + 0.2 give 0.3 here too. */
export function withoutRoundingNoise(result: number): number {
  if (Number.isInteger(finite(result))) return result;
  const short = Number(result.toPrecision(12));
  return Math.abs(short - result) <= Math.abs(result) * 1e-14 ? short : result;
}

/** Plain decimal digits, never an exponent. */
export function formatNumber(number: number | bigint): string {
  const text = String(number);
  if (!text.includes("e")) return text;
  const [mantissa = "", exponentText] = text.split("e");
  const exponent = Number(exponentText);
  const sign = number < 0 ? "-" : "";
  const digits = mantissa.replace(/[-.]/g, "");
  return sign + (exponent < 0 ? `0.${"0".repeat(-exponent - 1)}${digits}` : digits.padEnd(exponent + 1, "0"));
}
