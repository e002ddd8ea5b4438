import type { VNode } from "preact";
import type { GroupScale, ScalingEventReply } from "../../model/replies/scaling.ts";
import type { JobUsage } from "../../model/replies/usage.ts";
import { jobRoute } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import type { JobName } from "../navigation/pages.ts";
import { Badge } from "../parts/badge.tsx";
import { counted, figure } from "../parts/format.ts";
import { Panel } from "../parts/layout.tsx";
import { Await } from "../parts/states.tsx";
import { Table, useFirst } from "../parts/table.tsx";
import { When } from "../parts/when.tsx";
import { SAMPLING, UsageCharts } from "./charts.tsx";

function stepOf({ PreviousCount, Count }: ScalingEventReply): string {
  return Count === null ? "" : `${PreviousCount} → ${Count}`;
}

function Steps({ events }: { events: readonly ScalingEventReply[] }): VNode {
  return (
    <Table
      rows={events}
      keyOf={(_, position) => position}
      step={5}
      columns={{
        "Scaling step": (event) => (event.Error ? <Badge word="error" tone="bad" /> : <strong>{stepOf(event)}</strong>),
        When: (event) => <When time={event.Time} />,
        Why: (event) => event.Message,
      }}
    />
  );
}

interface GroupProps {
  group: string;
  usage: JobUsage["Groups"][string] & Pick<JobUsage, "Interval">;
  scale: GroupScale | undefined;
}

function GroupUsage({ group, usage, scale }: GroupProps): VNode {
  const { Running, Measured, Samples } = usage;
  const events = scale?.Events ?? [];
  const marks = events.filter(({ Count }) => Count !== null).map((each) => ({ time: each.Time, label: stepOf(each) }));
  const measured = `${figure(Measured)} of ${counted(Running, "running allocation")} measured`;
  return (
    <Panel title={`Usage of ${group}`} beside={<span class="muted">{Running > 0 ? measured : "Nothing runs"}</span>}>
      {(Running > 0 || Samples.length > 0) && <UsageCharts usage={usage} marks={marks} />}
      {events.length > 0 && <Steps events={events} />}
    </Panel>
  );
}

export function JobUsageTab({ name }: { name: JobName }): VNode {
  const usage = useLive(jobRoute("/drover/v1/job/:id/usage", name), SAMPLING);
  const scales = new Map(Object.entries(useLive(jobRoute("/v1/job/:id/scale", name), SAMPLING).data?.TaskGroups ?? {}));
  const [groups, more] = useFirst(Object.entries(usage.data?.Groups ?? {}), 5);
  return (
    <Await value={usage} what="usage">
      {({ Interval }) => (
        <>
          {groups.map(([group, own]) => (
            <GroupUsage key={group} group={group} usage={{ ...own, Interval }} scale={scales.get(group)} />
          ))}
          {more}
        </>
      )}
    </Await>
  );
}
