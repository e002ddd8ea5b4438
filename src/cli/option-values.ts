import { InvalidArgumentError } from "commander";
import { HOUR_NS, parseDuration } from "../model/job/duration.ts";
import { OUTCOME_KINDS, type OutcomeKind } from "../model/outcome.ts";
import { Failure } from "./failure.ts";

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

export function portNumber(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError("Give a port up to 65535.");
  return Number(text);
}

export function portList(text: string): number[] {
  return text.split(",").flatMap((range) => {
    const [first = 0, last = first, extra] = range.split("-").map((port) => portNumber(port.trim()));
    if (first < 1 || last < first || extra !== undefined) throw new InvalidArgumentError("Give it as 22,8000-8010.");
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  });
}

export function durationNs(text: string): number {
  const ns = parseDuration(text);
  if (ns === null || ns <= 0) throw new InvalidArgumentError('Give a duration above zero, such as "90s" or "1h30m".');
  return ns;
}

/** As `parseDuration`, with days as well: "7d" or "1d12h". */
export function parseLongDuration(text: string): number | null {
  const [, days = "0", rest = ""] = /^(?:(\d{1,4})d)?(.*)$/s.exec(text) ?? [];
  const restNs = parseDuration(rest || (text && "0"));
  return restNs === null ? null : Number(days) * 24 * HOUR_NS + restNs;
}

export function httpUrl(text: string): string {
  if (!/^https?:\/\//.test(text) || !URL.canParse(text)) {
    throw new InvalidArgumentError("Give a URL, such as http://127.0.0.1:4646.");
  }
  return text;
}

export function textEncoding(text: string): string {
  try {
    return new TextDecoder(text).encoding;
  } catch {
    throw new InvalidArgumentError("Give an encoding, such as windows-1252 or shift_jis.");
  }
}

/** For a flag that may be given many times, each with outcomes separated by commas. */
export function outcomeKinds(text: string, earlier: OutcomeKind[] = []): OutcomeKind[] {
  const kinds = text.split(",").map((word) => OUTCOME_KINDS.find((kind) => kind === word.trim()));
  if (kinds.every((kind) => kind !== undefined)) return [...earlier, ...kinds];
  throw new InvalidArgumentError(`Give one or more of: ${OUTCOME_KINDS.join(", ")}.`);
}

/** For a flag that may be given many times. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** For a flag that may be given many times, each as `KEY=VALUE`. */
export function keyValues(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Give it as KEY=VALUE.");
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
}

/** For arguments that are each `KEY=VALUE`. */
export function keyValueArguments(args: string[]): Record<string, string> {
  const malformed = args.find((arg) => arg.indexOf("=") < 1);
  if (malformed !== undefined) throw new Failure(`"${malformed}" is not of the form KEY=VALUE.`);
  return args.reduce<Record<string, string>>((pairs, arg) => keyValues(arg, pairs), {});
}
