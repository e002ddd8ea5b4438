import type { VNode } from "preact";
import { sameSpec } from "../../model/job/field-classes.ts";
import type { JobReply } from "../../model/replies/job.ts";
import { jobRoute, post } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import type { JobName } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { Badge } from "../parts/badge.tsx";
import { Panel } from "../parts/layout.tsx";
import { Await } from "../parts/states.tsx";
import { When } from "../parts/when.tsx";
import { Diff } from "./diff.tsx";
import { specificationOf, unlessOvertaken } from "./specification.ts";
import { VersionDiff } from "./version-diff.tsx";

const DEPLOYMENTS_READ = 100;

/** To go back to a stop would stop the job, and to go back to what it is already would do nothing. */
export function isWorthReverting(job: JobReply, to: JobReply): boolean {
  return !job.ParentID && !to.Stop && !sameSpec(specificationOf(job), specificationOf(to));
}

export function Revert({ name, from, to }: { name: JobName; from: number; to: number }): VNode {
  const run = async (): Promise<string> => {
    await unlessOvertaken(post(jobRoute("/v1/job/:id/revert", name), { JobVersion: to, EnforcePriorVersion: from }));
    return `Reverted to version ${to}`;
  };
  // Keyed, so that the question closes if someone else changes the job meanwhile.
  return (
    <Action
      key={from}
      label={`Revert to version ${to}`}
      title={`Revert to version ${to}?`}
      verb="Revert"
      tone="danger"
      run={run}
    >
      <p>
        Its specification is submitted again as version {from + 1} of {name.JobID}, and rolls out like any other change.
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
  const entry = (version: JobReply, position: number): VNode => {
    const { Version, Stable, Stop, SubmitTime } = version;
    const diff = history.data?.Diffs?.[position];
    const failed = deployments?.find((each) => each.JobVersion === Version && each.Status === "failed");
    const marks = (
      <>
        {Version === job.Version && <Badge word="current" />}
        {Stable && <Badge word="stable" />}
        {Stop && <Badge word="stopped" />}
        {failed && <Badge word="deployment failed" tone="bad" />}
        <When time={SubmitTime} />
      </>
    );
    const revert = isWorthReverting(job, version) && <Revert name={name} from={job.Version} to={Version} />;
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
