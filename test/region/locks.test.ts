import { expect, test } from "vitest";
import { World } from "./world.ts";

const AT = { namespace: "default", path: "leader" };
const [TTL_MS, DELAY_MS] = [10_000, 4000];

function acquire(world: World, idHash: string) {
  const terms = { idHash, ttlMs: TTL_MS, delayMs: DELAY_MS };
  return world.do("acquireLock", { ...AT, terms, sealedItems: "{}", keepsItems: true }) !== null;
}

function locked() {
  const world = new World();
  acquire(world, "first");
  return world;
}

const renew = (world: World) => world.do("renewLock", { ...AT, idHash: "first" });

function expectFreeAfter(world: World, ms: number) {
  world.pass(ms - 1);
  expect(acquire(world, "next")).toBe(false);
  world.pass(1);
  expect(acquire(world, "next")).toBe(true);
}

test("renewals keep a lock, and change no record", () => {
  const world = locked();
  const before = world.records("variable");
  for (let round = 0; round < 5; round++) {
    world.pass(TTL_MS - 1);
    renew(world);
  }
  expect(world.records("variable")).toEqual(before);
  expectFreeAfter(world, TTL_MS + DELAY_MS);
});

test("during the delay its holder can neither renew nor write, but can release", () => {
  const world = locked();
  world.pass(TTL_MS);
  expect(() => renew(world)).toThrow("the lock is lost");
  expect(acquire(world, "first")).toBe(false);
  expect(world.do("putVariable", { ...AT, sealedItems: "{}", lockIdHash: "first" })).toBeNull();
  world.do("releaseLock", { ...AT, idHash: "first" });
  expect(acquire(world, "second")).toBe(true);
  expectFreeAfter(world, TTL_MS + DELAY_MS);
});

test.each(["restart", "work"] as const)("a holder has a whole TTL after an hour away that ends in a %s", (comeBack) => {
  const world = locked();
  world.nowMs += 3_600_000;
  world[comeBack]();
  world.pass(TTL_MS - 1);
  renew(world);
  world.pass(TTL_MS - 1);
  world.restart();
  expectFreeAfter(world, TTL_MS + DELAY_MS);
});

test("a region that restarts again and again still frees an abandoned lock, and no sooner", () => {
  const world = locked();
  for (let ms = 0; ms < TTL_MS + DELAY_MS - 1000; ms += 1000) {
    world.restart();
    world.pass(1000);
  }
  expectFreeAfter(world, 1000);
});
