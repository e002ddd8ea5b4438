import { Cron } from "croner";
import { DAY_MS } from "../units.ts";
import type { PeriodicConfig } from "./job.ts";
import { MAX_PATTERN_LENGTH } from "./limits.ts";

/** Croner knows days and months by their first three letters only. */
const LONG_NAME =
  /(sun|mon|tues|wednes|thurs|fri|satur)day|january|february|march|april|june|july|august|(septem|octo|novem|decem)ber/gi;

/** The offset of a time zone's clocks from UTC at an instant. */
type OffsetMs = (atMs: number) => number;

/**
 * The first launch strictly after `afterMs`, or null if there is none. It does not look at `Enabled`.
 * As in Nomad, a time that daylight saving skips gets no launch, and one that it repeats gets two.
 */
export function nextLaunchMs(periodic: PeriodicConfig, afterMs: number): number | null {
  const offsetMs = zoneOffset(periodic.TimeZone);
  const expressions = periodic.Spec === "" ? periodic.Specs : [periodic.Spec];
  const launches = expressions.flatMap((expression) => nextInZone(parseCron(expression), offsetMs, afterMs) ?? []);
  return launches.length > 0 ? Math.min(...launches) : null;
}

/** Why `expression` is not a cron expression, or null if it is one. */
export function cronFault(expression: string): string | null {
  try {
    parseCron(expression);
    return null;
  } catch (error) {
    return (error as Error).message.replace(/^CronPattern: /, "");
  }
}

export function isTimeZone(name: string): boolean {
  try {
    zoneOffset(name);
    return true;
  } catch {
    return false;
  }
}

/** The result reads its fields as UTC. Croner's own time zones treat daylight saving otherwise than Nomad does. */
function parseCron(expression: string): Cron {
  if (expression.length > MAX_PATTERN_LENGTH) throw new Error(`it is longer than ${MAX_PATTERN_LENGTH} characters`);
  // Croner would read a text with a colon as a date.
  if (expression.includes(":")) throw new Error("contains illegal characters");
  const fields = expression
    .replace(LONG_NAME, (name) => name.slice(0, 3))
    .trim()
    .split(/\s+/);
  // Nomad's sixth field is the year, where Croner's six start with the second.
  if (fields.length === 6) fields.unshift("0");
  return new Cron(fields.join(" "), { utcOffset: 0, sloppyRanges: true });
}

/** Walks forward through stretches of time in which the zone's offset is constant. */
function nextInZone(cron: Cron, offsetMs: OffsetMs, afterMs: number): number | null {
  for (let fromMs = afterMs; ; ) {
    const offset = offsetMs(fromMs + 1);
    const wallClock = cron.nextRun(new Date(fromMs + offset));
    const launchMs = wallClock === null ? Number.POSITIVE_INFINITY : wallClock.getTime() - offset;
    const horizonMs = Math.min(launchMs, fromMs + DAY_MS);

    if (offsetMs(horizonMs) !== offset) fromMs = lastMomentOf(offset, offsetMs, fromMs + 1, horizonMs);
    else if (wallClock === null) return null;
    else if (horizonMs === launchMs) return launchMs;
    // A change of offset can matter only within a day of the start or of the launch.
    else fromMs = Math.max(horizonMs, launchMs - DAY_MS);
  }
}

function lastMomentOf(offset: number, offsetMs: OffsetMs, insideMs: number, outsideMs: number): number {
  if (outsideMs - insideMs <= 1) return insideMs;
  const middleMs = Math.floor((insideMs + outsideMs) / 2);
  return offsetMs(middleMs) === offset
    ? lastMomentOf(offset, offsetMs, middleMs, outsideMs)
    : lastMomentOf(offset, offsetMs, insideMs, middleMs);
}

function zoneOffset(timeZone: string): OffsetMs {
  if (timeZone === "UTC") return () => 0;
  const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  return (atMs) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(atMs)) ?? [];
    return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  };
}

export function periodicChildId(parentId: string, seconds: number): string {
  return `${parentId}/periodic-${seconds}`;
}

/** What the id of a periodic job's child says, or null for any other job's. */
export function launchOf(jobId: string): { parentId: string; atMs: number } | null {
  const [, parentId, seconds] = /^(.+)\/periodic-(\d{1,12})$/.exec(jobId) ?? [];
  return parentId === undefined ? null : { parentId, atMs: Number(seconds) * 1000 };
}

/** Whether a dispatch or a launch could have made a job of this id. */
export function isChildId(jobId: string): boolean {
  return jobId.includes("/dispatch-") || jobId.includes("/periodic-");
}

/** Whether it is an id as a dispatch gives them out. Nobody can know one beforehand. */
export function isDispatchedId(jobId: string): boolean {
  return /\/dispatch-(.*-)?\d+-[0-9a-f]{8}$/.test(jobId);
}
