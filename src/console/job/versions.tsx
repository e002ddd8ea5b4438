import type { VNode } from "preact";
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

export function Revert({ name, from, to }: { name: JobName; from: number; to: number }): VNode {
  const run = async (): Promise<string> => {
    await post(jobRoute("/v1/job/:id/revert", name), { JobVersion: to, EnforcePriorVersion: from });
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
    </Action>
  );
}

export function Versions({ name, job }: { name: JobName; job: JobReply }): VNode {
  const history = useLive(jobRoute("/v1/job/:id/versions", name, { diffs: true }), {
    follows: `${job.JobModifyIndex} ${job.Stable}`,
  });
  const entry = ({ Version, Stable, SubmitTime }: JobReply, position: number): VNode => {
    const diff = history.data?.Diffs?.[position];
    const current = Version === job.Version;
    const marks = (
      <>
        {current && <Badge word="current" />}
        {Stable && <Badge word="stable" />}
        <When time={SubmitTime} />
      </>
    );
    const revert = !current && <Revert name={name} from={job.Version} to={Version} />;
    return (
      <Panel key={Version} title={`Version ${Version}`} beside={marks} actions={revert}>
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
