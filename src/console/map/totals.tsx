import type { VNode } from "preact";
import { sum } from "../../model/counts.ts";
import type { ClusterMap } from "../../model/replies/cluster-map.ts";
import { parameter } from "../navigation/location.ts";
import { counted, cpuAmount, figure, memoryAmount, percent } from "../parts/format.ts";
import { type Atlas, type Resource, reserved, residentsOf } from "./atlas.ts";

/** The counts are those of the chosen namespace. What else is on the nodes is told apart. */
export function Totals({ atlas, readable }: { atlas: Atlas; readable: ClusterMap["Readable"] }): VNode {
  const namespace = readable === "all" ? parameter("namespace") : "";
  const up = atlas.nodes.filter((node) => node.Status === "ready");
  const named = sum([...atlas.jobs.values()].map((job) => job.allocations));
  const unnamed = sum(atlas.nodes.map((node) => residentsOf(atlas, node).unnamed));

  const allocations = (): string => {
    if (readable === "none") return `${counted(unnamed, "allocation")} that your token may not read`;
    const own = `${counted(named, "allocation")}${namespace && ` in ${namespace}`}`;
    if (unnamed === 0) return own;
    return `${own}, and ${figure(unnamed)} ${namespace ? "in other namespaces" : "that your token may not read"}`;
  };
  const share = (resource: Resource, amount: (total: number) => string): string => {
    const capacity = sum(up.map((node) => node[resource]));
    const all = sum(up.map((node) => reserved(atlas, node, resource)));
    if (namespace === "" || unnamed === 0) return `${percent(all, capacity)} of ${amount(capacity)}`;
    const own = sum(up.map((node) => reserved(atlas, node, resource, (shape) => shape.job !== undefined)));
    return `${percent(own, capacity)} of ${amount(capacity)} (${percent(all, capacity)} in all)`;
  };
  const shares = [`Reserved: CPU ${share("CPU", cpuAmount)}`, `memory ${share("MemoryMB", memoryAmount)}`];
  return <p class="muted">{[counted(atlas.nodes.length, "node"), allocations(), shares.join(", ")].join(" · ")}</p>;
}
