import { expect, test, vi } from "vitest";
import { troubleOf } from "../../src/store/trouble.ts";
import { D1_ERRORS } from "../strict/cloudflare.ts";
import { startRegion } from "./forgetful-region.ts";
import { jobSpec } from "./world.ts";

const d1Error = (name: keyof typeof D1_ERRORS) => new Error(`D1_ERROR: ${D1_ERRORS[name]}`);
const OVERLOADED = { status: "unknown", cause: "overloaded", trouble: "overloaded" };
const FULL = { status: "refused", cause: "full", trouble: "full" };

const submit = (engine, id = "app") => engine.execute("registerJob", { job: jobSpec({ id }) });
const stop = (engine) => engine.execute("stopJob", { namespace: "default", jobId: "app", purge: false });
const putVariable = (engine) => engine.execute("putVariable", { namespace: "default", path: "a", sealedItems: "{}" });

async function troubledRegion() {
  const store = {
    takeFence: vi.fn(async () => 1),
    commit: vi.fn(async () => ({ status: "landed" })),
    deleteRetired: vi.fn(async function* () {}),
  };
  const region = await startRegion({ store, fault: () => {} });
  await submit(region.engine);
  vi.clearAllMocks();
  region.pausesMs.length = 0;
  return { region, engine: region.engine, store };
}

test("each of D1's documented errors is known, also behind Drizzle's, and users' text is not taken for one", () => {
  const kinds = {
    overloaded: ["overloaded", "queuedTooLong", "timeout", "outOfMemory", "outOfCpu"],
    interrupted: ["codeUpdated", "reset", "failedToStart", "connectionLost", "unresolved", "disconnected"],
    full: ["full"],
  };
  for (const [trouble, names] of Object.entries(kinds)) {
    for (const name of names) {
      expect(troubleOf(d1Error(name)), name).toBe(trouble);
      expect(troubleOf(new Error("Failed query", { cause: d1Error(name) })), name).toBe(trouble);
    }
  }
  expect(troubleOf(new Error(`params: ${D1_ERRORS.overloaded}`, { cause: d1Error("rowTooLarge") }))).toBeNull();
});

test("an overloaded database gets the same commit after longer and longer pauses, and meanwhile no new job", async () => {
  const { region, engine, store } = await troubledRegion();
  const meanwhile = [];
  for (let failure = 0; failure < 5; failure++) {
    store.commit.mockImplementationOnce(async () => {
      if (failure > 0) meanwhile.push(await submit(engine, "more"));
      return OVERLOADED;
    });
  }
  expect(await putVariable(engine)).toMatchObject({ ok: true });
  expect(region.pausesMs).toEqual([500, 1000, 2000, 4000, 8000]);
  expect(meanwhile).toMatchObject(Array(4).fill({ status: 429, overloaded: true }));
  expect(store.takeFence).not.toHaveBeenCalled();
  expect(await submit(engine, "more")).toEqual({ ok: true, value: expect.anything(), index: expect.any(Number) });
});

test("loads that fail are spaced out, are shared by all who wait, and do not shed for ever", async () => {
  const { region, engine, store } = await troubledRegion();
  store.commit.mockResolvedValueOnce({ status: "refused", cause: "another writer has the fence" });
  store.takeFence.mockRejectedValue(d1Error("overloaded"));
  await putVariable(engine);
  for (let round = 0; round < 7; round++) {
    const outcomes = await Promise.all(Array.from({ length: 50 }, () => engine.heartbeat("node")));
    expect(outcomes).toMatchObject(Array(50).fill({ status: 503, overloaded: true }));
  }
  expect(store.takeFence).toHaveBeenCalledTimes(7);
  expect(region.pausesMs).toEqual([500, 1000, 2000, 4000, 8000, 8000]);
  expect(await submit(engine)).toMatchObject({ status: 429 });

  store.takeFence.mockResolvedValue(1);
  region.nowMs += 10_000;
  expect(await submit(engine)).toMatchObject({ ok: true });
});

test("a full database is named, refuses new jobs untried, and is still sent stops", async () => {
  const { region, engine, store } = await troubledRegion();
  const full = { status: 503, message: expect.stringMatching(/database is full.*system gc/) };
  store.commit.mockResolvedValueOnce(FULL);
  expect(await submit(engine, "large")).toMatchObject(full);
  expect(await submit(engine, "small")).toMatchObject(full);
  expect(store.commit).toHaveBeenCalledOnce();

  // This store forgets, so the job is gone. What counts is that the region was asked.
  expect(await stop(engine)).not.toMatchObject(full);
  expect(await putVariable(engine)).toMatchObject({ ok: true });
  region.nowMs += 60_000;
  expect(await submit(engine, "later")).toMatchObject({ ok: true });
});

test("a collection makes room in a database that is too full even for the fence", async () => {
  const { engine, store } = await troubledRegion();
  store.commit.mockResolvedValueOnce(FULL);
  store.takeFence.mockRejectedValue(d1Error("full"));
  store.deleteRetired.mockImplementation(async function* () {
    yield;
    store.takeFence.mockResolvedValue(1);
  });
  await putVariable(engine);
  expect(await stop(engine)).toMatchObject({ message: expect.stringContaining("database is full") });
  expect(await engine.execute("collectGarbage", {})).toMatchObject({ ok: true });
  expect(await submit(engine)).toMatchObject({ ok: true });
});
