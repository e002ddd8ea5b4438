import type { VNode } from "preact";
import type { GroupSummaryReply, JobReply, JobSummary } from "../../model/replies/job.ts";
import type { JobScale } from "../../model/replies/scaling.ts";
import { jobRoute, post } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import type { JobName } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { cpuAmount, figure, memoryAmount } from "../parts/format.ts";
import { Panel } from "../parts/layout.tsx";
import { Meter, type MeterPart } from "../parts/meter.tsx";
import { Table } from "../parts/table.tsx";
import { isAutoscaled } from "./autoscaling.tsx";
import { launchesBy } from "./job-actions.tsx";

type Group = JobReply["TaskGroups"][number];

/** For work that runs to completion, ended allocations are part of the picture. For the rest they are history. */
export function CountsMeter({ type, groups }: { type: string; groups: readonly GroupSummaryReply[] }): VNode {
  const sum = (name: keyof GroupSummaryReply): number => groups.reduce((total, counts) => total + counts[name], 0);
  const live: MeterPart[] = [
    ["running", sum("Running"), "good"],
    ["starting", sum("Starting"), "busy"],
    ["unknown", sum("Unknown"), "warn"],
    ["unplaced", sum("Queued"), "bad"],
  ];
  const ended: MeterPart[] = [
    ["complete", sum("Complete"), "quiet"],
    ["failed", sum("Failed") + sum("Lost"), "bad"],
  ];
  return <Meter parts={type.endsWith("batch") ? [...live, ...ended] : live} />;
}

interface JobProps {
  name: JobName;
  job: JobReply;
  /** Whether the deployment of its current version has. */
  hasFailed: boolean;
}

function Scale({
  name,
  job,
  hasFailed,
  group,
  isAutoscaled,
}: JobProps & { group: Group; isAutoscaled: boolean }): VNode {
  const run = async (fields: FormData): Promise<string> => {
    const Count = Number(fields.get("count"));
    const { JobModifyIndex } = await post(jobRoute("/v1/job/:id/scale", name), {
      Target: { Group: group.Name },
      Count,
      Message: "Scaled in the console",
    });
    if (JobModifyIndex === job.JobModifyIndex)
      return `Nothing changed: the count of ${group.Name} was ${Count} already`;
    return `Scaled ${group.Name} to ${Count}`;
  };
  const { Min = 0, Max } = group.Scaling ?? {};
  return (
    <Action
      title={`Scale ${group.Name}`}
      verb="Scale"
      needs={[need.inNamespace(name.Namespace, "scale-job")]}
      disabled={job.Stop}
      run={run}
    >
      <label class="field">
        Count
        <input name="count" type="number" min={Min} max={Max} required defaultValue={String(group.Count)} />
      </label>
      <p class="muted">
        It is {group.Count} now. {Max !== undefined && `Its scaling block allows ${Min} to ${Max}. `}A lower count stops
        allocations.
      </p>
      {isAutoscaled && <p class="notice">The autoscaler sets this count, and will change yours as it sees fit.</p>}
      {hasFailed && (
        <p class="notice warn">
          The last deployment has failed. While older allocations run, scaling does not try it again, and new ones get
          the last stable version.
        </p>
      )}
    </Action>
  );
}

function reservation({ Tasks }: Group): string {
  const sum = (name: "CPU" | "Cores" | "MemoryMB"): number =>
    Tasks.reduce((all, task) => all + task.Resources[name], 0);
  const amounts = [sum("Cores") && `${sum("Cores")} cores`, sum("CPU") && cpuAmount(sum("CPU"))];
  return [...amounts.filter(Boolean), memoryAmount(sum("MemoryMB"))].join(" · ");
}

export function Groups(props: JobProps & { scale?: JobScale; summary?: JobSummary }): VNode {
  const { name, job, hasFailed } = props;
  const counts = new Map(Object.entries(props.summary?.Summary ?? {}));
  const tallies = new Map(Object.entries(props.scale?.TaskGroups ?? {}));
  const everyNode = job.Type.startsWith("sys");
  const health = (group: Group): string | null => {
    const { Healthy = 0, Unhealthy = 0 } = tallies.get(group.Name) ?? {};
    const verdicts = [Healthy && `${figure(Healthy)} healthy`, Unhealthy && `${figure(Unhealthy)} unhealthy`];
    return verdicts.filter(Boolean).join(", ") || null;
  };
  const meter = (group: Group): VNode | null => {
    if (!props.summary) return null;
    const own = counts.get(group.Name);
    return <CountsMeter type={job.Type} groups={own ? [own] : []} />;
  };
  const scalable = !everyNode && !launchesBy(job);
  return (
    <Panel title="Groups">
      <Table
        rows={job.TaskGroups}
        keyOf={(group) => group.Name}
        columns={{
          Group: (group) => <strong>{group.Name}</strong>,
          Count: (group) => (everyNode ? "one a node" : group.Count),
          Allocations: meter,
          "When deployed": health,
          "Each reserves": reservation,
          "": (group) =>
            scalable && (
              <Scale {...{ name, job, hasFailed, group }} isAutoscaled={isAutoscaled(group, tallies.get(group.Name))} />
            ),
        }}
      />
    </Panel>
  );
}
