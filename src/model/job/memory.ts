import type { Resources } from "./job.ts";

/** What a task takes of its node's memory. Its secrets folder is kept there too. */
export function claimedMemoryMb({ MemoryMB, SecretsMB }: Resources): number {
  return MemoryMB + SecretsMB;
}
