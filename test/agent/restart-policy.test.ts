import { expect, test } from "vitest";
import { decideRestart } from "../../src/agent/runner/restart-policy.ts";
import { SECOND_NS } from "../../src/model/job/duration.ts";
import type { RestartPolicy } from "../../src/model/job/job.ts";

/** The delay after each failure, for a task first started at time 0. */
function delaysAfter(failuresAtSeconds: number[], changes: Partial<RestartPolicy> = {}, chance = 0) {
  const base = { Attempts: 2, Interval: 60 * SECOND_NS, Delay: 4 * SECOND_NS, RenderTemplates: false };
  const policy: RestartPolicy = { ...base, Mode: "fail", ...changes };
  let window = { startMs: 0, failures: 0 };
  return failuresAtSeconds.map((seconds) => {
    const decision = decideRestart(policy, window, seconds * 1000, chance);
    window = decision.window;
    return decision.delayMs;
  });
}

test("in fail mode, one failure more than the attempts is the last", () => {
  expect(delaysAfter([1, 10, 20])).toEqual([4000, 4000, null]);
  expect(delaysAfter([1], { Attempts: 0 })).toEqual([null]);
});

test("in delay mode, the task waits for the interval to end", () => {
  expect(delaysAfter([1, 10, 20, 61], { Mode: "delay" })).toEqual([4000, 4000, 40_000, 4000]);
});

test("a new interval forgives earlier failures", () => {
  expect(delaysAfter([1, 10, 70, 80, 90])).toEqual([4000, 4000, 4000, 4000, null]);
});

test("jitter adds at most a quarter", () => {
  expect(delaysAfter([1], {}, 1)).toEqual([5000]);
});
