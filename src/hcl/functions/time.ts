import { parseDuration } from "../../model/job/duration.ts";
import { quote, ValueError } from "../error.ts";
import type { CallContext } from "../evaluation/scope.ts";
import { asString, mismatch, type Value } from "../values/value.ts";
import { type FunctionTable, fixed } from "./define.ts";

interface Timestamp {
  /** The time on the zone's wall clock, held in a date's UTC fields. */
  wall: Date;
  /** Such as "+02:00". */
  zone: string;
}

const RFC_3339 = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/;
const UTC = "+00:00";
const MONTHS = "January February March April May June July August September October November December".split(" ");
const DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

export const TIME_FUNCTIONS: FunctionTable = {
  formatdate: fixed([asString, asTimestamp], formatDate),
  timeadd: fixed([asTimestamp, asDurationNs], addDuration),
};

export function asDurationNs(value: Value): number {
  const ns = typeof value === "string" ? parseDuration(value) : value;
  if (typeof ns !== "number" || !Number.isInteger(ns)) throw mismatch('a duration such as "30s" or "1h30m"', value);
  return ns;
}

function asTimestamp(value: Value): Timestamp {
  const [, clock, fraction = "", zone = UTC] = RFC_3339.exec(asString(value)) ?? [];
  const wall = new Date(`${clock}${fraction}Z`);
  const exists = !Number.isNaN(wall.getTime()) && wall.toISOString().slice(0, 19) === clock;
  if (!exists) throw mismatch('a time such as "2030-01-31T12:00:00Z"', value);
  return { wall, zone: zone === "Z" ? UTC : zone };
}

function addDuration({ wall, zone }: Timestamp, ns: number): string {
  const later = new Date(wall.getTime() + ns / 1e6);
  return later.toISOString().replace(/\.\d+Z$/, zone === UTC ? "Z" : zone);
}

function formatDate(layout: string, timestamp: Timestamp, { budget }: CallContext): string {
  budget.spend(layout.length);
  const fields = dateFields(timestamp);
  return layout.replace(/''|'(?:[^']|'')*'?|([A-Za-z])\1*/g, (word) => {
    if (word === "''") return "'";
    if (word.startsWith("'")) return word.replace(/^'|'$/g, "").replaceAll("''", "'");
    const field = fields.get(word);
    if (field === undefined) throw new ValueError(`${quote(word)} is not a date field. Put text in single quotes.`);
    return field;
  });
}

function dateFields({ wall, zone }: Timestamp): Map<string, string> {
  const year = String(wall.getUTCFullYear()).padStart(4, "0");
  const month = MONTHS[wall.getUTCMonth()] ?? "";
  const day = DAYS[wall.getUTCDay()] ?? "";
  const hour = wall.getUTCHours();
  const half = hour < 12 ? "am" : "pm";
  const compactZone = zone.replace(":", "");
  const fields = new Map(
    Object.entries({
      YYYY: year,
      YY: year.slice(2),
      MMMM: month,
      MMM: month.slice(0, 3),
      EEEE: day,
      EEE: day.slice(0, 3),
      AA: half.toUpperCase(),
      aa: half,
      ZZZZZ: zone,
      ZZZZ: compactZone,
      ZZZ: zone === UTC ? "UTC" : compactZone,
      Z: zone === UTC ? "Z" : zone,
    }),
  );
  const numbers = {
    M: wall.getUTCMonth() + 1,
    D: wall.getUTCDate(),
    h: hour,
    H: hour % 12 || 12,
    m: wall.getUTCMinutes(),
    s: wall.getUTCSeconds(),
  };
  for (const [letter, number] of Object.entries(numbers)) {
    fields.set(letter, String(number)).set(letter.repeat(2), String(number).padStart(2, "0"));
  }
  return fields;
}
