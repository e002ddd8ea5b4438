import { once } from "node:events";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { Cluster } from "../support/cluster.ts";
import { D1_ERRORS, DOCUMENTED, MAX_ROW_BYTES } from "./cloudflare.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start({ strict: DOCUMENTED, worker: join(import.meta.dirname, "probe-worker.ts") });
});
afterEach(async () => {
  await cluster.strict.set(DOCUMENTED);
  await cluster.strict.fail();
});
afterAll(() => cluster.stop());

const probe = (name: string, order = {}) => cluster.api(`/${name}`, order);
const failure = async (name: string, order = {}) => (await probe(name, order)).error;
const instance = async () => (await probe("call", { method: "instance" })).value[0];

async function openSocket() {
  const socket = new WebSocket(cluster.url.replace("http", "ws"));
  await once(socket, "open");
  return socket;
}

test("an invocation has 1,000 queries, of which a batch is one", async () => {
  await cluster.strict.takeCounts();
  expect(await failure("query", { times: 1100, batch: 2 })).toMatch(/Too many API requests/);
  expect((await cluster.strict.counts()).queries).toBe(1001);
  expect(await failure("query")).toBeUndefined();
});

test("an object has its queries anew with each event, and calls to it count as subrequests", async () => {
  await cluster.strict.set({ queriesPerInvocation: 5, subrequestsPerInvocation: 8 });
  expect(await failure("call", { method: "query", given: { times: 5 }, times: 8 })).toBeUndefined();
  expect(await failure("call", { method: "query", given: { times: 6 } })).toMatch(/Too many API requests/);
  expect(await failure("call", { method: "instance", times: 9 })).toMatch(/Too many subrequests/);
});

test("statements, parameters, values, rows and results have their sizes", async () => {
  const padded = (length: number) => ({ sql: `SELECT length('${"x".repeat(length)}')` });
  expect(await failure("query", padded(99_900))).toBeUndefined();
  expect(await failure("query", padded(100_000))).toMatch(/too long/);

  const among = (count: number) => ({ sql: `SELECT 1 IN (${Array(count).fill("?")})`, values: Array(count).fill(1) });
  expect(await failure("query", among(100))).toBeUndefined();
  expect(await failure("query", among(101))).toMatch(/too many SQL variables/);

  const measured = (text: string) => ({ sql: "SELECT length(?)", values: [text] });
  expect(await failure("query", measured("é".repeat(MAX_ROW_BYTES / 2)))).toBeUndefined();
  expect(await failure("query", measured(`${"é".repeat(MAX_ROW_BYTES / 2)}x`))).toMatch(/TOOBIG/);

  const megabyte = "hex(zeroblob(500000))";
  expect(await failure("query", { sql: `SELECT ${megabyte} AS a, ${megabyte} AS b` })).toBeUndefined();
  expect(await failure("query", { sql: `SELECT ${megabyte} AS a, ${megabyte} AS b, 'x'` })).toMatch(/TOOBIG/);
  expect(await failure("query", { sql: `SELECT ${megabyte}`, batch: 51 })).toMatch(/maximum response size/);
});

test("an RPC message has 32 MiB", async () => {
  expect(await failure("call", { method: "text", given: 31 * 2 ** 20 })).toBeUndefined();
  expect(await failure("call", { method: "text", given: 33 * 2 ** 20 })).toMatch(/32MiB/);
});

test("D1 is a while away, serves one query at a time, and refuses those that would queue for too long", async () => {
  await cluster.strict.set({ latencyMs: 200 });
  expect((await probe("together", { count: 1 })).value).toBeGreaterThan(190);
  await cluster.strict.set({ latencyMs: 0, queryMs: 40 });
  expect((await probe("together", { count: 8 })).value).toBeGreaterThan(310);
  await cluster.strict.set({ queryMs: 200, longestQueueMs: 500 });
  expect(await failure("together", { count: 20 })).toBe(`D1_ERROR: ${D1_ERRORS.queuedTooLong}`);
});

test("a fault strikes the queries that it names, before or after they land", async () => {
  await probe("query", { sql: "CREATE TABLE marks (mark)" });
  const insert = { sql: "INSERT INTO marks VALUES (1)" };
  await cluster.strict.fail(
    { d1: "overloaded", matching: "^insert", after: 1, times: 1 },
    { d1: "timeout", matching: "^insert", after: 1, times: 1, lands: true },
  );
  const failures = [];
  for (let sent = 0; sent < 4; sent++) failures.push(await failure("query", insert));
  expect(failures).toEqual([
    undefined,
    `D1_ERROR: ${D1_ERRORS.overloaded}`,
    `D1_ERROR: ${D1_ERRORS.timeout}`,
    undefined,
  ]);
  expect((await probe("rows", { sql: "SELECT count(*) FROM marks" })).value).toEqual([[3]]);

  await cluster.strict.fail({ object: "overloaded", matching: "instance" });
  expect(await probe("call", { method: "instance" })).toMatchObject({ overloaded: true });
  expect(await failure("call", { method: "text", given: 1 })).toBeUndefined();
});

test("the clocks stand still during work, and move with I/O", async () => {
  const { before, afterWork, afterQuery, afterTimer } = (await probe("clock")).value;
  expect(afterWork).toEqual(before);
  expect(Math.min(...afterQuery)).toBeGreaterThan(Math.max(...before));
  expect(Math.min(...afterTimer)).toBeGreaterThan(Math.max(...afterQuery));
});

test.each(["evict", "deploy"] as const)("%s drops an object's memory and its sockets", async (event) => {
  const socket = await openSocket();
  socket.send("hello");
  expect(String((await once(socket, "message"))[0])).toBe("heard hello");
  const before = await instance();
  expect(await instance()).toBe(before);

  const closed = once(socket, "close");
  await cluster.strict[event]();
  await closed;
  expect(await instance()).not.toBe(before);
});
