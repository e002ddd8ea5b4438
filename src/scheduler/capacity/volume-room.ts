// Any number of allocations may write to a volume, unless one of them is to be its single writer.

import { volumeName, wantsToBeOnlyWriter } from "../../model/job/volume-requests.ts";
import type { NodeFacts } from "../../model/node.ts";
import type { Shortage } from "../../model/reasons.ts";
import { dynamicVolumeOn, keepsVolumes } from "../../model/volume.ts";
import type { Shape, VolumeNeed } from "./demand.ts";
import type { Total } from "./resources.ts";

/** Every writer holds this, and a single writer holds the other as well. */
const WRITER = "writer ";
const SINGLE_WRITER = "volume ";

function claimsFor(need: VolumeNeed, name: string): string[] {
  if (need.ReadOnly) return [];
  return wantsToBeOnlyWriter(need) ? [WRITER + name, SINGLE_WRITER + name] : [WRITER + name];
}

export function writerClaims({ requirements }: Shape, index: number): string[] {
  return requirements.volumes.flatMap((need) => claimsFor(need, volumeName(need, index)));
}

/** Whether many may hold it at once. */
export function isSharedClaim(claim: string): boolean {
  return claim.startsWith(WRITER);
}

/** The claim that nobody else may hold, for this one to be had. For anything but a volume, that is the same one. */
export function rivalOf(claim: string): string {
  if (claim.startsWith(WRITER)) return SINGLE_WRITER + claim.slice(WRITER.length);
  return claim.startsWith(SINGLE_WRITER) ? WRITER + claim.slice(SINGLE_WRITER.length) : claim;
}

/**
 * A volume that is not ready keeps new work away, without making running work misplaced. Without an index, `per_alloc`
 * volumes are not asked.
 */
export function volumeShortages(
  { requirements }: Shape,
  { node, committed }: { readonly node: NodeFacts; readonly committed: Total },
  index: number | undefined,
): Shortage[] {
  return requirements.volumes.flatMap((need): Shortage[] => {
    if (need.PerAlloc && index === undefined) return [];
    const name = volumeName(need, index ?? 0);
    const dynamic = dynamicVolumeOn(node, need.namespace, name);
    const state = dynamic && (keepsVolumes(node) ? dynamic.state : "unavailable");
    if (state && state !== "ready") return [{ code: "volume-not-ready", name, state }];
    return claimsFor(need, name).some((claim) => committed.has(rivalOf(claim))) ? [{ code: "volume", name }] : [];
  });
}
