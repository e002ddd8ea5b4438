import { readFileSync } from "node:fs";

/** Reads a list such as `22,8000-8010`. */
export function expandRanges(list: string): number[] {
  return list.split(",").flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  });
}

let allowed: number[] | undefined;

/** The processors that the agent may use. The region numbers them from 0, whatever their real ids are. */
export function allowedCores(): readonly number[] {
  allowed ??= expandRanges(/^Cpus_allowed_list:\s*(\S+)/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1] ?? "0");
  return allowed;
}

/** Writes cores as the kernel does, such as `0-2,7`. */
export function coreList(cores: readonly number[]): string {
  const ranges: { first: number; last: number }[] = [];
  for (const core of [...cores].sort((a, b) => a - b)) {
    const range = ranges.at(-1);
    if (range?.last === core - 1) range.last = core;
    else ranges.push({ first: core, last: core });
  }
  return ranges.map(({ first, last }) => (first === last ? `${first}` : `${first}-${last}`)).join(",");
}
