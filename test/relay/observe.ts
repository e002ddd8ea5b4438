import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { until } from "../support/until.ts";

const STEADY_READINGS = 8;

/** With `holdsOpen`, shows from outside what an agent is doing for a client. */
export function bytesReadBy(pid: number) {
  return Number(/^rchar: (\d+)/m.exec(readFileSync(`/proc/${pid}/io`, "utf8"))?.[1]);
}

export function holdsOpen(pid: number, path: string) {
  return readdirSync(`/proc/${pid}/fd`).some((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`) === path);
}

/** Waits until a count of bytes has all but stopped growing, and gives it. */
export async function plateau(measure: () => number) {
  const readings: number[] = [];
  await until("the flow stalls", () => {
    readings.push(measure());
    return (readings.at(-1) ?? 0) - (readings.at(-STEADY_READINGS) ?? Number.NEGATIVE_INFINITY) < 10_000;
  });
  return measure();
}
