import type { VNode } from "preact";
import { own } from "../../model/own.ts";
import type { JobReply } from "../../model/replies/job.ts";
import type { AutoscalerStatus, GroupScale, JobScale } from "../../model/replies/scaling.ts";
import { jobRoute } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import type { JobName } from "../navigation/pages.ts";
import { byteAmount, dateOf, figure } from "../parts/format.ts";
import { Facts, Panel } from "../parts/layout.tsx";
import { When } from "../parts/when.tsx";

/** What the autoscaler sees is not stored, so it wakes no blocking query. */
const SAMPLING = { everyMs: 3000 };

function useScale(name: JobName, { TaskGroups }: JobReply): JobScale["TaskGroups"] {
  const hasPolicy = TaskGroups.some(({ Scaling }) => Object.keys(Scaling?.Policy ?? {}).length > 0);
  return useLive(hasPolicy ? jobRoute("/v1/job/:id/scale", name) : null, SAMPLING).data?.TaskGroups ?? {};
}

/** Whether Drover's autoscaler sets its count. */
export function isAutoscaled({ Scaling }: JobReply["TaskGroups"][number], scale: GroupScale | undefined): boolean {
  return Boolean(Scaling?.Enabled) && scale?.Autoscaler?.EvaluatedBy === "drover";
}

export function useAutoscaledGroups(name: JobName, job: JobReply): string[] {
  const scale = useScale(name, job);
  return job.TaskGroups.filter((group) => isAutoscaled(group, own(scale, group.Name))).map(({ Name }) => Name);
}

function checkInWords({ Unit, Value, Target }: AutoscalerStatus["Checks"][number]): string {
  const inUnit = (amount: number): string => (Unit === "bytes" ? byteAmount(amount) : `${figure(amount)}%`);
  return `${Value === null ? "not measured" : inUnit(Value)}, for a target of ${inUnit(Target)}`;
}

function GroupAutoscaling({ group, Autoscaler: status, Events }: { group: string } & GroupScale): VNode | null {
  if (!status) return null;
  const step = Events?.find(({ Count, PreviousCount }) => Count !== null && Count !== PreviousCount);
  return (
    <Panel title={`Autoscaling of ${group}`} beside={<span class="muted">{status.Reason}</span>}>
      <Facts
        facts={{
          Count: `${status.Min} to ${status.Max}`,
          ...Object.fromEntries(status.Checks.map((check) => [`${check.Name}: ${check.Query}`, checkInWords(check)])),
          Measured: status.SeenAt && <When time={status.SeenAt} />,
          "Last step": step && (
            <>
              {step.PreviousCount} to {step.Count}, <When time={step.Time} />
            </>
          ),
          "Cooldown until": status.CooldownUntil && dateOf(status.CooldownUntil).toLocaleTimeString(),
        }}
      />
    </Panel>
  );
}

export function Autoscaling({ name, job }: { name: JobName; job: JobReply }): VNode[] {
  return Object.entries(useScale(name, job)).map(([group, scale]) => (
    <GroupAutoscaling key={group} group={group} {...scale} />
  ));
}
