import { expect, test } from "vitest";
import { declare, declared } from "./declaring.ts";
import { World } from "./world.ts";

/** It is restored to before the job was placed, and then has no memory left for anything. */
function restoredAndFull(options, place = (world) => world.submit(options)) {
  const world = new World([{ name: "a" }]);
  world.setEligible("a", false);
  if (options.type === "batch") world.submit(options);
  const snapshot = world.save();
  world.setEligible("a", true);
  place(world);
  world.settle();
  const [running] = world.core.state.allocations();
  const { spec } = world.core.state.version(running.versionId);
  const restoreId = world.restore(snapshot);
  const { memory } = world.core.state;
  const { budgetBytes } = memory;
  memory.budgetBytes = 1;
  // What has come since the load has used up the room for repairs.
  memory.update("allocation", undefined, running);
  const say = (id) => declare(world, "a", id, [declared(running, "running", {})], spec);
  const held = () => world.core.state.allocation(running.id);
  return { world, running, say, restoreId, held, makeRoom: () => Object.assign(memory, { budgetBytes }) };
}

test("a full region takes the batch work that a node runs", () => {
  const { say, restoreId, held } = restoredAndFull({ type: "batch" }, () => {});
  say(restoreId);
  expect(held()).toMatchObject({ role: "holder", desired: "run" });
});

test("and a running child of a periodic job, which it has to launch again", () => {
  const timed = { type: "batch", job: { Periodic: { Spec: "@hourly" } } };
  const { say, restoreId, held } = restoredAndFull(timed, (world) => world.pass(3_601_000));
  say(restoreId);
  expect(held()).toMatchObject({ role: "holder", desired: "run" });
});

test("and batch work that has finished, so that it is not done again", () => {
  const { world, running, restoreId } = restoredAndFull({ type: "batch" }, () => {});
  declare(world, "a", restoreId, [declared(running, "complete")]);
  world.pass(120_000);
  expect(world.job().outcome).toMatchObject({ kind: "succeeded" });
});

test("and the newest copy of a sticky disk", () => {
  const { say, restoreId, held } = restoredAndFull({ group: { EphemeralDisk: { Sticky: true } } });
  say(restoreId);
  expect(held()).toMatchObject({ leftSlotDisk: true });
});

test("a node that joined after the snapshot has the room of repairs, and past that is told to try again", () => {
  const world = new World([{ name: "a" }]);
  world.run({ env: "x".repeat(400_000) });
  world.restore(world.save());
  world.leaveRoom(0);
  const { memory } = world.core.state;
  const arrival = { clusterId: world.core.state.cluster().id };
  expect(() => world.join({ name: "newcomer" })).toThrow("that new work may use");
  world.join({ name: "b", arrival });
  expect(world.node("b").status).toBe("ready");

  memory.update("version", undefined, world.core.state.version(world.job().versionId));
  expect(() => world.join({ name: "c", arrival })).toThrow(expect.objectContaining({ status: 429 }));
});

test("what it would only stop is left running, and its agent is told to try again", () => {
  const { say, restoreId, held, makeRoom } = restoredAndFull({});
  say(restoreId);
  expect(held()).toBeUndefined();
  expect(() => say(undefined)).toThrow(expect.objectContaining({ status: 429 }));
  makeRoom();
  say(undefined);
  expect(held()).toMatchObject({ desired: "stop" });
});
