import { RETRY_AFTER_SECONDS } from "../../model/region-limits.ts";
import { overloadRefusal } from "../../region/overload.ts";
import { regionSetting } from "../../store/databases.ts";
import type { Env } from "../env.ts";

// Reads go straight to D1, where they queue with the region's commits. So each isolate remembers the overload that its
// reads, polls and writes have met, and for a moment refuses what can wait without asking anyone.

const overloadedUntilMs = new Map<string, number>();

export function isForNodes(path: string): boolean {
  return path.startsWith("/drover/v1/agent/");
}

export function noteOverload(region: string): void {
  overloadedUntilMs.set(region, Date.now() + RETRY_AFTER_SECONDS * 1000);
}

export function shedIfOverloaded(region: string): void {
  if (Date.now() < (overloadedUntilMs.get(region) ?? 0)) throw overloadRefusal("it has fallen behind");
}

/** What nodes and health checks read cannot wait. */
export function shedRead(path: string, env: Env, queried: string | undefined): void {
  if (!isForNodes(path) && path !== "/v1/agent/health") shedIfOverloaded(regionSetting(env, queried).name);
}
