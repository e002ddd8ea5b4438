import type { VNode } from "preact";
import type { JobConcern } from "../../model/replies/cluster-map.ts";
import { withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { jobLabel } from "../navigation/pages.ts";
import { Badge, type Tone } from "../parts/badge.tsx";

export const CONCERN_BADGES: Record<JobConcern["Kind"], { word: string; tone: Tone }> = {
  blocked: { word: "blocked", tone: "bad" },
  held: { word: "held", tone: "warn" },
  failed: { word: "failed", tone: "bad" },
  crashing: { word: "crashing", tone: "bad" },
  unhealthy: { word: "unhealthy", tone: "bad" },
  misplaced: { word: "misplaced", tone: "warn" },
  "deployment-failing": { word: "failing deployment", tone: "bad" },
  "deployment-waiting": { word: "deployment waits", tone: "busy" },
};

/** By job label. */
export type Concerns = ReadonlyMap<string, readonly JobConcern[]>;

/** A crash changes no job, so a list of jobs would not wake for it. */
export function useConcerns(namespace: string): Concerns {
  const { data = [] } = useLive(withQuery("/drover/v1/concerns", { namespace }), { everyMs: 3000 });
  return Map.groupBy(data, jobLabel);
}

export function ConcernBadge({ concern: { Kind, Reason } }: { concern: JobConcern }): VNode {
  return (
    <span title={Reason}>
      <Badge {...CONCERN_BADGES[Kind]} />
    </span>
  );
}
