import { expect, test } from "vitest";
import {
  FEED_LIMITS,
  MAX_BLOCKING_QUERIES,
  MAX_EVENT_STREAMS,
  MAX_WAITING_REQUESTS,
  OVERLOAD_LAG_MS,
} from "../../src/model/region-limits.ts";
import { startRegion } from "./forgetful-region.ts";
import { jobSpec } from "./world.ts";

function stall(region) {
  let resume: () => void;
  region.stall = new Promise((resolve) => {
    resume = resolve;
  });
  return resume;
}

const submit = (engine, id) => engine.execute("registerJob", { job: jobSpec({ id }) });
const putVariable = (engine) => engine.execute("putVariable", { namespace: "default", path: "a", sealedItems: "{}" });
const refusal = (words) => ({ ok: false, status: 429, message: expect.stringContaining(words) });

test("a region that is behind sheds new jobs and previews, takes stops and reports, and recovers", async () => {
  const region = await startRegion();
  const { engine } = region;
  const resume = stall(region);
  const accepted = submit(engine, "early");
  region.nowMs += OVERLOAD_LAG_MS + 1;

  expect(await submit(engine, "late")).toMatchObject({ ...refusal("overloaded"), overloaded: true });
  expect(await engine.ask("planJob", { job: jobSpec() })).toMatchObject(refusal("overloaded"));
  const stop = engine.execute("stopJob", { namespace: "default", jobId: "early", purge: false });
  const report = engine.execute("reportAllocations", { nodeId: "gone", reports: [] });
  resume();
  expect(await Promise.all([accepted, stop])).toMatchObject([{ ok: true }, { ok: true }]);
  expect((await report).status).not.toBe(429);
  expect(await submit(engine, "late")).toMatchObject({ ok: true });
});

test("only so many new jobs wait for a commit", async () => {
  const region = await startRegion();
  const resume = stall(region);
  const job = jobSpec();
  const waiting = Array.from({ length: MAX_WAITING_REQUESTS }, () => region.engine.execute("registerJob", { job }));
  expect(await submit(region.engine, "more")).toMatchObject(refusal(`${MAX_WAITING_REQUESTS} waiting requests`));
  resume();
  expect((await Promise.all(waiting)).every((outcome) => outcome.ok)).toBe(true);
});

test("blocking queries and event streams are bounded, and give their places back", async () => {
  const { engine } = await startRegion();
  const { index } = await engine.counters();
  const streams = Array.from({ length: MAX_EVENT_STREAMS }, () => engine.changesSince(index, 1000));
  expect(await engine.changesSince(index, 0)).toMatchObject(refusal(`${MAX_EVENT_STREAMS} open event streams`));
  const wait = () => engine.waitForChange(["variable"], index, 1000);
  const waits = Array.from({ length: MAX_BLOCKING_QUERIES - MAX_EVENT_STREAMS }, wait);
  expect(await wait()).toMatchObject(refusal(`${MAX_BLOCKING_QUERIES} open blocking queries`));

  await putVariable(engine);
  await Promise.all([...streams, ...waits]);
  expect(await engine.changesSince(index, 0)).toMatchObject({ ok: true });
  expect((await engine.counters()).value.blockingQueries).toBe(0);
});

test("a reader who has fallen behind the feed is told how far", async () => {
  const { engine } = await startRegion();
  const { index } = await engine.counters();
  for (let commit = 0; commit < FEED_LIMITS.commits + 5; commit++) await putVariable(engine);
  const { value: sets } = await engine.changesSince(index, 0);
  expect(sets[0]).toEqual({ index: index + 5, changes: [], missed: true });
  expect(sets[1].index).toBe(index + 6);
  expect((await engine.changesSince(index + 5, 0)).value.some((set) => set.missed)).toBe(false);
});
