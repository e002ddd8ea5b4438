import { describe, expect, test } from "vitest";
import { ENDED_JOBS_KEPT } from "../../src/model/after.ts";
import { inWords } from "../../src/model/reasons.ts";
import { retry } from "./batch-work.ts";
import { jobSpec, World } from "./world.ts";

const HOUR_MS = 3_600_000;
const ONCE = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };

/** `after` is a list of "job" or "job:outcome". */
function sketch(id, after = [], { job, ...more } = {}) {
  const After = after.map((each) => ({ Job: each.split(":")[0], Outcome: each.split(":")[1] }));
  return { id, type: "batch", group: ONCE, ...more, job: { After, ...job } };
}

class Pipeline extends World {
  constructor() {
    super([{ name: "a" }]);
  }

  add(id, after, more) {
    this.submit(sketch(id, after, more));
  }

  end(id, status = "complete") {
    for (const alloc of this.active(id)) this.report(alloc, { status });
  }

  stop(id, purge = false) {
    this.do("stopJob", { ...this.ref(id), purge });
  }

  dispatch(id, fanOut?) {
    const rows = [{ payload: null, meta: {}, idempotencyToken: "" }];
    return this.do("dispatchMany", { ...this.ref(id), idPrefix: "", rows, fanOut }).children[0].childId;
  }

  states(...ids) {
    return ids.map((id) => this.job(id).outcome?.kind ?? (this.active(id).length > 0 ? "started" : "waiting")).join();
  }

  why(id) {
    return inWords(this.job(id).awaits);
  }
}

