import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { MAX_LOGINS_PER_METHOD, MAX_LOGINS_PER_SUBJECT } from "../../src/model/acl/auth-method.ts";
import { World } from "./world.ts";

const HOUR_MS = 3_600_000;
const METHOD = { name: "ci", type: "JWT", locality: "local", tokenTtlMs: 3 * HOUR_MS, config: {} };

function worldWithMethod() {
  const world = new World();
  const { modifyIndex: methodIndex } = world.do("putAuthMethod", { method: METHOD, sealedSecret: "{}" });
  const bindings = { isManagement: true, roles: [], policies: [] };
  const logIn = (subject = "job") =>
    world.do("login", { login: { method: "ci", subject }, methodIndex, name: "", bindings, secretHash: randomUUID() });
  return { world, logIn };
}

test("one subject cannot fill the region, or keep others out", () => {
  const { world, logIn } = worldWithMethod();
  for (let count = 0; count < MAX_LOGINS_PER_SUBJECT; count++) logIn("eager");
  expect(() => logIn("eager")).toThrow(/this subject has reached its limit of 500 tokens/);
  logIn("other");
  world.nowMs += METHOD.tokenTtlMs;
  logIn("eager");
  expect(world.records("token")).toHaveLength(1);
});

test("nor can many", () => {
  const { world, logIn } = worldWithMethod();
  const token = logIn();
  for (let count = 1; count < MAX_LOGINS_PER_METHOD; count++) {
    const record = { ...token, accessorId: `${count}`, login: { method: "ci", subject: `${count}` } };
    world.core.state.load("token", record);
  }
  expect(() => logIn("late")).toThrow(/this auth method has reached its limit of 5000 tokens/);
});

test("expired tokens are collected with no further request, and leave nothing behind", () => {
  const { world, logIn } = worldWithMethod();
  world.do("createOneTimeToken", { accessorId: logIn().accessorId, secretHash: "hash", sealedSecret: "" });
  world.restart();
  for (let hours = 0; hours < 5; hours++) world.pass(HOUR_MS);
  expect(["token", "oneTimeToken", "revokedToken"].flatMap((kind) => world.records(kind))).toEqual([]);
  expect(world.records("collection")).toMatchObject([{ dueAtMs: null }]);
});

test("a login that was judged by an earlier form of its method is refused", () => {
  const { world, logIn } = worldWithMethod();
  world.do("putAuthMethod", { method: METHOD, sealedSecret: "{}" });
  expect(() => logIn()).toThrow(/has just changed/);
});

test("people can still log in to a region that takes no new work", () => {
  const { world, logIn } = worldWithMethod();
  world.run({ count: 0, env: "x".repeat(50_000) });
  world.leaveRoom(0);
  expect(() => world.submit({ id: "more" })).toThrow(/memory budget/);
  expect(logIn().type).toBe("management");
});

test("a token has one one-time secret, for ten minutes", () => {
  const { world, logIn } = worldWithMethod();
  const { accessorId } = logIn();
  const make = (secretHash: string) => world.do("createOneTimeToken", { accessorId, secretHash, sealedSecret: "" });
  for (const secretHash of ["first", "second"]) make(secretHash);
  expect(world.records("oneTimeToken")).toMatchObject([{ secretHash: "second" }]);
  world.nowMs += 600_000;
  expect(() => world.do("exchangeOneTimeToken", { secretHash: "second" })).toThrow(/Permission denied/);
});
