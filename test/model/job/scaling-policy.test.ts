import { expect, test } from "vitest";
import { admitJob } from "../../../src/model/job/admit.ts";
import { readScalingPolicy } from "../../../src/model/job/scaling-policy.ts";
import { targetValueCheck } from "../../support/scaling-policy.ts";
import { writtenJob } from "./written-job.ts";

const withCheck = (check = {}, strategy = {}) => ({
  check: [targetValueCheck("avg_cpu", { target: 70, ...strategy }, check)],
});

function admit(Policy, { job = {}, Min = 1 } = {}) {
  const admitted = admitJob(writtenJob({ job, group: { Scaling: { Min, Max: 5, Policy } } }));
  return { warnings: admitted.warnings, ...readScalingPolicy(admitted.job, admitted.job.TaskGroups[0]) };
}

test("a policy has nomad-autoscaler's defaults, and no warning", () => {
  const check = { operation: "avg", metric: "cpu", target: 70, threshold: 0.01, maxStepUp: Infinity, windowMs: 0 };
  expect(admit(withCheck({}, { target: "70" }))).toMatchObject({
    warnings: [],
    policy: { intervalMs: 10_000, cooldownMs: 300_000, cooldownAfterRiseMs: 300_000, checks: [check] },
  });
  expect(admit({})).toEqual({ warnings: [] });
});

test.each([
  ['check.avg_cpu.source must be "nomad-apm"', withCheck({ source: "prometheus", query: "up" })],
  ["check.avg_cpu.query must be avg_", withCheck({ query: "p95_cpu" })],
  ["check.avg_cpu.query names another group", withCheck({ query: "taskgroup_avg_cpu/db/other" })],
  ['check.avg_cpu.strategy must be one "target-value" block', withCheck({ strategy: undefined })],
  ["check.avg_cpu.strategy.target-value is the only strategy", withCheck({ strategy: [{ threshold: [{}] }] })],
  ["check.avg_cpu.group is not a setting", withCheck({ group: "a" })],
  ["check.avg_cpu.query_window must be a duration", withCheck({ query_window: "soon" })],
  ["check.avg_cpu.strategy.target-value.target must be a number above 0", withCheck({}, { target: 0 })],
  ["check.avg_cpu.strategy.target-value.target must be a number above 0", withCheck({}, { target: "Infinity" })],
  ["check.avg_cpu.strategy.target-value.max_scale_up must be a whole number", withCheck({}, { max_scale_up: 1.5 })],
  ["check.avg_cpu.strategy.target-value.treshold is not a setting", withCheck({}, { treshold: 1 })],
  ["target is not a setting", { ...withCheck(), target: [{ "nomad-target": [{}] }] }],
  ["cooldown must be a duration", { ...withCheck(), cooldown: "-1m" }],
  ["cooldown must be a duration", { ...withCheck(), cooldown: 60 }],
  ["check must be one or more blocks", { cooldown: "1m" }],
  ["check must be one or more blocks", { check: [{}] }],
  ["check may appear at most 16 times", { check: Array(17).fill(withCheck().check[0]) }],
])("is left to an outside autoscaler if %s", (reason, Policy) => {
  const { policy, warnings } = admit(Policy);
  expect([policy, warnings]).toEqual([undefined, [expect.stringContaining(`outside autoscaler: ${reason}`)]]);
});

test.each([
  ["outside autoscaler: Drover scales only service jobs", withCheck(), { job: { Type: "batch" } }],
  ["Scaling.Min: Drover's autoscaler goes no lower than 1", withCheck(), { Min: 0 }],
  ["is evaluated once a second", { ...withCheck(), evaluation_interval: "10ms" }, {}],
])("a submission is warned: %s", (warning, Policy, options) => {
  expect(admit(Policy, options).warnings).toEqual([expect.stringContaining(warning)]);
});
