import { expect, test } from "vitest";
import { CONNECT_ATTRIBUTE } from "../../src/model/job/sidecars.ts";
import {
  activeKey,
  CERTIFICATE_LIFETIME_MS,
  certifyingKey,
  FIRST_KEY_ID,
  firstKeyList,
  MAX_KEYS,
  stateOf,
} from "../../src/model/keyring.ts";
import { restoredKeys } from "../../src/model/restored-keys.ts";
import { SECOND, World } from "./world.ts";

const HOUR_MS = 3_600_000;
const AT = { namespace: "default", path: "a" };

const keysOf = (world) => world.core.state.cluster().keyring;
const statesOf = (world) => keysOf(world).keys.map((key) => stateOf(keysOf(world), key, world.nowMs));
const rotate = (world, more = {}) => world.do("rotateKey", { publishAtMs: null, full: false, ...more });
const remove = (world, id, force = false) => world.do("removeKey", { id, kid: id, force });
const sealedWith = (id) => JSON.stringify({ key: id, data: "" });

test("a prepublished key becomes active at its time, also across a restart and a later rotation", () => {
  const world = new World();
  const coming = rotate(world, { publishAtMs: world.nowMs + HOUR_MS });
  rotate(world);
  world.restart();
  expect(statesOf(world)).toEqual(["inactive", "active", "prepublished"]);
  world.nowMs += HOUR_MS;
  expect(activeKey(keysOf(world), world.nowMs).id).toBe(coming.id);
  expect(() => remove(world, coming.id, true)).toThrow("active root key cannot be deleted");
});

test("the number of keys is limited", () => {
  const world = new World();
  for (let count = 1; count < MAX_KEYS; count++) rotate(world);
  expect(() => rotate(world)).toThrow(`limit of ${MAX_KEYS} keys`);
});

test("a key that has sealed a value stays, even by force, until that is sealed again with its index unchanged", () => {
  const world = new World();
  const before = world.do("putVariable", { ...AT, sealedItems: "{}" });
  const { id } = rotate(world, { full: true });
  expect(statesOf(world)).toEqual(["rekeying", "active"]);
  expect(() => remove(world, FIRST_KEY_ID, true)).toThrow("1 sealed value(s) would be lost");

  const value = { key: "default/a", modifyIndex: before.modifyIndex, keyId: FIRST_KEY_ID, sealed: sealedWith(id) };
  expect(world.do("resealValues", { kind: "variable", values: [value] })).toEqual({ missed: 0 });
  world.restart();
  expect(world.records("variable")).toEqual([{ ...before, keyId: id }]);
  remove(world, FIRST_KEY_ID);
  expect(() => world.do("putVariable", { ...AT, sealedItems: sealedWith(FIRST_KEY_ID) })).toThrow("key was removed");
});

test("a full rotation is not over while a value that landed late has the old key", () => {
  const world = new World();
  rotate(world, { full: true });
  world.do("putVariable", { ...AT, sealedItems: sealedWith(FIRST_KEY_ID) });
  world.do("finishResealing", { keyIds: [FIRST_KEY_ID], unopened: 0 });
  expect(statesOf(world)).toEqual(["rekeying", "active"]);
  world.do("finishResealing", { keyIds: [FIRST_KEY_ID], unopened: 1 });
  expect(statesOf(world)).toEqual(["inactive", "active"]);
  expect(world.history.map(({ message }) => message).filter((message) => message.startsWith("Finished"))).toEqual([
    "Finished sealing all values again, but for 1 that could not be opened",
  ]);
});

test("sealing a value again never undoes a write or a deletion that came in between", () => {
  const world = new World();
  const { modifyIndex } = world.do("putVariable", { ...AT, sealedItems: "{}" });
  const values = [{ key: "default/a", modifyIndex, keyId: FIRST_KEY_ID, sealed: sealedWith(rotate(world).id) }];
  const written = world.do("putVariable", { ...AT, sealedItems: '{"later":1}' });
  expect(world.do("resealValues", { kind: "variable", values })).toEqual({ missed: 1 });
  expect(world.core.state.get("variable", "default/a")).toEqual(written);
  world.do("deleteVariable", AT);
  expect(world.do("resealValues", { kind: "variable", values })).toEqual({ missed: 0 });
  expect(world.core.state.count("variable")).toBe(0);
});