describe("a job with after blocks", () => {
  test("waits for all of them without room, says so, and is let through across reloads", () => {
    const world = new Pipeline();
    world.add("report", ["left", "right"], { memory: 3000 });
    world.add("left", ["extract"]);
    world.add("extract");
    expect(world.job("report").status).toBe("pending");
    expect(world.why("report")).toBe(
      'it waits for job "left" to succeed, "right" to succeed (there is no such job yet)',
    );
    expect(world.ask("explainJob", world.ref("report")).After).toBe(world.why("report"));
    expect([...world.core.state.queue.blockedEvaluations(), ...world.records("reservation")]).toEqual([]);

    world.add("right", ["extract"]);
    const steps = ["extract", "left", "right"].map((id) => {
      expect(world.restart().filter(({ kind }) => kind === "job")).toEqual([]);
      world.end(id);
      return world.states("left", "right", "report");
    });
    expect(steps).toEqual(["started,started,waiting", "succeeded,started,waiting", "succeeded,succeeded,started"]);
  });

  test.each([
    ["succeeds", (world) => world.end("first"), "started,skipped,started"],
    ["fails", (world) => world.end("first", "failed"), "skipped,started,started"],
    ["is stopped", (world) => world.stop("first"), "skipped,skipped,started"],
    ["is purged", (world) => world.stop("first", true), "skipped,skipped,started"],
  ])("is decided by its outcome when the earlier job %s", (_name, end, expected) => {
    const world = new Pipeline();
    world.add("first");
    for (const outcome of ["success", "failure", "any"]) world.add(outcome, [`first:${outcome}`]);
    end(world);
    world.settle();
    expect(world.states("success", "failure", "any")).toBe(expected);
    world.restart();
    expect(world.states("success", "failure", "any")).toBe(expected);
  });

  test("waits for a stopped job's tasks to exit, and for a failed one's reschedule", () => {
    const world = new Pipeline();
    world.add("first", [], { group: {} });
    world.add("next", ["first:any"]);
    world.end("first", "failed");
    world.pass(10_000);
    world.settle();
    world.stop("first");
    expect(world.states("next")).toBe("waiting");
    world.settle();
    expect(world.states("next")).toBe("started");
  });

  test("is skipped down a chain, and waits again when the job that failed runs again", () => {
    const world = new Pipeline();
    world.add("a");
    world.add("b", ["a"]);
    world.add("c", ["b"]);
    world.add("given-up", ["a"]);
    world.end("a", "failed");
    expect(world.job("c")).toMatchObject({ status: "dead", outcome: { kind: "skipped" } });
    expect(inWords(world.job("b").outcome.reason)).toBe('it needs job "a" to succeed, but that failed');
    expect(world.why("c")).toBe('it needs job "b" to succeed, but that was skipped');

    world.stop("given-up");
    world.add("a", [], { env: "fixed" });
    expect(world.states("b", "c")).toBe("waiting,waiting");
    world.end("a");
    world.end("b");
    expect(world.states("b", "c", "given-up")).toBe("succeeded,started,skipped");
  });

  test("stays let through for its repairs and updates, and waits again for a new run", () => {
    const world = new Pipeline();
    world.add("first");
    world.add("next", ["first"], { group: {} });
    world.end("first");
    world.add("first", [], { env: "again" });
    world.restart();
    world.end("next", "failed");
    world.pass(10_000);
    expect(world.states("next")).toBe("started");
    world.add("next", ["first"], { group: {}, env: "update" });
    world.settle();
    expect(world.states("next")).toBe("started");
    world.end("next");
    world.add("next", ["first"], { env: "new run" });
    expect(world.states("next")).toBe("waiting");
  });

  test("is brought back by a retry of the job that failed, and waits in a retry of its own", () => {
    const world = new Pipeline();
    world.add("first");
    world.add("next", ["first"], { count: 2 });
    world.end("first", "failed");
    retry(world, ["next"]);
    expect(world.states("next")).toBe("skipped");
    retry(world, ["first"]);
    world.end("first");
    world.report(world.active("next")[0], { status: "complete" });
    world.end("next", "failed");

    retry(world, ["first"], true);
    retry(world, ["next"]);
    world.restart();
    expect(world.states("next")).toBe("waiting");
    world.end("first");
    expect(world.active("next").map(({ index }) => index)).toEqual([1]);
  });

  test("is not let through by a stop and a start, a scaling or an evaluation, but by losing its blocks", () => {
    const world = new Pipeline();
    world.add("next", ["first"]);
    world.stop("next");
    world.add("next", ["first"]);
    world.do("scaleJob", { ...world.ref("next"), group: "main", count: 2, message: "", error: false, meta: null });
    world.do("evaluateJob", { ...world.ref("next"), forceReschedule: true });
    expect(world.states("next")).toBe("waiting");
    world.add("next");
    expect(world.states("next")).toBe("started");
  });

  test("may be a sysbatch job", () => {
    const world = new Pipeline();
    world.add("first");
    world.add("next", ["first"], { type: "sysbatch", group: {} });
    world.join({ name: "b" });
    expect(world.states("next")).toBe("waiting");
    world.end("first");
    expect(world.active("next")).toHaveLength(2);
  });

  test("wakes only when a job that it names ends, in its own namespace", () => {
    const world = new Pipeline();
    world.do("putNamespaces", { namespaces: [{ ...world.core.state.get("namespace", "default"), name: "other" }] });
    for (let index = 0; index < 50; index++) world.add(`next-${index}`, ["first"]);
    world.add("first", [], { job: { Namespace: "other" } });
    const before = world.core.evaluations;
    const [alloc] = world.core.state.allocationsOfJob({ namespace: "other", jobId: "first" });
    world.report(alloc, { status: "complete" });
    expect(world.core.evaluations - before).toBeLessThan(5);
    expect(world.states("next-0")).toBe("waiting");
  });

  test("is planned as if it could start, with a warning, and not at all if it would be skipped", () => {
    const world = new Pipeline();
    world.add("first");
    expect(world.plan(sketch("next", ["first"]))).toMatchObject({
      verdicts: [{ Verdict: "place" }],
      warnings: [expect.stringContaining('waits for job "first"')],
    });
    world.end("first", "failed");
    expect(world.plan(sketch("next", ["first"]))).toMatchObject({
      verdicts: [],
      warnings: [expect.stringContaining("would be skipped")],
    });
  });
});

