import type { VNode } from "preact";
import { dateOf, fromNow } from "../parts/format.ts";
import { useClock } from "../parts/when.tsx";

/** When a drain that is under way stops what is left. */
export function DrainDeadline({ at }: { at: string | null }): VNode {
  const nowMs = useClock();
  if (at === null) return <>It has no deadline.</>;
  const date = dateOf(at);
  if (date.getTime() <= nowMs) return <>Its deadline has passed.</>;
  return (
    <>
      Its deadline is {fromNow(date)}, at {date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}.
    </>
  );
}
