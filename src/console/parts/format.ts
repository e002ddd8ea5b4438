import { BYTES_PER_MB, NS_PER_MS } from "../../model/units.ts";

/** The server's clock may be so far ahead of the browser's. */
const CLOCK_SLACK_MS = 5000;

const figures = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const collator = new Intl.Collator("en", { numeric: true });

export function figure(amount: number): string {
  return figures.format(amount);
}

export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function cpuAmount(mhz: number): string {
  return mhz < 1000 ? `${Math.round(mhz)} MHz` : `${figure(mhz / 1000)} GHz`;
}

export function byteAmount(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${figure(bytes / 1024 ** power)} ${units[power]}`;
}

export function memoryAmount(mb: number): string {
  return byteAmount(mb * BYTES_PER_MB);
}

export function percent(part: number, whole: number): string {
  const share = whole > 0 ? (100 * part) / whole : 0;
  return share > 0 && share < 1 ? "<1%" : `${Math.round(share)}%`;
}

export function shortId(id: string): string {
  return id.slice(0, 8);
}

/** The API gives a time as nanoseconds or as text. */
export function dateOf(time: number | string): Date {
  return new Date(typeof time === "number" ? time / NS_PER_MS : time);
}

export function fromNow(date: Date): string {
  const minutes = Math.trunc((date.getTime() - Date.now()) / 60_000);
  if (minutes === 0) return date.getTime() - Date.now() > CLOCK_SLACK_MS ? "within a minute" : "just now";
  if (Math.abs(minutes) < 60) return relative.format(minutes, "minute");
  if (Math.abs(minutes) < 48 * 60) return relative.format(Math.trunc(minutes / 60), "hour");
  return relative.format(Math.trunc(minutes / (24 * 60)), "day");
}

/** Puts web-2 before web-10. */
export function byName(a: string, b: string): number {
  return collator.compare(a, b);
}
