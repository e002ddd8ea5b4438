import type { VNode } from "preact";
import type { Pipeline, PipelineStep } from "../../model/replies/pipeline.ts";
import { withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { chosenNamespace } from "../navigation/location.ts";
import { type JobName, jobLabel, pages } from "../navigation/pages.ts";
import { Filtered, ListFilter } from "../parts/filtered.tsx";
import { byName } from "../parts/format.ts";
import { PageHeading } from "../parts/layout.tsx";
import { Meter, type MeterPart } from "../parts/meter.tsx";
import { EmptyList } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { STEP_TONES } from "./step.tsx";

function firstJob({ Namespace, Steps }: Pipeline): JobName {
  return { Namespace, JobID: Steps[0]?.JobID ?? "" };
}

function progress(steps: readonly PipelineStep[]): MeterPart[] {
  return Object.entries(STEP_TONES).map(([state, tone]) => [
    state,
    steps.filter(({ State }) => State === state).length,
    tone,
  ]);
}

export function PipelinesPage(): VNode {
  const pipelines = useLive(withQuery("/drover/v1/pipelines", { namespace: chosenNamespace() }), "blocking");
  const none = (
    <EmptyList title="There are no pipelines here">Batch jobs make one when their after blocks join them.</EmptyList>
  );
  const table = (rows: Pipeline[]): VNode => (
    <Table
      rows={rows.toSorted((a, b) => byName(jobLabel(firstJob(a)), jobLabel(firstJob(b))))}
      keyOf={(pipeline) => jobLabel(firstJob(pipeline))}
      columns={{
        Pipeline: (pipeline) => (
          <Link href={pages.pipeline(firstJob(pipeline))}>
            {firstJob(pipeline).JobID} → {pipeline.Steps.at(-1)?.JobID}
          </Link>
        ),
        Steps: ({ Steps }) => <Meter parts={progress(Steps)} />,
        Namespace: ({ Namespace }) => Namespace,
      }}
    />
  );
  return (
    <>
      <PageHeading title="Pipelines">
        <ListFilter what="pipelines" />
      </PageHeading>
      <div class="panel">
        <Filtered
          value={pipelines}
          what="pipelines"
          wordsOf={({ Steps }) => Steps.map(({ JobID }) => JobID)}
          none={none}
        >
          {table}
        </Filtered>
      </div>
    </>
  );
}
