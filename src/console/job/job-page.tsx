import type { VNode } from "preact";
import { outcomeDetails } from "../../model/outcome-in-words.ts";
import type { JobReply } from "../../model/replies/job.ts";
import type { JobScale } from "../../model/replies/scaling.ts";
import { AllocationTable } from "../allocation/allocation-table.tsx";
import { jobRoute } from "../data/client.ts";
import { type Live, useLive } from "../data/use-live.ts";
import { HistoryPanel } from "../history/history.tsx";
import { Link } from "../navigation/link.tsx";
import { useParameter } from "../navigation/location.ts";
import { type JobName, pages } from "../navigation/pages.ts";
import { Facts, PageHeading, Tabs } from "../parts/layout.tsx";
import { Await } from "../parts/states.tsx";
import { When } from "../parts/when.tsx";
import { BatchActions } from "../pipeline/batch-actions.tsx";
import { JobUsageTab } from "../usage/job-usage.tsx";
import { Autoscaling } from "./autoscaling.tsx";
import { ConcernNotices } from "./concerns.tsx";
import { DeploymentPanel } from "./deployment.tsx";
import { Groups } from "./groups.tsx";
import { JobActions, launchesBy } from "./job-actions.tsx";
import { Launches } from "./launches.tsx";
import { JobBadge } from "./outcome.tsx";
import { Placement } from "./placement.tsx";
import { scheduleFacts } from "./schedule.tsx";
import { Versions } from "./versions.tsx";

interface ViewProps {
  name: JobName;
  job: JobReply;
  scale: Live<JobScale>;
}

function Overview({ name, job, scale }: ViewProps): VNode {
  const deployment = useLive(jobRoute("/v1/job/:id/deployment", name), "blocking").data;
  const summary = useLive(jobRoute("/v1/job/:id/summary", name), { follows: scale.index }).data;
  const hasFailed = deployment?.Status === "failed" && deployment.JobVersion === job.Version;
  const unplaced = Object.values(summary?.Summary ?? {}).some((counts) => counts.Queued > 0);
  return (
    <>
      <ConcernNotices name={name} />
      {unplaced && <Placement name={name} onlyUnplaced />}
      {deployment && <DeploymentPanel {...{ name, job, deployment }} />}
      <Groups name={name} job={job} hasFailed={hasFailed} scale={scale.data} summary={summary} />
      <Autoscaling name={name} job={job} />
      <AllocationTable
        path={jobRoute("/v1/job/:id/allocations", name)}
        freshness={{ follows: scale.index }}
        withNode
        withCrashes
      />
    </>
  );
}

function JobView(props: ViewProps): VNode {
  const { name, job } = props;
  const [tab] = useParameter("tab");
  const status = <JobBadge job={job} />;
  const overview = launchesBy(job) ? <Launches name={name} job={job} /> : <Overview {...props} />;
  const tabs = new Map([
    ["overview", overview],
    ["versions", <Versions key="versions" name={name} job={job} />],
    ["placement", <Placement key="placement" name={name} />],
    ["usage", <JobUsageTab key="usage" name={name} />],
    ["history", <HistoryPanel key="history" namespace={name.Namespace} job={name.JobID} />],
  ]);
  // A parent runs nothing itself.
  if (launchesBy(job)) tabs.delete("usage");
  return (
    <>
      <PageHeading title={name.JobID} above={<Link href={pages.jobs()}>Jobs</Link>} beside={status}>
        {job.Type.endsWith("batch") && <BatchActions name={name} job={job} />}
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
          ...scheduleFacts(job),
          Submitted: <When time={job.SubmitTime} />,
          "Launched by": job.ParentID && <Link href={pages.job({ ...name, JobID: job.ParentID })}>{job.ParentID}</Link>,
          ...Object.fromEntries(Object.entries(job.Meta ?? {}).map(([key, value]) => [`meta.${key}`, value])),
        }}
      />
      <Tabs names={[...tabs.keys()]} current={tab} />
      {tabs.get(tab) ?? overview}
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
