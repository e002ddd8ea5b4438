import { Failure } from "../failure.ts";
import { confirm } from "../terminal/confirm.ts";
import { printWarnings } from "../terminal/print.ts";

/** Those that D1, R2 and Durable Objects all take as a hint. */
export const LOCATIONS = ["wnam", "enam", "weur", "eeur", "apac", "oc"];

/** An entry of `REGIONS`, with its defaults. */
export interface RegionPlan {
  readonly name: string;
  readonly database: string;
  readonly bucket: string;
  readonly location: string | undefined;
}

export function checkLocation(location: unknown, source: string): void {
  if (location === undefined || LOCATIONS.some((known) => known === location)) return;
  throw new Failure(`${source} must be one of ${LOCATIONS.join(", ")}, not ${JSON.stringify(location)}.`);
}

/** Before anything of a new region is made. A terminal is asked, and a script is warned. */
export async function acceptNearHere({ name }: RegionPlan): Promise<void> {
  const notice = `Region ${name} has no location, so Cloudflare creates it near this machine, and it never moves.`;
  const advice = `To choose, give --location with one of ${LOCATIONS.join(", ")}.`;
  if (process.stdin.isTTY) await confirm(`${notice} ${advice} Create it near this machine?`, {});
  else printWarnings(`${notice}\n${advice}`);
}
