import type { VNode } from "preact";
import { outcomeCountsInWords, outcomeDetails } from "../../model/outcome-in-words.ts";
import type { DeploymentReply } from "../../model/replies/deployment.ts";
import type { JobStub } from "../../model/replies/job.ts";
import { withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { chosenNamespace, useParameter } from "../navigation/location.ts";
import { jobLabel, pages } from "../navigation/pages.ts";
import { Badge } from "../parts/badge.tsx";
import { Filter } from "../parts/fields.tsx";
import { PageHeading, Panel } from "../parts/layout.tsx";
import { Await, Empty, EmptyList } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { When } from "../parts/when.tsx";
import { ConcernBadge, type Concerns, useConcerns } from "./concerns.tsx";
import { wasRolledBack } from "./deployment.tsx";
import { CountsMeter } from "./groups.tsx";
import { JobBadge, OutcomeChoice, OutcomeCounts } from "./outcome.tsx";

const MOST_ORPHANS = 500;
/** Past this many, the server may leave some out. */
const ORPHANS_ALWAYS_LISTED = 100;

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
      {outcomeCountsInWords(ChildOutcomes) ? <OutcomeCounts counts={ChildOutcomes} /> : `${Children.Dead} ended`}
    </span>
  );
}

interface Troubles {
  concerns: Concerns;
  /** Failed deployments, of any jobs. */
  failures?: readonly DeploymentReply[];
}

function Status({ job, concerns, failures = [] }: Troubles & { job: JobStub }): VNode {
  const ofJob = failures.filter(({ JobID, JobCreateIndex }) => JobID === job.ID && JobCreateIndex === job.CreateIndex);
  const hasFailed = ofJob.some(({ JobVersion }) => JobVersion === job.Version);
  const isRolledBack = ofJob.some((each) => each.JobVersion === job.Version - 1 && wasRolledBack(each));
  // The row tells of failed runs, launches and deployments already.
  const untold = (concerns.get(jobLabel({ Namespace: job.Namespace, JobID: job.ID })) ?? []).filter(
    ({ Kind, Count }) => (Kind === "failed" ? Count > 0 : !(Kind === "deployment-failing" && hasFailed)),
  );
  return (
    <span class="badges">
      <JobBadge job={job} />
      {untold.map((concern) => (
        <ConcernBadge key={concern.Kind} concern={concern} />
      ))}
      {hasFailed && <Badge word="deployment failed" tone="bad" />}
      {isRolledBack && !hasFailed && <Badge word="rolled back" tone="warn" />}
      {job.Outcome && job.Outcome.Kind !== "succeeded" && <span class="muted">{outcomeDetails(job.Outcome)}</span>}
    </span>
  );
}

interface JobTableProps extends Troubles {
  jobs: readonly JobStub[];
  step?: number;
}

export function JobTable({ jobs, step, ...troubles }: JobTableProps): VNode {
  return (
    <Table
      rows={jobs}
      step={step}
      keyOf={(job) => `${job.Namespace}/${job.ID}`}
      columns={{
        Job: (job) => <Link href={pages.job({ Namespace: job.Namespace, JobID: job.ID })}>{job.ID}</Link>,
        Status: (job) => <Status job={job} {...troubles} />,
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
  const namespace = chosenNamespace();
  // What a periodic or parameterized job launches is listed on its own page, for as long as it has one.
  const listed = useLive(withQuery("/v1/jobs", { namespace, filter: "ParentID is empty", outcome }), "blocking");
  const orphans = useLive(withQuery("/v1/jobs", { namespace, orphans: true, outcome, per_page: MOST_ORPHANS }), {
    follows: listed.index,
  }).data;
  const failures = useLive(withQuery("/v1/deployments", { namespace, filter: 'Status == "failed"' }), "blocking").data;
  const concerns = useConcerns(namespace);
  const matches = (job: JobStub): boolean => job.ID.toLowerCase().includes(text.trim().toLowerCase());
  const list = (jobs: JobStub[]): VNode => {
    if (jobs.some(matches)) return <JobTable jobs={jobs.filter(matches)} {...{ concerns, failures }} />;
    if (orphans?.some(matches)) return <Empty title="No other job is listed" />;
    return (
      <EmptyList title={jobs.length > 0 || outcome ? "No job matches the filter" : "There are no jobs here yet"}>
        <Link href={pages.run()}>Run one from a job file</Link>
      </EmptyList>
    );
  };
  return (
    <>
      <PageHeading title="Jobs">
        <Filter label="Filter jobs" value={text} onChange={setText} />
        <OutcomeChoice value={outcome} onChange={setOutcome} />
      </PageHeading>
      {orphans?.some(matches) && (
        <Panel title="Children whose parent is gone">
          <p class="muted">
            The jobs that launched these have been purged.{" "}
            {orphans.length >= ORPHANS_ALWAYS_LISTED && "There may be more."}
          </p>
          <JobTable jobs={orphans.filter(matches)} concerns={concerns} step={10} />
        </Panel>
      )}
      <div class="panel">
        <Await value={listed} what="jobs">
          {list}
        </Await>
      </div>
    </>
  );
}
