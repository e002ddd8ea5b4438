import type { VNode } from "preact";
import { outcomeCountsInWords } from "../../model/outcome-in-words.ts";
import type { JobStub } from "../../model/replies/job.ts";
import { withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { chosenNamespace, useParameter } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Filter } from "../parts/fields.tsx";
import { PageHeading } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { When } from "../parts/when.tsx";
import { CountsMeter } from "./groups.tsx";
import { JobBadge, OutcomeChoice } from "./outcome.tsx";

function kindOf({ Type, Periodic, ParameterizedJob }: JobStub): string {
  if (ParameterizedJob) return "parameterized";
  return Periodic ? "periodic" : Type;
}

function Work({ job }: { job: JobStub }): VNode {
  const { Summary, Children, ChildOutcomes } = job.JobSummary;
  if (!job.Periodic && !job.ParameterizedJob) return <CountsMeter type={job.Type} groups={Object.values(Summary)} />;
  return (
    <span class="muted">
      Launches: {Children.Pending + Children.Running} under way,{" "}
      {outcomeCountsInWords(ChildOutcomes) || `${Children.Dead} ended`}
    </span>
  );
}

export function JobTable({ jobs }: { jobs: readonly JobStub[] }): VNode {
  return (
    <Table
      rows={jobs}
      keyOf={(job) => `${job.Namespace}/${job.ID}`}
      columns={{
        Job: (job) => <Link href={pages.job({ Namespace: job.Namespace, JobID: job.ID })}>{job.ID}</Link>,
        Status: (job) => <JobBadge job={job} />,
        Allocations: (job) => <Work job={job} />,
        Type: kindOf,
        Namespace: (job) => job.Namespace,
        Pool: (job) => job.NodePool,
        Submitted: (job) => <When time={job.SubmitTime} />,
      }}
    />
  );
}

export function JobsPage(): VNode {
  const [text, setText] = useParameter("filter");
  const [outcome, setOutcome] = useParameter("outcome");
  // What a periodic or parameterized job launches is listed on its own page.
  const path = withQuery("/v1/jobs", { namespace: chosenNamespace(), filter: "ParentID is empty", outcome });
  const list = (jobs: JobStub[]): VNode => {
    const matching = jobs.filter((job) => job.ID.toLowerCase().includes(text.toLowerCase()));
    if (matching.length > 0) return <JobTable jobs={matching} />;
    return (
      <Empty title={jobs.length > 0 || outcome ? "No job matches the filter" : "There are no jobs here yet"}>
        <Link href={pages.run()}>Run one from a job file</Link>
      </Empty>
    );
  };
  return (
    <>
      <PageHeading title="Jobs">
        <Filter label="Filter jobs" value={text} onChange={setText} />
        <OutcomeChoice value={outcome} onChange={setOutcome} />
      </PageHeading>
      <div class="panel">
        <Await value={useLive(path, "blocking")} what="jobs">
          {list}
        </Await>
      </div>
    </>
  );
}
