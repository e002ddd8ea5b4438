import { expect, test } from "vitest";
import { World } from "./world.ts";

const HOUR_MS = 3_600_000;

test("a collection spares a day of batch jobs' retired records, unless it was asked for", () => {
  const world = new World([{ name: "a" }]);
  world.run({ type: "batch" });
  world.pass(HOUR_MS);
  const { nowMs } = world;
  expect(world.records("collection")).toMatchObject([
    { deleteThroughMs: nowMs - HOUR_MS, deleteBatchThroughMs: nowMs - 24 * HOUR_MS },
  ]);
  world.do("collectGarbage");
  expect(world.records("collection")).toMatchObject([{ deleteThroughMs: nowMs, deleteBatchThroughMs: nowMs }]);
});
