// Converters for the values of settings. Those of `hcl/values/value.ts`, such as `asBool`, serve too.
import type { ZodType } from "zod";
import { expandRanges } from "../../agent/machine/cores.ts";
import { quote, ValueError } from "../../hcl/error.ts";
import { asInteger, asList, asNumber, asString, mismatch, type Value } from "../../hcl/values/value.ts";
import { durationNs, portList, portNumber } from "../option-values.ts";
import type { Convert } from "./settings.ts";

export function asAmount(value: Value): number {
  const amount = asInteger(value);
  if (amount < 0 || amount > 2 ** 40) throw mismatch("a whole number from 0 to 2^40", value);
  return amount;
}

/** As in Nomad, 0 leaves a size to be detected. */
export function asSize(value: Value): number | undefined {
  return asAmount(value) || undefined;
}

export function asPercent(value: Value): number {
  const percent = asNumber(value);
  if (percent < 0 || percent > 100) throw mismatch("a percentage from 0 to 100", value);
  return percent;
}

export function asDurationNs(value: Value): number {
  return durationNs(asString(value));
}

/** As in Nomad, 0 leaves the default. */
export function asPort(value: Value): number | undefined {
  return portNumber(asString(value)) || undefined;
}

export function asPorts(value: Value): number[] {
  return value === "" ? [] : portList(asString(value));
}

/** As in Nomad, an empty text leaves the default. */
export function asCores(value: Value): number[] | undefined {
  const ranges = asString(value).replaceAll(" ", "");
  if (ranges === "") return undefined;
  const isRange = (range: string): boolean => /^\d{1,4}(-\d{1,4})?$/.test(range) && expandRanges(range).length > 0;
  if (!ranges.split(",").every(isRange)) throw mismatch('cores such as "0-3,7"', value);
  return expandRanges(ranges);
}

/** A list, or one text with commas, as `client.options` has them. */
export function asNames(value: Value): string[] {
  const names = typeof value === "string" ? value.split(",") : asList(value).map(asString);
  return names.map((name) => name.trim()).filter((name) => name !== "");
}

/** Text that the server would check. As in Nomad, an empty one leaves the default. */
export function textThat(schema: ZodType<string>): Convert<string | undefined> {
  return (value) => {
    const text = asString(value);
    if (text === "") return undefined;
    const [issue] = schema.safeParse(text).error?.issues ?? [];
    if (issue) throw new ValueError(`${quote(text)} is not valid: ${issue.message}.`);
    return text;
  };
}
