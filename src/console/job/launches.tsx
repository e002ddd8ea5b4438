import type { VNode } from "preact";
import type { JobReply, JobStub } from "../../model/replies/job.ts";
import { jobRoute, withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { useParameter } from "../navigation/location.ts";
import type { JobName } from "../navigation/pages.ts";
import { Panel } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { useConcerns } from "./concerns.tsx";
import { JobTable } from "./jobs-page.tsx";
import { OutcomeChoice, OutcomeCounts } from "./outcome.tsx";

const MOST_SHOWN = 500;

export function Launches({ name, job }: { name: JobName; job: JobReply }): VNode {
  const [outcome, setOutcome] = useParameter("outcome");
  // The prefix lets an index find them. Other jobs may share it, and have children too.
  const children = { prefix: `${name.JobID}/`, filter: `ParentID == ${JSON.stringify(name.JobID)}` };
  const launches = useLive(
    withQuery("/v1/jobs", { namespace: name.Namespace, ...children, outcome, reverse: true, per_page: MOST_SHOWN }),
    "blocking",
  );
  const summary = useLive(jobRoute("/v1/job/:id/summary", name), { follows: launches.index }).data;
  const concerns = useConcerns(name.Namespace);
  const list = (jobs: JobStub[]): VNode => {
    // Older ones were launched by a purged job of the same name.
    const own = jobs.filter(({ CreateIndex }) => CreateIndex >= job.CreateIndex);
    if (own.length === 0) return <Empty title={outcome ? "None has that outcome" : "It has launched nothing yet"} />;
    return <JobTable jobs={own.toSorted((a, b) => b.SubmitTime - a.SubmitTime)} concerns={concerns} />;
  };
  return (
    <Panel
      title={launches.data?.length === MOST_SHOWN ? `Last ${MOST_SHOWN} launches` : "Launches"}
      beside={summary && <OutcomeCounts counts={summary.ChildOutcomes} />}
      actions={<OutcomeChoice value={outcome} onChange={setOutcome} />}
    >
      <Await value={launches} what="launches">
        {list}
      </Await>
    </Panel>
  );
}
