// Times as people type them for `--since` and `--until`.
import { InvalidArgumentError } from "commander";
import { toMs } from "../model/job/duration.ts";
import { DAY_MS } from "../model/units.ts";
import { parseLongDuration } from "./option-values.ts";

const UNITS_MS = { second: 1000, minute: 60_000, hour: 3_600_000, day: DAY_MS, week: 7 * DAY_MS };
const COUNT_OF_UNITS = /^(\d{1,4}) ?([a-z]+?)s?$/;
const DAY_AND_TIME =
  /^(\d{4}-\d\d-\d\d|today|yesterday)?(?:(?:^|[t ])(\d\d?):(\d\d)(:\d\d)?(\.\d+)? ?(z|utc|[+-]\d\d:?\d\d)?)?$/;

/** A day, a minute or a second, from its first millisecond to its last. */
interface Span {
  readonly firstMs: number;
  readonly lastMs: number;
}

function durationMs(text: string): number | null {
  const ns = parseLongDuration(text);
  if (ns !== null) return ns >= 0 ? toMs(ns) : null;
  const [, count, word] = COUNT_OF_UNITS.exec(text) ?? [];
  // "mo" is the start of no unit, so nobody gets minutes for months.
  const unit = word && Object.entries(UNITS_MS).find(([name]) => name.startsWith(word));
  return unit ? Number(count) * unit[1] : null;
}

function localDate(nowMs: number, daysAgo: number): string {
  const now = new Date(nowMs);
  return new Date(Date.UTC(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo)).toISOString().slice(0, 10);
}

/** With no zone, it is the local one's. A time with no day is the latest that has been. */
function spanOf(text: string, nowMs: number): Span | null {
  const agoMs = text === "now" ? 0 : durationMs(text.replace(/^-| ago$/, ""));
  if (agoMs !== null) return { firstMs: nowMs - agoMs, lastMs: nowMs - agoMs };
  const [found, day, hour, minute, second = "", fraction = "", zone = ""] = DAY_AND_TIME.exec(text) ?? [];
  if (!found) return null;
  const date = day && /^\d/.test(day) ? day : localDate(nowMs, day === "yesterday" ? 1 : 0);
  // Date.parse would take 31 February for a day in March.
  if (!new Date(Date.parse(date) || 0).toISOString().startsWith(date)) return null;
  if (!hour) return { firstMs: Date.parse(`${date}T00:00`), lastMs: Date.parse(`${date}T23:59:59.999`) };

  const offset = /^[zu]/.test(zone) ? "Z" : zone.replace(/:?(\d\d)$/, ":$1");
  const firstMs = Date.parse(`${date}T${hour.padStart(2, "0")}:${minute}${second}${fraction}${offset}`);
  if (!day && firstMs > nowMs) return spanOf(`yesterday ${text}`, nowMs);
  const lengthMs = second ? UNITS_MS.second : UNITS_MS.minute;
  return { firstMs, lastMs: fraction ? firstMs : firstMs + lengthMs - 1 };
}

function moment(text: string, end: keyof Span): string {
  const at = new Date(spanOf(text.trim().toLowerCase(), Date.now())?.[end] ?? Number.NaN);
  if (at.getFullYear() > 0) return at.toISOString();
  throw new InvalidArgumentError('Give a time ago, as "12h" or "7d", or "yesterday", "22:00" or "2030-01-31 22:00".');
}

export function startOfMoment(text: string): string {
  return moment(text, "firstMs");
}

/** It takes in all of the day, minute or second that is named. */
export function endOfMoment(text: string): string {
  return moment(text, "lastMs");
}
