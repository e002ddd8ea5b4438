import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Pipeline } from "../../model/replies/pipeline.ts";
import { Badge } from "../parts/badge.tsx";
import { Await } from "../parts/states.tsx";
import { useModule } from "../parts/use-module.ts";
import type { draw } from "./layout.ts";
import { STEP_TONES, StepName } from "./step.tsx";

/** Past these, a layout takes seconds and nobody could read it. */
const MOST_STEPS = 100;
const MOST_ARROWS = 200;

function Drawn(props: { pipeline: Pipeline; draw: typeof draw }): VNode {
  const { Namespace, Steps } = props.pipeline;
  const shape = JSON.stringify(Steps.map(({ JobID, After }) => [JobID, After]));
  const { width, height, boxes, arrows } = useMemo(() => props.draw(Steps), [shape]);
  return (
    <div style={{ width: `${width}px`, height: `${height}px` }}>
      <svg width={width} height={height} aria-hidden="true">
        <marker id="arrowhead" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
          <path d="M0,0 L8,4 L0,8 Z" />
        </marker>
        {arrows.map(({ path, label, labelAt }) => (
          <g key={path} class={label ? "conditional" : ""}>
            <path d={path} marker-end="url(#arrowhead)" />
            {label && <text {...labelAt}>{label}</text>}
          </g>
        ))}
      </svg>
      {Steps.map((step, position) => {
        const style = Object.entries(boxes[position] ?? {}).map(([side, length]) => [side, `${length}px`]);
        const tone = STEP_TONES[step.State];
        return (
          <div key={step.JobID} class={`step ${tone}`} title={step.JobID} style={Object.fromEntries(style)}>
            <StepName namespace={Namespace} step={step} />
            <Badge word={step.State} tone={tone} />
          </div>
        );
      })}
    </div>
  );
}

function Figure({ pipeline }: { pipeline: Pipeline }): VNode {
  return (
    <figure class="graph" aria-label="The steps as a graph. The table below says the same.">
      <Await value={useModule(() => import("./layout.ts"))} what="graph">
        {(layout) => <Drawn pipeline={pipeline} draw={layout.draw} />}
      </Await>
    </figure>
  );
}

export function PipelineGraph({ pipeline }: { pipeline: Pipeline }): VNode {
  const { Steps } = pipeline;
  const isTooLarge = Steps.length > MOST_STEPS || Steps.flatMap(({ After }) => After).length > MOST_ARROWS;
  return isTooLarge ? <p class="muted">It is too large to draw.</p> : <Figure pipeline={pipeline} />;
}