describe("a submission", () => {
  test("is refused if it closes a cycle, and names its jobs", () => {
    const world = new Pipeline();
    world.add("a", ["b"]);
    world.add("b", ["other", "c:any"], { job: { ParameterizedJob: {} } });
    expect(() => world.add("c", ["a"])).toThrow('cycle: "c" after "a" after "b" after "c"');
    expect(() => world.add("c", ["c"])).toThrow('job "c" would wait for itself');
    expect(() => world.add("c", ["b/dispatch-1-a"])).toThrow('"c" after "b/dispatch-1-a" after "c"');
    expect(world.job("c")).toBeUndefined();
  });

  test("is refused for blocks that make no sense", () => {
    const world = new Pipeline();
    world.add("early", ["web:any"]);
    world.submit({ id: "web" });
    expect(world.why("early")).toContain("is a service or system job");
    expect(() => world.add("next", ["web"])).toThrow('"web" is a service job, which never finishes');
    expect(() => world.add("next", ["a", "a:failure"])).toThrow('job "a" appears more than once');
    expect(() => world.add("next", ["a:done"])).toThrow("After[0].Outcome: must be one of");
    expect(() => world.add("next", [""])).toThrow("After[0].Job: is required");
    expect(() => world.add("next", ["a"], { type: "service" })).toThrow("After: is for batch and sysbatch jobs");
  });

  test("without blocks has no such field, as versions stored earlier have none", () => {
    expect(jobSpec(sketch("app"))).not.toHaveProperty("After");
  });
});

describe("collection", () => {
  test("changes no decision, for a job that waits or one that comes later", () => {
    const world = new Pipeline();
    for (const id of ["good", "bad", "slow"]) world.add(id);
    world.add("early", ["good", "bad:failure", "slow"]);
    world.end("good");
    world.end("bad", "failed");
    world.pass(6 * HOUR_MS);
    world.restart();
    expect([world.job("good"), world.job("bad")]).toEqual([undefined, undefined]);

    world.add("late", ["good"]);
    world.add("never", ["bad"]);
    world.end("slow");
    expect(world.states("early", "late", "never")).toBe("started,started,skipped");
    world.add("bad");
    expect(world.states("never")).toBe("waiting");
  });

  test("forgets the oldest outcomes past the limit, but none that a job names", () => {
    const world = new Pipeline();
    world.add("next", ["job-0", "slow"]);
    const { state } = world.core;
    for (let index = 0; index < ENDED_JOBS_KEPT + 2; index++) {
      state.load("endedJob", { ...world.ref(`job-${index}`), ending: "succeeded", createIndex: 1, modifyIndex: index });
    }
    world.do("collectGarbage");
    const kept = [0, 1, 2].map((index) => state.get("endedJob", `default/job-${index}`) !== undefined);
    expect(kept).toEqual([true, false, true]);
  });

  test("is unlike a purge, after which a job never existed for those that come later", () => {
    const world = new Pipeline();
    world.add("first");
    world.add("slow");
    world.add("early", ["first", "slow"]);
    world.end("first");
    world.stop("first", true);
    world.add("late", ["first"]);
    world.end("slow");
    expect(world.states("early", "late")).toBe("started,waiting");
  });
});

