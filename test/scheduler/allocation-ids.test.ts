import { expect, test } from "vitest";
import { allocationIds } from "../../src/scheduler/allocate/allocation-ids.ts";

test("the ids of a large plan are UUIDs whose short forms differ, also past the highest one", () => {
  let serial = 0;
  const source = () => {
    const start = ++serial === 100 ? "fffffffe" : `a${serial.toString(16).padStart(7, "0")}`;
    return `${start}-0000-4000-8000-${String(serial).padStart(12, "0")}`;
  };
  const ids = Array.from({ length: 2000 }, allocationIds(source));
  expect(ids.slice(99, 102)).toEqual([
    "fffffffe-0000-4000-8000-000000000100",
    "ffffffff-0000-4000-8000-000000000101",
    "00000000-0000-4000-8000-000000000102",
  ]);
  expect(new Set(ids.map((id) => id.slice(0, 8))).size).toBe(2000);
});
