import { expect, test } from "vitest";
import { allocationStatusToWire } from "../../src/api/wire/job-status.ts";
import { jobSpec, World } from "./world.ts";

const scaling = (world, count) => [
  "scaleJob",
  { ...world.ref(), group: "main", count, message: "", error: false, meta: null },
];
const resubmitting = (_, count) => ["registerJob", { job: jobSpec({ count }) }];

function withService(count) {
  const world = new World([{ name: "a", cpu: 100_000, memory: 100_000 }]);
  world.run({ count });
  world.pass(2000);
  return world;
}

test.each([
  { by: "scaling", command: scaling, count: 501 },
  { by: "scaling", command: scaling, count: 499 },
  { by: "a submission", command: resubmitting, count: 501 },
])("going from 500 to $count by $by writes one allocation, and keeps the others' health", ({ command, count }) => {
  const world = withService(500);
  world.core.execute(...command(world, count), world.nowMs);
  expect(world.work().filter(({ kind }) => kind === "allocation")).toHaveLength(1);
  expect(world.active().filter(({ health }) => health === "healthy")).toHaveLength(Math.min(500, count));

  world.settle();
  world.pass(2000);
  expect(world.deployment()).toMatchObject({ status: "successful", jobVersion: 1 });
  const shown = world.active().map((alloc) => allocationStatusToWire(alloc, world.job()).JobVersion);
  expect(new Set(shown)).toEqual(new Set([1]));
});

test("an update after a scaling reaches every allocation", () => {
  const world = withService(2);
  world.do(...scaling(world, 3));
  world.settle();
  const before = world.ids();
  world.run({ count: 3, env: "2" });
  expect(world.ids().filter((id) => !before.includes(id))).toHaveLength(3);
});
