import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo, Server } from "node:net";
import { text } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import { afterAll, beforeAll, expect, test } from "vitest";
import { probe } from "../../src/agent/services/probes.ts";
import { serviceSchema } from "../../src/model/job/blocks/service.ts";
import type { ServiceCheck } from "../../src/model/job/job.ts";

const answer: RequestListener = async (request, reply) => {
  const { method, headers, socket, url = "" } = request;
  const [, route, argument] = url.split("/");
  if (route === "status") reply.writeHead(Number(argument)).end();
  if (route === "redirect") reply.writeHead(302, { location: decodeURIComponent(argument) }).end();
  if (route === "endless") reply.writeHead(500).write("x".repeat(100_000));
  if (route === "sni") reply.writeHead(500).end((socket as TLSSocket).servername);
  if (route === "echo")
    reply.writeHead(500).end(`${method} ${url} ${headers.host} ${headers.a} ${await text(request)}`);
};

const selfSigned = readFileSync(new URL("../fixtures/self-signed.pem", import.meta.url));
const plain = createServer(answer);
const secure = createTlsServer({ key: selfSigned, cert: selfSigned }, answer);
const portOf = (server: Server) => (server.address() as AddressInfo).port;

beforeAll(() => Promise.all([plain, secure].map((server) => once(server.listen(0, "127.0.0.1"), "listening"))));
afterAll(() => {
  for (const server of [plain, secure]) server.close().closeAllConnections();
});

function run(fields: object, { port = portOf(plain), provider = "consul" as "consul" | "nomad" } = {}) {
  const [check] = serviceSchema.parse({ Checks: [{ Type: "http", Timeout: 60e9, ...fields }] }).Checks;
  const target = { check: check as ServiceCheck, provider, endpoint: { address: "127.0.0.1", port } };
  const runScript = async (_task: string, [, code]: readonly string[]) => ({ exitCode: Number(code), output: "said" });
  return probe(target, runScript, new AbortController().signal);
}

test.each([
  ["/status/204", "passing"],
  ["status/200", "passing"],
  ["/status/429", "warning"],
  ["/status/503", "critical"],
  ["/redirect/%2Fstatus%2F503", "critical"],
  ["/redirect/https%3A%2F%2Flogin.invalid", "passing"],
])("GET %s is %s", async (Path, level) => {
  expect(await run({ Path })).toMatchObject({ level });
});

test("Nomad's provider knows no warning", async () => {
  expect(await run({ Path: "/status/429" }, { provider: "nomad" })).toMatchObject({
    level: "critical",
    statusCode: 429,
  });
});

test("the method, headers and body are sent", async () => {
  const fields = { Path: "/echo/?q=1", Method: "PUT", Header: { Host: ["app.test"], A: ["1", "2"] }, Body: "ping" };
  expect((await run(fields)).output).toBe("PUT /echo/?q=1 app.test 1, 2 ping");
});

test("a certificate is verified unless the check says otherwise", async () => {
  const [fields, where] = [{ Protocol: "https", Path: "/sni" }, { port: portOf(secure) }];
  expect((await run(fields, where)).output).toMatch(/self.signed/);
  expect((await run({ ...fields, TLSSkipVerify: true, TLSServerName: "app.test" }, where)).output).toBe("app.test");
});

test("a silent server times out, and an endless body is cut", async () => {
  expect(await run({ Path: "/silent", Timeout: 50e6 })).toEqual({
    level: "critical",
    output: "no answer within 50 ms",
  });
  expect((await run({ Path: "/endless" })).output).toHaveLength(3072);
});

test("tcp passes only while something listens", async () => {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const where = { port: portOf(server) };
  expect((await run({ Type: "tcp" }, where)).level).toBe("passing");
  await once(server.close(), "close");
  expect(await run({ Type: "tcp" }, where)).toMatchObject({
    level: "critical",
    output: expect.stringContaining("ECONNREFUSED"),
  });
});

test("a script's exit code decides its level", async () => {
  const outcomes = await Promise.all(
    ["0", "1", "2"].map((code) => run({ Type: "script", Command: "x", Args: [code] })),
  );
  expect(outcomes.map(({ level }) => level)).toEqual(["passing", "warning", "critical"]);
});
