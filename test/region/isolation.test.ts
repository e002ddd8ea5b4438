import { expect, test } from "vitest";
import { until } from "../support/until.ts";
import { startRegion } from "./forgetful-region.ts";

const write = ({ engine }, name) =>
  engine.execute("putNamespaces", {
    namespaces: [{ name, description: "", meta: {}, enabledDrivers: [], disabledDrivers: [] }],
  });

async function passMinute(region) {
  region.nowMs += 60_000;
  await region.engine.tick();
}

test("a deletion of retired records that fails costs no commit, and is tried again", async () => {
  const faults = [];
  let tries = 0;
  async function* deleteRetired() {
    yield;
    if (++tries === 1) throw new Error("D1 DB storage operation exceeded timeout");
  }
  const region = await startRegion({ store: { deleteRetired }, fault: (error) => faults.push(error.message) });
  region.nowMs = 1;
  const { loop } = region.engine;
  expect(await region.engine.execute("collectGarbage", {})).toMatchObject({ ok: true });
  expect(await write(region, "meanwhile")).toMatchObject({ ok: true });

  await passMinute(region);
  await until("they are gone", () => loop.core.state.get("collection", "region").deleteThroughMs === undefined);
  expect([tries, faults, region.engine.loop]).toEqual([2, ["D1 DB storage operation exceeded timeout"], loop]);
});

test("a deletion of retired records that takes for ever holds up no commit", async () => {
  async function* deleteRetired() {
    yield await new Promise(() => {});
  }
  const region = await startRegion({ store: { deleteRetired } });
  void region.engine.execute("collectGarbage", {});
  for (const name of ["first", "second"]) expect(await write(region, name)).toMatchObject({ ok: true });
});

test("a deadline that throws fails alone, and is met a minute later", async () => {
  const faults = [];
  const load = async (sink) => sink("collection", { dueAtMs: 1000, again: false, createIndex: 1, modifyIndex: 1 });
  const region = await startRegion({ store: { load }, fault: (error) => faults.push(error.message) });
  const { loop } = region.engine;
  const { state } = loop.core;
  state.put = () => {
    delete state.put;
    throw new Error("broken");
  };
  await passMinute(region);
  await until("it has failed", () => faults.length > 0);
  expect(await write(region, "meanwhile")).toMatchObject({ ok: true });

  await passMinute(region);
  await until("it is met", () => state.get("collection", "region").dueAtMs === null);
  expect([faults, region.engine.loop]).toEqual([["broken"], loop]);
});
