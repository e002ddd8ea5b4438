import type { TargetedMouseEvent, VNode } from "preact";
import { useState } from "preact/hooks";
import type { MapNode } from "../../model/replies/cluster-map.ts";
import { Link } from "../navigation/link.tsx";
import { pages } from "../navigation/pages.ts";
import { Badge } from "../parts/badge.tsx";
import { cpuAmount, figure, memoryAmount, percent } from "../parts/format.ts";
import { type Atlas, conditionOf, nameOfJob, type Resource, reserved, residentsOf } from "./atlas.ts";
import { type NodeChanges, total } from "./overlay.ts";
import { type Segment, segmentsOf } from "./segments.ts";

/** Narrower than this share of a bar, allocations are drawn as one block. */
const LEAST_SHARE = 0.02;
const MOST_JOBS_NAMED = 4;

export interface NodeProps {
  atlas: Atlas;
  node: MapNode;
  focus: string;
  changes: NodeChanges | undefined;
  selected: boolean;
  /** One node of each datacenter is a tab stop; the arrow keys reach the rest. */
  tabStop: boolean;
  onToggle(): void;
}

function describe({ shape, look, count }: Segment): string {
  const name = shape.JobID === "" ? "Work in a namespace that is not shown" : `${shape.JobID}.${shape.Group}`;
  return `${name}: ${count} ${look}, each ${cpuAmount(shape.CPU)} and ${memoryAmount(shape.MemoryMB)}`;
}

function Bar({ segments, resource, capacity }: { segments: Segment[]; resource: Resource; capacity: number }): VNode {
  const blocks = segments.flatMap((segment) => {
    const share = segment.shape[resource] / Math.max(capacity, 1);
    const shares = share < LEAST_SHARE ? [share * segment.count] : Array<number>(segment.count).fill(share);
    return shares.map((width) => ({ segment, width }));
  });
  return (
    <div class="bar" style={{ "--blocks": blocks.length }}>
      {blocks.map(({ segment, width }, position) => (
        <i
          key={position}
          class={segment.look}
          title={describe(segment)}
          style={{ width: `${100 * width}%`, "--colour": segment.colour }}
        />
      ))}
    </div>
  );
}

/** Names what runs on a node, as a small job is but a sliver of its bars. The job in focus is always among them. */
function Residents({ atlas, node, focus }: Pick<NodeProps, "atlas" | "node" | "focus">): VNode {
  const { jobs, unnamed } = residentsOf(atlas, node);
  jobs.sort(([a], [b]) => Number(b.label === focus) - Number(a.label === focus));
  const others = jobs.length - MOST_JOBS_NAMED;
  return (
    <ul class="residents">
      {jobs.slice(0, MOST_JOBS_NAMED).map(([job, count]) => (
        <li key={job.label} style={{ "--colour": focus === "" || focus === job.label ? job.colour : undefined }}>
          <Link href={pages.job(job.shape)} tabIndex={-1}>
            {nameOfJob(job)}
          </Link>{" "}
          ×{figure(count)}
        </li>
      ))}
      {others > 0 && <li class="aside">+{figure(others)} more</li>}
      {unnamed > 0 && <li>{figure(unnamed)} not shown</li>}
      {node.Stacks.length === 0 && <li class="aside">Runs nothing</li>}
    </ul>
  );
}

function Changes({ changes }: { changes: NodeChanges }): VNode {
  const [leaving, stranded, arriving] = [total(changes.leaving), total(changes.stranded), total(changes.arriving)];
  return (
    <span class="changes">
      {leaving > 0 && <Badge word={`−${leaving}`} tone="busy" />}
      {arriving > 0 && <Badge word={`+${arriving}`} tone="good" />}
      {stranded > 0 && <Badge word={`${stranded} stranded`} tone="bad" />}
    </span>
  );
}

export function NodeCard({ atlas, node, focus, changes, selected, tabStop, onToggle }: NodeProps): VNode {
  const condition = conditionOf(node);
  const segments = segmentsOf(atlas, node, focus, changes);
  // Tab passes the links of the other nodes, or the panel beside the map would be 150 presses away.
  const [hasFocus, setHasFocus] = useState(false);
  const capacity = `${cpuAmount(node.CPU)} · ${memoryAmount(node.MemoryMB)}`;
  const remark = condition === "ineligible" ? node.WhyIneligible : capacity;
  const onClick = (event: TargetedMouseEvent<HTMLElement>): void => {
    if (!(event.target as Element).closest("a, input")) onToggle();
  };
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the checkbox does the same from the keyboard.
    <article class={`node ${condition}`} data-node={node.ID} aria-label={node.Name} onClick={onClick}>
      <header
        title={node.Name}
        onFocusIn={() => setHasFocus(true)}
        onFocusOut={(event) => setHasFocus(event.currentTarget.contains(event.relatedTarget as Node))}
      >
        <input
          type="checkbox"
          aria-label={`Select ${node.Name}`}
          checked={selected}
          tabIndex={tabStop ? 0 : -1}
          onChange={onToggle}
        />
        <Link href={pages.node(node.ID)} tabIndex={hasFocus ? 0 : -1}>
          {node.Name}
        </Link>
      </header>
      <Residents atlas={atlas} node={node} focus={focus} />
      <span>CPU</span>
      <Bar segments={segments} resource="CPU" capacity={node.CPU} />
      <span>{percent(reserved(atlas, node, "CPU"), node.CPU)}</span>
      <span>Mem</span>
      <Bar segments={segments} resource="MemoryMB" capacity={node.MemoryMB} />
      <span>{percent(reserved(atlas, node, "MemoryMB"), node.MemoryMB)}</span>
      <footer>
        {condition !== "ready" && <Badge word={condition === "down" ? node.Status : condition} />}
        {changes ? <Changes changes={changes} /> : <span title={remark}>{remark}</span>}
      </footer>
    </article>
  );
}
