import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
});
afterAll(() => cluster.stop());

const parent = (id) => cluster.submit({ id, type: "batch", job: { ParameterizedJob: { MetaRequired: ["n"] } } });
const numbers = (count) => `n\n${Array.from({ length: count }, (_, index) => `${index}\n`).join("")}`;

async function childrenOf(id) {
  const { Pending, Running, Dead } = (await cluster.api(`/v1/job/${id}/summary`)).Children;
  return Pending + Running + Dead;
}

test("no child is made twice, through a busy server, a lost reply and an interruption", async () => {
  await parent("flaky");
  const faults = ["busy", "lose the reply", "none", "refuse"];
  const proxy = createServer(async (request, response) => {
    const fault = request.method === "POST" ? faults.shift() : "none";
    const body = (await text(request)) || undefined;
    if (fault === "busy") return response.writeHead(429, { "Retry-After": "0" }).end();
    if (fault === "refuse") return response.writeHead(403).end("Permission denied");
    const reply = await cluster.request(request.url, body, request.method);
    const answer = await reply.text();
    if (fault === "lose the reply") return response.destroy();
    return response.writeHead(reply.status).end(answer);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  const command = ["job", "dispatch", "--each", cluster.file("flaky.csv", numbers(520)), "flaky"];
  try {
    const output = await cluster.exits(1, ...command, "--address", `http://127.0.0.1:${proxy.address().port}`);
    expect(output).toContain("Stopped at line 502, after 500 of 520 rows");
  } finally {
    proxy.close();
  }
  expect(await childrenOf("flaky")).toBe(500);
  expect(await cluster.exits(0, ...command)).toContain('20 children of "flaky". 500 rows had been dispatched before');
  expect(await childrenOf("flaky")).toBe(520);
});

test("a row is not dispatched again once its child is collected, unless the run has a new name", async () => {
  await parent("few");
  const each = (content, ...more) => ["job", "dispatch", "--each", cluster.file("few.csv", content), ...more, "few"];
  expect(await cluster.exits(1, ...each("n\n1\n2,3\n"))).toContain("line 3");
  expect(await childrenOf("few")).toBe(0);

  const { Children } = await cluster.json(...each("n\n1\n1\n"));
  for (const { DispatchedJobID } of Children) await cluster.api(`/v1/job/${DispatchedJobID}`, undefined, "DELETE");
  await cluster.api("/v1/system/gc", {});
  expect((await cluster.json(...each("n\r\n1\r\n1\r\n2\r\n"))).Children).toEqual([
    { Line: 2, DispatchedJobID: "", Created: false },
    { Line: 3, DispatchedJobID: "", Created: false },
    { Line: 4, DispatchedJobID: expect.stringMatching(/^few\/dispatch-/), Created: true },
  ]);
  await cluster.exits(0, ...each("n\n1\n1\n", "--idempotency-token", "again"));
  expect(await childrenOf("few")).toBe(5);
});
