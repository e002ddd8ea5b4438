import { uptime } from "node:os";
import { identify } from "./processes.ts";

export const BOOT_ID = identify(process.pid)?.bootId ?? "";

/**
 * The clock for every wait that is saved. Nobody can set it, and unlike `performance.now()` it means the same to the
 * next agent, for as long as `BOOT_ID` stays the same.
 */
export function uptimeMs(): number {
  return Math.round(uptime() * 1000);
}