test("a key is in use while an allocation from its time may hold an identity that has not expired", () => {
  const world = new World([{ name: "a" }]);
  world.run({ id: "plain" });
  world.run({ id: "brief", task: { Identity: { File: true, TTL: 60 * SECOND } } });
  world.run({ id: "lasting", task: { Identity: { Env: true } } });
  rotate(world);
  world.pass(1000);
  world.run({ id: "later", task: { Identity: { Env: true } } });
  expect(() => remove(world, FIRST_KEY_ID)).toThrow("for 2 running allocation(s)");
  world.pass(60_000);
  expect(() => remove(world, FIRST_KEY_ID)).toThrow("for 1 running allocation(s)");
  world.do("stopJob", { ...world.ref("lasting"), purge: false, skipShutdownDelay: false });
  world.settle();
  remove(world, FIRST_KEY_ID);
  expect(statesOf(world)).toEqual(["active"]);
});

test("a key certifies only once every sidecar trusts it, and the old one is in use until its certificates expire", () => {
  const world = new World([{ name: "a", attributes: { [CONNECT_ATTRIBUTE]: "2.6.12" } }]);
  const Services = [{ Name: "web", PortLabel: "80", Connect: { SidecarService: {} } }];
  world.run({ group: { Networks: [{ Mode: "bridge" }], Services } });
  const neverCertified = rotate(world);
  const { id, createdAtMs } = rotate(world);
  remove(world, neverCertified.id);
  const certifierAfter = (ms) => certifyingKey(keysOf(world), createdAtMs + ms).id;
  expect([0, CERTIFICATE_LIFETIME_MS - 1, CERTIFICATE_LIFETIME_MS].map(certifierAfter)).toEqual([
    FIRST_KEY_ID,
    FIRST_KEY_ID,
    id,
  ]);
  const removeAfter = (ms) =>
    world.core.execute("removeKey", { id: FIRST_KEY_ID, kid: "first", force: false }, createdAtMs + ms);
  expect(() => removeAfter(2 * CERTIFICATE_LIFETIME_MS - 1)).toThrow("for 1 running allocation(s)");
  expect(removeAfter(2 * CERTIFICATE_LIFETIME_MS)).toEqual({});
});

const key = (id, atMs, kid = id) => ({ id, kid, createdAtMs: atMs, activeFromMs: atMs, createIndex: 1 });

function afterRestore(own, saved, sealingId, savedAsRemoved = []) {
  const publishedKid = (kid) => kid || "own";
  const sealed = new Set([sealingId]);
  const list = restoredKeys({
    own,
    saved,
    savedAsRemoved,
    publishedKid,
    sealedWith: sealed,
    nowMs: 100,
    newId: () => "fresh",
  });
  return list.keys.map((each) => `${each.id.replace(FIRST_KEY_ID, "first")} ${each.kid} ${stateOf(list, each, 100)}`);
}

test("a restore of the region's own snapshot keeps later keys, and brings back none that was removed", () => {
  const saved = [key(FIRST_KEY_ID, 0, "own")];
  const rotated = { keys: [...firstKeyList(0).keys, key("b", 5)], removed: [] };
  expect(afterRestore(rotated, saved, "b")).toEqual(["first  inactive", "b b active"]);
  const removed = { keys: [key("b", 5)], removed: [{ id: FIRST_KEY_ID, kid: "own" }] };
  expect(afterRestore(removed, saved, "b")).toEqual(["b b active"]);
});

test("a standby stops trusting a key that was removed since its last restore", () => {
  const standby = { keys: [key("a", 0), key("b", 5)], removed: [] };
  expect(afterRestore(standby, [key("b", 5)], "b", [key("a", 0)])).toEqual(["a null inactive", "b b active"]);
});

test("another cluster's snapshot brings its signing keys, and the region's own only open what they have sealed", () => {
  expect(afterRestore(firstKeyList(9), [key(FIRST_KEY_ID, 0, "theirs")], FIRST_KEY_ID)).toEqual([
    "first theirs active",
  ]);
  expect(afterRestore(firstKeyList(9), [key("b", 5), key("c", 200)], FIRST_KEY_ID)).toEqual([
    "b b active",
    "first null rekeying",
    "c c prepublished",
  ]);
  const withoutFirst = { keys: [key("b", 5)], removed: [{ id: FIRST_KEY_ID, kid: "own" }] };
  expect(afterRestore(withoutFirst, [key(FIRST_KEY_ID, 0, "theirs")], "b")).toEqual([
    "fresh theirs active",
    "b null rekeying",
  ]);
});
