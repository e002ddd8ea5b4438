import type { VNode } from "preact";
import type { Pipeline, PipelineStep } from "../../model/replies/pipeline.ts";
import { withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { type JobName, pages } from "../navigation/pages.ts";
import { Badge } from "../parts/badge.tsx";
import { PageHeading, Panel } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { PipelineGraph } from "./graph.tsx";
import { Retry } from "./retry.tsx";
import { STEP_TONES, StepName } from "./step.tsx";

const WANTS = { success: "succeeds", failure: "fails", any: "ends" };

function detailsOf({ State, Details, Exists, Launches }: PipelineStep): string {
  if (State === "absent") return "No job has this name yet.";
  if (State === "endless") return "A service or system job never ends.";
  if (!Exists) return "It has been collected or purged, and its outcome still counts.";
  return Launches ? "It stands for the jobs that it launches." : Details;
}

/** A job that was skipped waits again by itself once the one before it is retried. A child does not. */
function mayRetry({ State, Exists, Launches }: PipelineStep): boolean {
  return Exists && ["failed", "timed-out", Launches ? "skipped" : "stopped"].includes(State);
}

function Steps({ pipeline }: { pipeline: Pipeline }): VNode {
  const { Namespace } = pipeline;
  return (
    <Panel title="Steps">
      <PipelineGraph pipeline={pipeline} />
      <Table
        rows={pipeline.Steps}
        keyOf={(step) => step.JobID}
        columns={{
          Job: (step) => <StepName namespace={Namespace} step={step} />,
          Status: ({ State }) => <Badge word={State} tone={STEP_TONES[State]} />,
          "Runs after": ({ After }) => After.map(({ Job, Outcome }) => `${Job} ${WANTS[Outcome]}`).join(", ") || null,
          Why: (step) => <span class="muted">{detailsOf(step)}</span>,
          "": (step) =>
            mayRetry(step) && (
              <Retry name={{ Namespace, JobID: step.JobID }} index={step.ModifyIndex} launches={step.Launches} />
            ),
        }}
      />
    </Panel>
  );
}

/** A pipeline has no name of its own, so any of its jobs leads to it. */
export function PipelinePage({ name }: { name: JobName }): VNode {
  const path = withQuery("/drover/v1/pipelines", { namespace: name.Namespace, job: name.JobID });
  const alone = <Empty title={`${name.JobID} is in no pipeline`}>No after block joins it to another job.</Empty>;
  return (
    <>
      <PageHeading title={`Pipeline of ${name.JobID}`} above={<Link href={pages.pipelines()}>Pipelines</Link>} />
      <Await value={useLive(path, "blocking")} what="pipeline">
        {([pipeline]) => (pipeline ? <Steps pipeline={pipeline} /> : alone)}
      </Await>
    </>
  );
}
