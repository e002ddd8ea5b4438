import type { VNode } from "preact";
import { outcomeCountsInWords, outcomeDetails } from "../../model/outcome-in-words.ts";
import type { JobReply, JobStub } from "../../model/replies/job.ts";
import type { JobScale } from "../../model/replies/scaling.ts";
import { AllocationTable } from "../allocation/allocation-table.tsx";
import { jobRoute, withQuery } from "../data/client.ts";
import { type Live, useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { useParameter } from "../navigation/location.ts";
import { type JobName, pages } from "../navigation/pages.ts";
import { Facts, PageHeading, Panel, Tabs } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { When } from "../parts/when.tsx";
import { DeploymentPanel } from "./deployment.tsx";
import { Groups } from "./groups.tsx";
import { JobActions, launchesBy } from "./job-actions.tsx";
import { JobTable } from "./jobs-page.tsx";
import { JobBadge, OutcomeChoice } from "./outcome.tsx";
import { Placement } from "./placement.tsx";
import { Versions } from "./versions.tsx";

interface ViewProps {
  name: JobName;
  job: JobReply;
  scale: Live<JobScale>;
}

const LAUNCHES_SHOWN = 500;

function Launches({ name }: { name: JobName }): VNode {
  const [outcome, setOutcome] = useParameter("outcome");
  const children = { namespace: name.Namespace, prefix: `${name.JobID}/`, filter: "ParentID is not empty" };
  const launches = useLive(
    withQuery("/v1/jobs", { ...children, outcome, reverse: true, per_page: LAUNCHES_SHOWN }),
    "blocking",
  );
  const summary = useLive(jobRoute("/v1/job/:id/summary", name), { follows: launches.index }).data;
  const counts = <span class="muted">{summary && outcomeCountsInWords(summary.ChildOutcomes)}</span>;
  const list = (jobs: JobStub[]): VNode => {
    if (jobs.length === 0) return <Empty title={outcome ? "None has that outcome" : "It has launched nothing yet"} />;
    return <JobTable jobs={jobs.toSorted((a, b) => b.SubmitTime - a.SubmitTime)} />;
  };
  return (
    <Panel
      title={launches.data?.length === LAUNCHES_SHOWN ? `Last ${LAUNCHES_SHOWN} launches` : "Launches"}
      beside={counts}
      actions={<OutcomeChoice value={outcome} onChange={setOutcome} />}
    >
      <Await value={launches} what="launches">
        {list}
      </Await>
    </Panel>
  );
}

function Overview({ name, job, scale }: ViewProps): VNode {
  const deployment = useLive(jobRoute("/v1/job/:id/deployment", name), "blocking").data;
  const summary = useLive(jobRoute("/v1/job/:id/summary", name), { follows: scale.index }).data;
  const unsettled = deployment && deployment.Status !== "successful";
  const history = useLive(unsettled ? jobRoute("/v1/job/:id/versions", name) : null, { follows: job.Version }).data;
  const fallback = history?.Versions.find((each) => each.Stable && each.Version < job.Version)?.Version;
  const unplaced = Object.values(summary?.Summary ?? {}).some((counts) => counts.Queued > 0);
  return (
    <>
      {unplaced && <Placement name={name} onlyUnplaced />}
      {deployment && <DeploymentPanel {...{ name, job, deployment, fallback }} />}
      <Groups name={name} job={job} scale={scale.data} summary={summary} />
      <AllocationTable path={jobRoute("/v1/job/:id/allocations", name)} freshness={{ follows: scale.index }} withNode />
    </>
  );
}

function JobView(props: ViewProps): VNode {
  const { name, job } = props;
  const [tab] = useParameter("tab");
  const status = <JobBadge job={job} />;
  const overview = launchesBy(job) ? <Launches name={name} /> : <Overview {...props} />;
  return (
    <>
      <PageHeading title={name.JobID} above={<Link href={pages.jobs()}>Jobs</Link>} beside={status}>
        <JobActions name={name} job={job} />
      </PageHeading>
      <Facts
        facts={{
          Waiting: job.Status === "pending" && job.StatusDescription,
          Ended: job.Outcome && outcomeDetails(job.Outcome),
          Type: job.Type,
          Namespace: job.Namespace,
          Pool: job.NodePool,
          Datacenters: job.Datacenters.join(", ").replace(/^\*$/, "any"),
          Priority: job.Priority,
          Version: job.Version,
          Schedule: job.Periodic && (job.Periodic.Spec || job.Periodic.Specs.join("; ")),
          Submitted: <When time={job.SubmitTime} />,
          "Launched by": job.ParentID && <Link href={pages.job({ ...name, JobID: job.ParentID })}>{job.ParentID}</Link>,
          ...Object.fromEntries(Object.entries(job.Meta ?? {}).map(([key, value]) => [`meta.${key}`, value])),
        }}
      />
      <Tabs names={["overview", "versions", "placement"]} current={tab} />
      {tab === "versions" && <Versions name={name} job={job} />}
      {tab === "placement" && <Placement name={name} />}
      {tab !== "versions" && tab !== "placement" && overview}
    </>
  );
}

export function JobPage({ name }: { name: JobName }): VNode {
  // This one query wakes for the job and for its allocations, so the page's other readings follow it.
  const scale = useLive(jobRoute("/v1/job/:id/scale", name), "blocking");
  const job = useLive(jobRoute("/v1/job/:id", name), { follows: `${scale.index} ${scale.error?.status}` });
  return (
    <Await value={job} what="job">
      {(data) => <JobView name={name} job={data} scale={scale} />}
    </Await>
  );
}
