import type { VNode } from "preact";
import { MINUTE_NS } from "../../model/job/duration.ts";
import type { MapNode } from "../../model/replies/cluster-map.ts";
import { Check, Choice, type Option } from "../parts/fields.tsx";
import type { Order } from "./dry-run.ts";

export const DRAIN_ROUTE = "/drover/v1/nodes/drain";

export interface DrainOptions {
  /** 0 is no deadline, and a negative one has passed already. */
  deadlineMinutes: number;
  surge: boolean;
  keepSystemJobs: boolean;
}

export const USUAL_DRAIN: DrainOptions = {
  deadlineMinutes: 60,
  surge: false,
  keepSystemJobs: false,
};

const DEADLINES: Option[] = [
  ["10", "Stop what is left after 10 minutes"],
  ["60", "Stop what is left after 1 hour"],
  ["1440", "Stop what is left after 1 day"],
  ["0", "No deadline"],
  ["-1", "Stop everything at once"],
];

function isForced({ deadlineMinutes }: DrainOptions): boolean {
  return deadlineMinutes < 0;
}

export function deadlineInWords({ deadlineMinutes }: DrainOptions): string {
  return DEADLINES.find(([minutes]) => Number(minutes) === deadlineMinutes)?.[1] ?? "";
}

export function drainOrder(nodes: readonly MapNode[], options: DrainOptions): Order {
  const DrainSpec = {
    Deadline: options.deadlineMinutes * MINUTE_NS,
    Surge: options.surge && !isForced(options),
    IgnoreSystemJobs: options.keepSystemJobs,
  };
  return { path: DRAIN_ROUTE, body: { NodeIDs: nodes.map((node) => node.ID), DrainSpec } };
}

export function DrainForm({ options, onChange }: { options: DrainOptions; onChange(next: DrainOptions): void }): VNode {
  const check = (name: "surge" | "keepSystemJobs", label: string): VNode => (
    <Check label={label} on={options[name]} onChange={(on) => onChange({ ...options, [name]: on })} />
  );
  return (
    <div class="drain-options">
      <Choice
        label="Deadline"
        value={String(options.deadlineMinutes)}
        options={DEADLINES}
        onChange={(minutes) => onChange({ ...options, deadlineMinutes: Number(minutes) })}
      />
      <p class="muted">
        {isForced(options)
          ? "Batch work is cut short, and is not run again."
          : "Batch work may finish, until any deadline."}
      </p>
      {!isForced(options) && check("surge", "Start successors before stopping")}
      {check("keepSystemJobs", "Keep system jobs running")}
    </div>
  );
}
