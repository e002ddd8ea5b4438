import { randomUUID } from "node:crypto";
import { request } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { MAX_DISCARDED_BYTES } from "../../src/api/limits.ts";
import { agentRoute } from "../../src/model/protocol/routes.ts";
import { Cluster } from "../support/cluster.ts";
import { refusal, ScriptedNode } from "./scripted-node.ts";

/** More than the sockets' buffers hold, so the client is still sending when it is refused. */
const BODY = Buffer.alloc(20_000_000, " ");
const TRIES = 2;

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ rootSecret: "r".repeat(40) });
});
afterAll(() => cluster.stop());

const headersOf = (token: string, more = {}) => ({ "X-Nomad-Token": token, ...more });

/** As many clients do, it looks at the reply only once all is sent. */
async function sendWhole(path: string, headers: object, pieces: Buffer[]) {
  const sending = request(cluster.url + path, { method: "PUT", headers, agent: false });
  const replied = new Promise<string>((resolve) => {
    sending.on("response", async (reply) => resolve(`${reply.statusCode} ${await text(reply)}`));
  });
  await pipeline(Readable.from(pieces), sending);
  return replied;
}

const CLIENTS = {
  fetch: (path, token) => refusal(fetch(cluster.url + path, { method: "PUT", headers: headersOf(token), body: BODY })),
  "http with a length": (path, token) => sendWhole(path, headersOf(token, { "Content-Length": BODY.length }), [BODY]),
  "http in chunks": (path, token) => sendWhole(path, headersOf(token), [BODY]),
};

test.each(Object.keys(CLIENTS))("%s always gets the refusal of a large body", async (client) => {
  const cases = [
    ["/v1/jobs", cluster.token, /^413 .* 8000000 bytes/],
    ["/v1/namespace", cluster.token, /^413 .* 1000000 bytes/],
    ["/v1/system/gc", cluster.token, /^413 .* 1000000 bytes/],
    ["/v1/jobs", "", /^403/],
    ["/v1/jobs?index=1&pretty=maybe", cluster.token, /^400/],
    ["/v1/nothing", cluster.token, /^404/],
    ["/v1/nodes", cluster.token, /^405/],
  ];
  for (const [path, token, expected] of cases) {
    for (let turn = 0; turn < TRIES; turn++) expect(await CLIENTS[client](path, token)).toMatch(expected);
  }
});

test("a chunked body within the limit is read whole, though a character lies across two chunks", async () => {
  const body = Buffer.from(JSON.stringify({ Name: "split", Description: "界".repeat(80) }));
  const pieces = [...body].map((byte) => Buffer.of(byte));
  expect(await sendWhole("/v1/namespace", headersOf(cluster.token), pieces)).toMatch(/^200/);
  expect((await cluster.api("/v1/namespace/split")).Description).toBe("界".repeat(80));
});

test("a poll may list as many allocations as a region holds", async () => {
  const open = await Cluster.start();
  try {
    const { id } = await ScriptedNode.join(open, "a");
    const known = Object.fromEntries(Array.from({ length: 120_000 }, () => [randomUUID(), 1000]));
    const reply = await open.api(agentRoute.poll(id), { known, nodeRevision: 0, watches: {} }, "POST");
    expect(reply.allocations).toEqual({});
  } finally {
    await open.stop();
  }
});

test.each([BODY.length, MAX_DISCARDED_BYTES + 1])("a body of %i bytes that never comes is refused", async (length) => {
  const headers = headersOf(cluster.token, { "Content-Length": length });
  const sending = request(`${cluster.url}/v1/jobs`, { method: "PUT", headers, agent: false });
  const status = await new Promise((resolve, reject) => {
    sending.on("response", (reply) => resolve(reply.statusCode)).on("error", reject);
    sending.flushHeaders();
  });
  sending.destroy();
  expect(status).toBe(413);
});
