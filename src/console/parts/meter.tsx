import type { VNode } from "preact";
import type { Tone } from "./badge.tsx";
import { figure } from "./format.ts";

export type MeterPart = readonly [label: string, amount: number, tone: Tone];

/** Parts of a whole, as a bar. Without a caption, it names each part and its amount. */
export function Meter({ parts, whole = 0, caption }: { parts: MeterPart[]; whole?: number; caption?: string }): VNode {
  const present = parts.filter(([, amount]) => amount > 0);
  const total = present.reduce((sum, [, amount]) => sum + amount, 0);
  const listing = present.map(([label, amount]) => `${figure(amount)} ${label}`).join(", ");
  return (
    <div class="meter">
      <div class="track">
        {present.map(([label, amount, tone]) => (
          <span key={label} class={tone} style={{ width: `${(100 * amount) / Math.max(total, whole)}%` }} />
        ))}
      </div>
      <span>{caption ?? (listing || "none")}</span>
    </div>
  );
}
