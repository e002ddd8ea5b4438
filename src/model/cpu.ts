import type { NodeFingerprint } from "./protocol/registration.ts";

export function mhzPerCore({ capacity }: Pick<NodeFingerprint, "capacity">): number {
  return capacity.cpuMhz / Math.max(1, capacity.cores);
}
