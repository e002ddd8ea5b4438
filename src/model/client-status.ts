import type { AllocationStub } from "./replies/allocation.ts";

export function isLive({ ClientStatus }: AllocationStub): boolean {
  return ClientStatus === "running" || ClientStatus === "pending";
}
