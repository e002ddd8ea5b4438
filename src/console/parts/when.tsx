import type { VNode } from "preact";
import { dateOf, fromNow } from "./format.ts";
import { SharedValue, useShared } from "./shared-value.ts";

const clock = new SharedValue(Date.now());
setInterval(() => clock.set(Date.now()), 20_000);

export function When({ time }: { time: number | string }): VNode {
  useShared(clock);
  const date = dateOf(time);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {fromNow(date)}
    </time>
  );
}
