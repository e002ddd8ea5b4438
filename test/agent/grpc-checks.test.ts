import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { promisify } from "node:util";
import { Server, ServerCredentials, status } from "@grpc/grpc-js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { probe } from "../../src/agent/services/probes.ts";
import { serviceSchema } from "../../src/model/job/blocks/service.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

const LONG_NAME = "é".repeat(100);
/** Each request's bytes, as the protocol's description gives them, and the status that is its reply. */
const ANSWERS = new Map([
  ["0a00", 1],
  ["0a026462", 2],
  [`0ac801${"c3a9".repeat(100)}`, 1],
]);

const pem = readFileSync(new URL("../fixtures/self-signed.pem", import.meta.url));
const server = new Server();
const ports = { plain: 0, tls: 0 };

beforeAll(async () => {
  const answer = ({ request }, reply) =>
    ANSWERS.has(request)
      ? reply(null, ANSWERS.get(request))
      : reply({ code: status.NOT_FOUND, details: "no such service" });
  server.register(
    "/grpc.health.v1.Health/Check",
    answer,
    (value) => Buffer.from([8, value]),
    (bytes) => bytes.toString("hex"),
    "unary",
  );
  const bind = promisify(server.bindAsync.bind(server));
  ports.plain = await bind("127.0.0.1:0", ServerCredentials.createInsecure());
  ports.tls = await bind("127.0.0.1:0", ServerCredentials.createSsl(null, [{ private_key: pem, cert_chain: pem }]));
});
afterAll(() => server.forceShutdown());

function run(fields: object, port: number) {
  const [check] = serviceSchema.parse({ Checks: [{ Type: "grpc", Timeout: 60e9, ...fields }] }).Checks;
  const target = { check, provider: "consul", endpoint: { address: "127.0.0.1", port } };
  return probe(target as never, null as never, new AbortController().signal);
}

test.each([
  [{}, "plain", "passing", /grpc ok/],
  [{ GRPCService: LONG_NAME }, "plain", "passing", /grpc ok/],
  [{ GRPCService: "db" }, "plain", "critical", /NOT_SERVING/],
  [{ GRPCService: "other" }, "plain", "critical", /NOT_FOUND: no such service/],
  [{}, "tls", "critical", /./],
  [{ GRPCUseTLS: true }, "tls", "critical", /self.signed/],
  [{ GRPCUseTLS: true, TLSSkipVerify: true }, "tls", "passing", /grpc ok/],
  [{ GRPCUseTLS: true, TLSSkipVerify: true, TLSServerName: "app.example" }, "tls", "passing", /grpc ok/],
])("%j on the %s port is %s", async (fields, port, level, output) => {
  expect(await run(fields, ports[port])).toEqual({ level, output: expect.stringMatching(output) });
});

test("a server that says nothing fails the check, and is left no connection", async () => {
  const silent = createServer().listen(0, "127.0.0.1");
  await once(silent, "listening");
  const closed = once(silent, "connection").then(([socket]: Socket[]) => once(socket.resume(), "close"));
  expect(await run({ Timeout: 1e9 }, (silent.address() as AddressInfo).port)).toMatchObject({ level: "critical" });
  await closed;
  silent.close();
});

test("an agent lists a service once its gRPC check passes", async ({ onTestFinished }) => {
  const cluster = await Cluster.start({ nodes: [{ name: "a" }] });
  onTestFinished(() => cluster.stop());
  const Checks = [{ Type: "grpc", GRPCUseTLS: true, TLSSkipVerify: true, Interval: 1e9, Timeout: 30e9 }];
  await cluster.submit({ group: { Services: [{ Name: "app", PortLabel: `${ports.tls}`, Checks }] } });
  await until("it is listed", async () => (await cluster.api("/v1/service/app")).length === 1);
});
