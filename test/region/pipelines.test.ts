import { expect, test } from "vitest";
import { World } from "./world.ts";

const ONCE = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };

function add(world, id, after = [], job = {}) {
  world.submit({ id, type: "batch", group: ONCE, job: { After: after.map((Job) => ({ Job })), ...job } });
}

function end(world, id, status) {
  for (const alloc of world.active(id)) world.report(alloc, { status });
}

function listed(world, jobId = null, namespaces = null) {
  const pipelines = world.ask("pipelines", { namespaces, jobId });
  return pipelines.map((steps) => steps.map((step) => `${step.jobId}:${step.state}`).join(" "));
}

test("a pipeline is all that after blocks join, earlier jobs first, whichever of them is asked for", () => {
  const world = new World([{ name: "a" }]);
  add(world, "alone");
  add(world, "all", ["left", "right"]);
  add(world, "left", ["start"]);
  add(world, "right", ["start"]);
  add(world, "start");
  add(world, "other", ["missing"]);
  end(world, "start", "complete");
  end(world, "left", "failed");
  end(world, "right", "complete");

  const diamond = "start:succeeded left:failed right:succeeded all:skipped";
  expect(listed(world).sort()).toEqual(["missing:absent other:waiting", diamond]);
  for (const id of ["start", "right", "all"]) expect(listed(world, id)).toEqual([diamond]);
  expect(listed(world, "alone")).toEqual([]);
  expect(listed(world, "start", ["elsewhere"])).toEqual([]);
});

test("a job that has gone shows the outcome that still counts, or none if it was purged first", () => {
  const world = new World([{ name: "a" }]);
  add(world, "collected");
  add(world, "next", ["collected", "missing"]);
  end(world, "collected", "complete");
  world.do("collectGarbage");
  expect(world.job("collected")).toBeUndefined();
  expect(listed(world)).toEqual(["collected:succeeded missing:absent next:waiting"]);

  world.do("stopJob", { ...world.ref("collected"), purge: true });
  add(world, "later", ["collected"]);
  world.do("stopJob", { ...world.ref("next"), purge: true });
  expect(listed(world)).toEqual(["collected:absent later:waiting"]);
});

test("a parent is one step, however many children it has", () => {
  const world = new World([{ name: "a" }]);
  add(world, "first");
  add(world, "each", ["first"], { ParameterizedJob: {} });
  const rows = [1, 2].map(() => ({ payload: null, meta: {}, idempotencyToken: "" }));
  const { children } = world.do("dispatchMany", { ...world.ref("each"), idPrefix: "", rows });
  end(world, "first", "complete");
  for (const { childId } of children) end(world, childId, "failed");
  expect(listed(world)).toEqual(["first:succeeded each:failed"]);
});
