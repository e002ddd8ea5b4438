import { NS_PER_MS } from "../units.ts";

export const SECOND_NS = 1000 * NS_PER_MS;
export const MINUTE_NS = 60 * SECOND_NS;
export const HOUR_NS = 60 * MINUTE_NS;

/** Just under what the 64-bit integers of Nomad's clients can hold: about 290 years. */
export const MAX_DURATION_NS = 9.2e18;

const UNIT_NS = new Map([
  ["ns", 1],
  ["us", 1000],
  ["µs", 1000],
  ["μs", 1000],
  ["ms", NS_PER_MS],
  ["s", SECOND_NS],
  ["m", MINUTE_NS],
  ["h", HOUR_NS],
]);

/** Rounds up, so that a duration above zero never becomes zero. */
export function toMs(ns: number): number {
  return Math.ceil(ns / NS_PER_MS);
}

export function toNs(ms: number): number {
  return Math.round(ms * NS_PER_MS);
}

/** Reads Go's syntax, such as "1h30m" or "-1.5s", into nanoseconds. Gives null for anything else. */
export function parseDuration(text: string): number | null {
  const unsigned = text.replace(/^[+-]/, "");
  if (unsigned === "0") return 0;

  const term = /(\d+(?:\.\d*)?|\.\d+)([^\d.]+)/y;
  let totalNs = 0;
  do {
    const [, amount, unit = ""] = term.exec(unsigned) ?? [];
    const unitNs = UNIT_NS.get(unit);
    if (unitNs === undefined) return null;
    totalNs += Math.round(Number(amount) * unitNs);
  } while (term.lastIndex < unsigned.length);

  if (totalNs > MAX_DURATION_NS) return null;
  return text.startsWith("-") ? 0 - totalNs : totalNs;
}

/** Prints a duration as Go does: "1h30m0s", "1.5s", "250ms". */
export function formatDuration(ns: number): string {
  if (ns < 0) return `-${formatDuration(-ns)}`;
  if (ns === 0) return "0s";
  if (ns < 1000) return `${ns}ns`;
  if (ns < NS_PER_MS) return `${ns / 1000}µs`;
  if (ns < SECOND_NS) return `${ns / NS_PER_MS}ms`;

  const hours = Math.floor(ns / HOUR_NS);
  const minutes = Math.floor((ns % HOUR_NS) / MINUTE_NS);
  const seconds = ((ns % MINUTE_NS) / SECOND_NS).toFixed(9).replace(/\.?0+$/, "");
  if (hours > 0) return `${hours}h${minutes}m${seconds}s`;
  return minutes > 0 ? `${minutes}m${seconds}s` : `${seconds}s`;
}
