import { quote, ValueError } from "../error.ts";
import { MAX_NUMBER_LENGTH } from "../limits.ts";
import { finite, narrow, withoutRoundingNoise } from "../values/number.ts";
import { asInteger, asList, asNumber, asString } from "../values/value.ts";
import { type FunctionTable, fixed, variadic } from "./define.ts";

const DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

export const NUMBER_FUNCTIONS: FunctionTable = {
  abs: fixed([asNumber], Math.abs),
  ceil: fixed([asNumber], Math.ceil),
  floor: fixed([asNumber], Math.floor),
  log: fixed([asNumber, asNumber], (number, base) => finite(Math.log(number) / Math.log(base))),
  max: variadic(1, asNumber, (numbers) => numbers.reduce((a, b) => Math.max(a, b))),
  min: variadic(1, asNumber, (numbers) => numbers.reduce((a, b) => Math.min(a, b))),
  parseint: fixed([asString, asInteger], parseInteger),
  pow: fixed([asNumber, asNumber], (base, exponent) => finite(base ** exponent)),
  signum: fixed([asNumber], Math.sign),
  sum: fixed([asList], (items) => items.map(asNumber).reduce((a, b) => withoutRoundingNoise(a + b), 0)),
};

function parseInteger(text: string, base: number): number | bigint {
  if (base < 2 || base > DIGITS.length) throw new ValueError(`The base must be from 2 to ${DIGITS.length}.`);
  const invalid = (): ValueError => new ValueError(`${quote(text)} is not a whole number in base ${base}.`);
  const digits = text.replace(/^[+-]/, "");
  if (digits === "" || digits.length > MAX_NUMBER_LENGTH) throw invalid();
  let total = 0n;
  for (const character of base <= 36 ? digits.toLowerCase() : digits) {
    const digit = DIGITS.indexOf(character);
    if (digit < 0 || digit >= base) throw invalid();
    total = total * BigInt(base) + BigInt(digit);
  }
  return narrow(text.startsWith("-") ? -total : total);
}
