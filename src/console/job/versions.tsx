import type { VNode } from "preact";
import { authorInWords } from "../../model/author-in-words.ts";
import { sameSpec } from "../../model/job/field-classes.ts";
import type { Job } from "../../model/job/job.ts";
import type { JobHistory, JobReply } from "../../model/replies/job.ts";
import { jobRoute, post } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import { useLive } from "../data/use-live.ts";
import type { JobName } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { Badge } from "../parts/badge.tsx";
import { Panel } from "../parts/layout.tsx";
import { Await } from "../parts/states.tsx";
import { When } from "../parts/when.tsx";
import { useAutoscaledGroups } from "./autoscaling.tsx";
import { Diff } from "./diff.tsx";
import { specificationOf, unlessOvertaken } from "./specification.ts";
import { VersionDiff } from "./version-diff.tsx";

const DEPLOYMENTS_READ = 100;

/** To go back to a stop would stop the job, and to go back to what it is already would do nothing. */
export function isWorthReverting(job: JobReply, to: JobReply, autoscaled: readonly string[] = []): boolean {
  // A revert leaves the counts of autoscaled groups as they are.
  const compared = (version: JobReply): Job => ({
    ...specificationOf(version),
    TaskGroups: version.TaskGroups.map((group) => (autoscaled.includes(group.Name) ? { ...group, Count: 0 } : group)),
  });
  return !job.ParentID && !to.Stop && !sameSpec(compared(job), compared(to));
}

export function Revert({ name, job, to }: { name: JobName; job: JobReply; to: number }): VNode {
  const from = job.Version;
  const run = async (): Promise<string> => {
    const order = { JobVersion: to, EnforcePriorVersion: from };
    const { JobModifyIndex } = await unlessOvertaken(post(jobRoute("/v1/job/:id/revert", name), order));
    return JobModifyIndex === job.JobModifyIndex
      ? "Nothing changed: the job was like that already"
      : `Reverted to version ${to}`;
  };
  // Keyed, so that the question closes if someone else changes the job meanwhile.
  return (
    <Action
      key={from}
      label={`Revert to version ${to}`}
      title={`Revert to version ${to}?`}
      verb="Revert"
      needs={[need.inNamespace(name.Namespace, "revert-job")]}
      tone="danger"
      run={run}
    >
      <p>
        Its specification is submitted again as version {from + 1} of {name.JobID}, and rolls out like any other change.
        {job.TaskGroups.some(({ Scaling }) => Scaling?.Enabled) && " A group that Drover autoscales keeps its count."}
      </p>
      <VersionDiff name={name} from={from} to={to} />
    </Action>
  );
}

export function Versions({ name, job }: { name: JobName; job: JobReply }): VNode {
  const history = useLive(jobRoute("/v1/job/:id/versions", name, { diffs: true }), {
    follows: `${job.JobModifyIndex} ${job.Stable}`,
  });
  const newest = { per_page: DEPLOYMENTS_READ, reverse: true };
  const deployments = useLive(jobRoute("/v1/job/:id/deployments", name, newest), "blocking").data;
  const autoscaled = useAutoscaledGroups(name, job);
  const entry = (version: JobHistory["Versions"][number], position: number): VNode => {
    const { Version, Stable, Stop, SubmitTime, Author } = version;
    const diff = history.data?.Diffs?.[position];
    const failed = deployments?.find((each) => each.JobVersion === Version && each.Status === "failed");
    const marks = (
      <>
        {Version === job.Version && <Badge word="current" />}
        {Stable && <Badge word="stable" />}
        {Stop && <Badge word="stopped" />}
        {failed && <Badge word="deployment failed" tone="bad" />}
        <When time={SubmitTime} />
        {Author && <span class="muted">by {authorInWords(Author)}</span>}
      </>
    );
    const revert = isWorthReverting(job, version, autoscaled) && <Revert name={name} job={job} to={Version} />;
    return (
      <Panel key={Version} title={`Version ${Version}`} beside={marks} actions={revert}>
        {failed && <p>{failed.StatusDescription}</p>}
        {diff ? <Diff diff={diff} /> : <p class="muted">There is no earlier version to compare it with.</p>}
      </Panel>
    );
  };
  return (
    <Await value={history} what="versions">
      {({ Versions }) => Versions.map(entry)}
    </Await>
  );
}
