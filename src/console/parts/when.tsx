import type { VNode } from "preact";
import { dateOf, fromNow } from "./format.ts";
import { SharedValue, useShared } from "./shared-value.ts";

const clock = new SharedValue(Date.now());
setInterval(() => clock.set(Date.now()), 20_000);

/** The time now. It redraws the component every so often. */
export function useClock(): number {
  useShared(clock);
  return Date.now();
}

export function When({ time }: { time: number | string }): VNode {
  useClock();
  const date = dateOf(time);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {fromNow(date)}
    </time>
  );
}
