import { describe, expect, test } from "vitest";
import { World } from "./world.ts";

const MINUTE_MS = 60_000;
const children = (world) => world.records("job").filter((job) => job.parentId === "app");

describe("a periodic job", () => {
  const scheduled = (Periodic) => {
    const world = new World([{ name: "a" }]);
    world.submit({ type: "batch", job: { Periodic } });
    return world;
  };

  test("launches once for each time of its crons, with a restart after every step", () => {
    const world = scheduled({ Specs: ["*/10 * * * *", "*/15 * * * *"] });
    const startSeconds = world.nowMs / 1000;
    for (let minute = 0; minute < 30; minute++) {
      world.pass(MINUTE_MS);
      world.restart();
    }
    const expected = [10, 15, 20, 30].map((minute) => `app/periodic-${startSeconds + minute * 60}`);
    expect(children(world).map(({ jobId }) => jobId)).toEqual(expected);
  });

  test("makes one launch for the times that it missed", () => {
    const world = scheduled({ Spec: "* * * * *" });
    world.nowMs += 30 * MINUTE_MS;
    world.restart();
    expect(children(world)).toHaveLength(1);
  });

  test("with prohibit_overlap skips launches while a child runs, but can be forced", () => {
    const world = scheduled({ Spec: "* * * * *", ProhibitOverlap: true });
    world.pass(3 * MINUTE_MS);
    expect(children(world)).toHaveLength(1);
    world.report(world.active(children(world)[0].jobId)[0], { status: "complete" });
    world.pass(MINUTE_MS);
    world.do("forcePeriodic", world.ref());
    expect(world.job().children).toEqual({ pending: 0, running: 2, dead: 1 });
  });

  test("leaves a bounded number of dead children behind", () => {
    const world = scheduled({ Spec: "0 * * * *" });
    for (let hour = 0; hour < 24; hour++) {
      world.pass(60 * MINUTE_MS);
      world.report(world.active(children(world).at(-1).jobId)[0], { status: "complete" });
    }
    expect(children(world).length).toBeLessThanOrEqual(6);
    expect(world.job().children.dead).toBe(24);
  });
});

describe("a parameterized job", () => {
  const dispatcher = () => {
    const world = new World([{ name: "a" }]);
    world.submit({ type: "batch", job: { ParameterizedJob: { Payload: "required", MetaRequired: ["who"] } } });
    const defaults = { payload: btoa("hello"), meta: { who: "world" }, idempotencyToken: "", idPrefix: "" };
    return { world, dispatch: (input = {}) => world.do("dispatchJob", { ...world.ref(), ...defaults, ...input }) };
  };

  test("runs nothing itself, and gives each child its payload and metadata", () => {
    const { world, dispatch } = dispatcher();
    const { childId } = dispatch();
    expect([world.active().length, world.active(childId).length]).toEqual([0, 1]);
    const { spec } = world.core.state.version(world.job(childId).versionId);
    expect(spec).toMatchObject({ Payload: btoa("hello"), Meta: { who: "world" }, ParentID: "app" });
  });

  test("makes one child for one idempotency token, across a restart", () => {
    const { world, dispatch } = dispatcher();
    const { childId } = dispatch({ idempotencyToken: "once" });
    world.restart();
    expect(dispatch({ idempotencyToken: "once" }).childId).toBe(childId);
    expect(children(world)).toHaveLength(1);
  });

  const rowsOf = (...tokens) =>
    tokens.map((idempotencyToken) => ({ payload: btoa("hello"), meta: { who: idempotencyToken }, idempotencyToken }));

  test("makes a child for each of many rows, but for tokens that it has seen", () => {
    const { world, dispatch } = dispatcher();
    const { childId } = dispatch({ idempotencyToken: "a" });
    const made = world.do("dispatchMany", { ...world.ref(), idPrefix: "", rows: rowsOf("a", "b", "c", "b") }).children;
    expect(made.map(({ isNew }) => isNew)).toEqual([false, true, true, false]);
    expect([made[0].childId, made[3].childId]).toEqual([childId, made[1].childId]);
    expect(world.job().children).toMatchObject({ running: 3 });
  });

  test("makes no child if one of many rows is bad, and names that row", () => {
    const { world } = dispatcher();
    const rows = [...rowsOf("a"), { ...rowsOf("b")[0], meta: {} }];
    expect(() => world.do("dispatchMany", { ...world.ref(), idPrefix: "", rows })).toThrow(/^Rows\[1\]: .* who/);
    expect(world.work()).toEqual([]);
  });

  test.each([
    [{ payload: null }, /Payload is not provided/],
    [{ payload: btoa("x".repeat(16_385)) }, /maximum size/],
    [{ meta: {} }, /required meta keys: who/],
    [{ meta: { who: "x", constructor: "y" } }, /unpermitted metadata keys: constructor/],
  ])("refuses a bad dispatch (%#)", (input, message) => {
    const { world, dispatch } = dispatcher();
    expect(() => dispatch(input)).toThrow(message);
    expect(children(world)).toEqual([]);
  });
});
