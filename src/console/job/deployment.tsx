import type { VNode } from "preact";
import type { DeploymentGroupReply, DeploymentReply } from "../../model/replies/deployment.ts";
import type { JobReply } from "../../model/replies/job.ts";
import { pathTo } from "../../model/replies/paths.ts";
import { jobRoute, post, withQuery } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import { useLive } from "../data/use-live.ts";
import type { JobName } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { Badge } from "../parts/badge.tsx";
import { Panel } from "../parts/layout.tsx";
import { Meter, type MeterPart } from "../parts/meter.tsx";
import { Table } from "../parts/table.tsx";
import { isWorthReverting, Revert } from "./versions.tsx";

interface DeploymentProps {
  name: JobName;
  job: JobReply;
  deployment: DeploymentReply;
}

/** Whether it has failed, and auto_revert has made the job's next version an earlier one. */
export function wasRolledBack({ Status, StatusDescription }: DeploymentReply): boolean {
  return Status === "failed" && StatusDescription.includes(" - rolling back");
}

function progress({ HealthyAllocs, UnhealthyAllocs, PlacedAllocs, DesiredTotal }: DeploymentGroupReply): VNode {
  const parts: MeterPart[] = [
    ["healthy", HealthyAllocs, "good"],
    ["unhealthy", UnhealthyAllocs, "bad"],
    ["not yet judged", PlacedAllocs - HealthyAllocs - UnhealthyAllocs, "busy"],
  ];
  const caption = `${HealthyAllocs} of ${DesiredTotal} healthy${UnhealthyAllocs ? `, ${UnhealthyAllocs} unhealthy` : ""}`;
  return <Meter parts={parts} whole={DesiredTotal} caption={caption} />;
}

function canaries({ DesiredCanaries, PlacedCanaries, Promoted }: DeploymentGroupReply): string {
  if (DesiredCanaries === 0) return "";
  return Promoted ? "promoted" : `${PlacedCanaries?.length ?? 0} of ${DesiredCanaries} placed`;
}

function Controls({ name, deployment }: Pick<DeploymentProps, "name" | "deployment">): VNode {
  const order = (verb: "promote" | "fail" | "pause", body: object, done: string) => async (): Promise<string> => {
    await post(withQuery(pathTo(`/v1/deployment/${verb}/:id`, deployment.ID), { namespace: name.Namespace }), body);
    return done;
  };
  const awaitsPromotion = Object.values(deployment.TaskGroups).some((each) => each.DesiredCanaries && !each.Promoted);
  const paused = deployment.Status === "paused";
  const pauseVerb = paused ? "Resume" : "Pause";
  return (
    <>
      {awaitsPromotion && (
        <Action
          title="Promote the canaries?"
          verb="Promote"
          needs={[need.inNamespace(name.Namespace, "promote-deployment")]}
          prominent
          run={order("promote", { All: true }, "Promoted")}
        >
          <p>Version {deployment.JobVersion} then replaces the rest of the job's allocations.</p>
        </Action>
      )}
      <Action
        title={`${pauseVerb} the deployment?`}
        verb={pauseVerb}
        needs={[need.inNamespace(name.Namespace, "pause-deployment")]}
        run={order("pause", { Pause: !paused }, `${pauseVerb}d`)}
      >
        <p>{paused ? "It goes on from where it was." : "It replaces no more allocations until it is resumed."}</p>
      </Action>
      <Action
        title="Fail the deployment?"
        verb="Fail"
        needs={[need.inNamespace(name.Namespace, "fail-deployment")]}
        tone="danger"
        run={order("fail", {}, "Failed the deployment")}
      >
        <p>The rollout ends here. A job with auto_revert goes back to its last stable version.</p>
      </Action>
    </>
  );
}

export function DeploymentPanel({ name, job, deployment }: DeploymentProps): VNode {
  const { Status, JobVersion } = deployment;
  const underWay = Status === "running" || Status === "paused";
  const revertible = (underWay || Status === "failed") && JobVersion === job.Version;
  const history = useLive(revertible ? jobRoute("/v1/job/:id/versions", name) : null, { follows: job.Version }).data;
  const stable = history?.Versions.find((each) => each.Stable && each.Version < job.Version && !each.Stop);
  const lastTwo = jobRoute("/v1/job/:id/deployments", name, { per_page: 2, reverse: true });
  const previous = useLive(lastTwo, { follows: deployment.ID }).data?.find(({ ID }) => ID !== deployment.ID);
  const actions = (
    <>
      {underWay && <Controls key={deployment.ID + Status} name={name} deployment={deployment} />}
      {stable && isWorthReverting(job, stable) && <Revert name={name} job={job} to={stable.Version} />}
    </>
  );
  return (
    <Panel title="Deployment" beside={<Badge word={Status === "running" ? "deploying" : Status} />} actions={actions}>
      {previous && wasRolledBack(previous) && previous.JobVersion === JobVersion - 1 && (
        <p class="notice warn">
          The deployment of version {previous.JobVersion} failed, and this one undoes it: {previous.StatusDescription}
        </p>
      )}
      <p class={Status === "failed" ? "notice bad" : "muted"}>
        Version {JobVersion}: {deployment.StatusDescription}
      </p>
      {Status !== "successful" && (
        <Table
          rows={Object.entries(deployment.TaskGroups)}
          keyOf={([group]) => group}
          columns={{
            Group: ([group]) => <strong>{group}</strong>,
            Progress: ([, state]) => progress(state),
            Canaries: ([, state]) => canaries(state),
          }}
        />
      )}
    </Panel>
  );
}
