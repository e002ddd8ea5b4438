import { expect, test } from "vitest";
import { admitJob } from "../../src/model/job/admit.ts";
import { jobSpec, World } from "./world.ts";

function file(Count, Scaling = { Min: 1, Max: 9 }) {
  const spec = jobSpec();
  return admitJob({ ...spec, TaskGroups: [{ ...spec.TaskGroups[0], Count, Scaling }] });
}

function scaledToFive() {
  const world = new World([{ name: "a" }]);
  world.do("registerJob", file(null));
  expect(world.active()).toHaveLength(1);
  world.do("scaleJob", { ...world.ref(), group: "main", count: 5, message: "", error: false, meta: null });
  world.settle();
  return world;
}

test.each([
  { name: "scaling and no count", submitted: file(null), count: 5 },
  { name: "a lower max", submitted: file(null, { Min: 1, Max: 3 }), count: 3 },
  { name: "a higher min", submitted: file(null, { Min: 7, Max: 9 }), count: 7 },
  { name: "no min", submitted: file(null, { Max: 9 }), count: 5 },
  { name: "a count", submitted: file(2), count: 2 },
  { name: "a count of 0", submitted: file(0, { Min: 0, Max: 9 }), count: 0 },
  { name: "neither", submitted: file(null, null), count: 1 },
  { name: "PreserveCounts", submitted: { ...file(2, null), preserveCounts: true }, count: 5 },
  { name: "PreserveCounts and a lower max", submitted: { ...file(2, { Max: 3 }), preserveCounts: true }, count: 3 },
])("over a count of 5, a file with $name plans and runs $count", ({ submitted, count }) => {
  const world = scaledToFive();
  const { next, updates } = world.ask("planJob", submitted);
  expect([next.TaskGroups[0].Count, 5 + updates.main.place - updates.main.stop]).toEqual([count, count]);
  world.do("registerJob", submitted);
  world.settle();
  expect(world.active()).toHaveLength(count);
});

test("the same file again makes no version, and starts a stopped job at the count that it had", () => {
  const world = scaledToFive();
  world.do("registerJob", file(null));
  expect(world.job().version).toBe(1);
  world.do("stopJob", { ...world.ref(), purge: false, skipShutdownDelay: false });
  world.do("registerJob", file(null));
  world.settle();
  expect(world.active()).toHaveLength(5);
});
