import type { VNode } from "preact";
import type { JobConcern } from "../../model/replies/cluster-map.ts";
import { withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { type JobName, jobLabel, pages } from "../navigation/pages.ts";
import { Badge, type Tone } from "../parts/badge.tsx";
import { counted } from "../parts/format.ts";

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

/** Of what sends an operator to a job's page, the kinds that no panel there is about. */
const NOTICED: readonly JobConcern["Kind"][] = ["unhealthy", "held", "misplaced"];

export function ConcernNotices({ name }: { name: JobName }): VNode[] {
  const concerns = useConcerns(name.Namespace).get(jobLabel(name)) ?? [];
  const remedies: Partial<Record<JobConcern["Kind"], VNode>> = {
    unhealthy: <Link href={pages.services({ filter: name.JobID })}>See its services</Link>,
    misplaced: <Link href={pages.map({ rebalance: jobLabel(name) })}>Preview rebalance</Link>,
  };
  return concerns
    .filter(({ Kind }) => NOTICED.includes(Kind))
    .map(({ Kind, Count, Reason }) => (
      <p key={Kind} class={`notice ${CONCERN_BADGES[Kind].tone}`}>
        <strong>
          {counted(Count, "allocation")} {Count === 1 ? "is" : "are"} {Kind}:
        </strong>{" "}
        {Reason}. {remedies[Kind]}
      </p>
    ));
}

export function ConcernBadge({ concern: { Kind, Reason } }: { concern: JobConcern }): VNode {
  return (
    <span title={Reason}>
      <Badge {...CONCERN_BADGES[Kind]} />
    </span>
  );
}