describe("a parent", () => {
  const PARAMETERIZED = { job: { ParameterizedJob: {} } };

  test("has not ended before a dispatch, in a gap between two, or while a fan-out has rows left", () => {
    const world = new Pipeline();
    world.add("each", [], PARAMETERIZED);
    world.add("next", ["each"]);
    expect(world.why("next")).toContain("launched nothing yet");
    world.end(world.dispatch("each"));
    world.pass(4000);
    world.end(world.dispatch("each", { id: "file", rows: 1, digest: "", total: 2 }));
    world.pass(60_000);
    world.restart();
    expect(world.why("next")).toContain("has not sent all its rows");

    world.end(world.dispatch("each", { id: "file", rows: 2, digest: "", total: 2 }));
    expect(world.states("next")).toBe("waiting");
    world.pass(5000);
    expect(world.states("next")).toBe("started");
  });

  test("has failed once all its children have ended, if one did, even one that has been collected", () => {
    const world = new Pipeline();
    world.add("each", [], PARAMETERIZED);
    world.add("next", ["each"]);
    const [bad, good] = [world.dispatch("each"), world.dispatch("each")];
    world.end(bad, "failed");
    world.pass(6 * HOUR_MS);
    expect(world.states("next")).toBe("waiting");
    world.end(good);
    expect(world.why("next")).toBe('it needs job "each" to succeed, but that failed');
  });

  test("that is stopped ends with its last child, whenever collection comes", () => {
    const world = new Pipeline();
    world.add("each", [], PARAMETERIZED);
    world.add("next", ["each"]);
    const child = world.dispatch("each");
    world.stop("each");
    world.pass(6 * HOUR_MS);
    world.end(child);
    expect(world.states("next")).toBe("started");
  });

  test("that is periodic has the outcome of its last launch", () => {
    const world = new Pipeline();
    world.add("cron", [], { job: { Periodic: { Spec: "@hourly" } } });
    world.add("next", ["cron"]);
    const states = ["failed", "complete"].map((status) => {
      world.pass(HOUR_MS);
      world.end(`cron/periodic-${world.nowMs / 1000}`, status);
      return world.states("next");
    });
    expect(states).toEqual(["skipped", "started"]);
  });

  test("has children that count while they are kept, and that skip a later job once they are gone", () => {
    const world = new Pipeline();
    world.add("each", [], PARAMETERIZED);
    const [named, unnamed] = [world.dispatch("each"), world.dispatch("each")];
    world.end(named);
    world.end(unnamed);
    world.add("early", [named, "slow"]);
    world.pass(6 * HOUR_MS);
    expect([world.job(named), world.job(unnamed)]).toEqual([undefined, undefined]);

    world.add("late", [`${unnamed}:any`]);
    world.add("slow");
    world.end("slow");
    expect(world.states("early", "late")).toBe("started,skipped");
    expect(world.why("late")).toContain("that child was never launched, or has been removed with its outcome");
  });

  test("that is periodic is waited for until a launch's time has passed without it", () => {
    const world = new Pipeline();
    world.add("cron", [], { job: { Periodic: { Spec: "@hourly", ProhibitOverlap: true } } });
    const launches = [-1, 1, 2].map((hours) => `cron/periodic-${(world.nowMs + hours * HOUR_MS) / 1000}`);
    const followers = ["past", "next", "overlapped"];
    for (const [position, id] of followers.entries()) world.add(id, [launches[position]]);
    expect(world.states(...followers)).toBe("skipped,waiting,waiting");
    world.leaveRoom(0, "children");
    world.pass(1.5 * HOUR_MS);
    expect(world.states(...followers)).toBe("skipped,waiting,waiting");

    world.restart();
    world.pass(HOUR_MS);
    world.end(launches[1]);
    expect(world.states(...followers)).toBe("skipped,started,skipped");
  });

  test("hands its blocks to its children, which stay skipped until they are retried", () => {
    const world = new Pipeline();
    world.add("first");
    world.add("each", ["first"], PARAMETERIZED);
    const early = world.dispatch("each");
    expect(world.states(early)).toBe("waiting");
    world.end("first", "failed");
    world.add("first", [], { env: "fixed" });
    const late = world.dispatch("each");
    world.end("first");
    world.restart();
    expect(world.states(early, late)).toBe("skipped,started");
    retry(world, [early]);
    expect(world.states(early)).toBe("started");
  });
});
