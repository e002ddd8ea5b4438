import { expect, test } from "vitest";
import { amountsBy, DIMENSION_NAMES, isLeft, Total } from "../../src/scheduler/capacity/resources.ts";

test.each(DIMENSION_NAMES)("%s can run out", (name) => {
  const only = (amount: number) => amountsBy((each) => (each === name ? amount : 0));
  const held = new Total().add({ amounts: only(3), claims: [] }).amounts;
  expect(held).toEqual(only(3));
  expect([isLeft(only(2), only(5), held), isLeft(only(3), only(5), held)]).toEqual([true, false]);
  expect(isLeft(only(0), only(1), held)).toBe(true);
});

test("a copy of a total holds its own claims, however many there are", () => {
  const claimsUpTo = (count: number) => Array.from({ length: count }, (_, position) => `port ${position}`);
  for (const count of [1, 32, 33, 100]) {
    const base = claimsUpTo(count).reduce(
      (total, claim) => new Total(total).add({ amounts: {}, claims: [claim] }),
      new Total(),
    );
    const changed = new Total(base).add({ amounts: {}, claims: ["extra", "extra"] });
    changed.add({ amounts: {}, claims: ["port 0"] }, -1);
    expect(claimsUpTo(count).every((claim) => base.has(claim))).toBe(true);
    expect([base.has("extra"), changed.timesClaimed("extra"), changed.has("port 0")]).toEqual([false, 2, false]);
  }
});
