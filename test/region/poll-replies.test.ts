import { expect, test } from "vitest";
import { MAX_JOB_BYTES } from "../../src/model/job/limits.ts";
import { jsonBytes } from "../../src/model/record-bytes.ts";
import { POLL_REPLY_BYTES } from "../../src/model/region-limits.ts";
import { isUpToDate, ordersFor } from "../../src/region/core/assignments.ts";
import { World } from "./world.ts";

/** Polls as an agent that has just started, and takes each reply's list as what it knows. */
function repliesUntilUpToDate(world) {
  const { state } = world.core;
  const replies = [];
  let request = { known: {}, nodeRevision: 0, watches: {} };
  while (!isUpToDate(state, world.node("a"), request) && replies.length < 100) {
    const reply = ordersFor(state, world.node("a"), request, world.nowMs);
    replies.push(reply);
    request = { known: reply.allocations, nodeRevision: reply.node.revision, watches: {} };
  }
  return replies;
}

function expectEachOrderOnce(replies, count) {
  const ids = replies.flatMap(({ assignments }) => assignments.map(({ id }) => id));
  expect(ids).toHaveLength(count);
  for (const reply of replies) {
    expect(Object.keys(reply.allocations).sort()).toEqual(ids.toSorted());
    expect(reply.assignments.filter(({ versionId }) => !reply.jobs[versionId])).toEqual([]);
    expect(jsonBytes([reply.assignments, reply.jobs])).toBeLessThan(POLL_REPLY_BYTES + MAX_JOB_BYTES);
  }
}

test("a node's large jobs come over several polls, with its stops first, and none is ever left off the list", () => {
  const world = new World([{ name: "a" }]);
  for (let number = 0; number < 12; number++) world.submit({ id: `large${number}`, env: "—".repeat(300_000) });
  world.submit({ id: "last" });
  world.do("stopJob", { ...world.ref("last"), purge: false, skipShutdownDelay: false });

  const replies = repliesUntilUpToDate(world);
  expect(replies[0].assignments[0]).toMatchObject({ jobId: "last", action: "stop" });
  expectEachOrderOnce(replies, 13);
});

test("the orders for very many allocations of one job come over several polls", () => {
  const world = new World([{ name: "a", cpu: 1_000_000, memory: 1_000_000 }]);
  world.submit({ count: 8000, group: { EphemeralDisk: { SizeMB: 110 } } });
  expectEachOrderOnce(repliesUntilUpToDate(world), 8000);
});
