import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer, get } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { EMPTY_FOLDER, proxyConfig } from "../../src/agent/connect/haproxy-config.ts";
import { guardedPorts, layoutOf } from "../../src/agent/connect/layout.ts";
import { askGrpcHealth } from "../../src/agent/services/grpc-health.ts";
import { rulesFor } from "../../src/model/intention.ts";
import { certifiedHost } from "../../src/model/protocol/certificate.ts";
import { jobSpec, SECOND } from "../region/world.ts";
import type { Json } from "../support/cluster.ts";
import { freePort } from "../support/free-port.ts";
import { Program, temporaryFolder } from "../support/programs.ts";
import { until } from "../support/until.ts";

const SERVING = Buffer.from([8, 1]);

const folder = temporaryFolder();
const grpc = new Server();
const metrics = createServer((request, reply) => reply.end(request.url)).on("upgrade", (_request, socket) =>
  socket.end("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: tunnel\r\n\r\n"),
);
const published: Record<string, number> = {};
let alloc: Json;
let proxy: Program;

/** It is its own root. */
function certificateOf(name: string) {
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-"];
  const host = `subjectAltName=DNS:${certifiedHost({ namespace: "default", name })}`;
  const args = ["req", "-x509", ...key, "-subj", `/OU=default/CN=${name}`, "-addext", host];
  return execFileSync("openssl", args, { encoding: "utf8", stdio: "pipe" });
}

beforeAll(async () => {
  const same = (bytes: Buffer) => bytes;
  grpc.register("/grpc.health.v1.Health/Check", (_call, reply) => reply(null, SERVING), same, same, "unary");
  const grpcPort = await promisify(grpc.bindAsync.bind(grpc))("127.0.0.1:0", ServerCredentials.createInsecure());
  await once(metrics.listen(0, "127.0.0.1"), "listening");

  const path = { Path: "/metrics", LocalPathPort: (metrics.address() as AddressInfo).port, ListenerPort: "metrics" };
  const service = {
    Name: "api",
    PortLabel: `${grpcPort}`,
    Checks: [{ Type: "grpc", Expose: true, Interval: SECOND, Timeout: SECOND }],
    Connect: { SidecarService: { Proxy: { Expose: { Paths: [path] } } } },
  };
  const Networks = [{ Mode: "bridge", DynamicPorts: [{ Label: "metrics" }] }];
  const [group] = jobSpec({ group: { Networks, Services: [service] } }).TaskGroups;
  for (const { Label } of group.Networks[0].DynamicPorts) published[Label] = await freePort();
  const ports = Object.entries(published).map(([label, value]) => ({ label, value, to: -1 }));
  alloc = { group, assignment: { ports }, interpolate: (text: string) => text };

  const pem = certificateOf("api");
  const rest = {
    credentials: { own: pem, root: pem },
    rules: rulesFor({ namespace: "default", name: "api" }, []),
    accepting: true,
  };
  // Both upstreams lead to this very sidecar, which passes calls to the server of metrics.
  const inbound = {
    listenerPort: published["connect-proxy-api"],
    target: { address: "127.0.0.1", port: path.LocalPathPort },
  };
  const upstreams = [];
  for (const name of ["api", "db"]) {
    published[name] = await freePort();
    const [listener, instance] = [published[name], inbound.listenerPort].map((port) => ({
      address: "127.0.0.1",
      port,
    }));
    upstreams.push({ listener, destination: { namespace: "default", name }, instances: [instance, instance] });
  }
  const plans = layoutOf(alloc).map((layout) => ({ ...layout, ...rest, inbound, upstreams }));
  const { files, text } = proxyConfig(plans, 16);
  mkdirSync(join(folder, EMPTY_FOLDER));
  for (const [name, content] of [...files, ["haproxy.cfg", text]]) writeFileSync(join(folder, name), content);
  proxy = new Program(["haproxy", "-db", "-C", folder, "-f", join(folder, "haproxy.cfg")]);
  await until("the proxy answers", () => ask("metrics", "/"));
});

afterAll(async () => {
  await proxy?.kill();
  grpc.forceShutdown();
  metrics.close();
  rmSync(folder, { recursive: true });
});

async function ask(label: string, path: string, headers = {}) {
  const request = get({ host: "127.0.0.1", port: published[label], path, headers, agent: false });
  const [reply] = await Promise.race([once(request, "response"), once(request, "upgrade")]);
  return reply.destroy().statusCode;
}

test("an exposed gRPC check reaches the task, and nothing else on its port does", async () => {
  const endpoint = { address: "127.0.0.1", port: published["connect-checks-api"] };
  const [check] = alloc.group.Services[0].Checks;
  expect(await askGrpcHealth(check, endpoint, AbortSignal.timeout(60_000))).toBe("SERVING");
  expect(await ask("connect-checks-api", "/shop.Orders/List")).toBe(404);
});

test("an exposed path is the only one, and cannot be upgraded to a tunnel", async () => {
  expect(await ask("metrics", "/metrics?name=up")).toBe(200);
  for (const path of ["/", "/metrics/../admin", "/metrics/", "/METRICS"]) expect(await ask("metrics", path)).toBe(404);
  expect(await ask("metrics", "/metrics", { Connection: "upgrade", Upgrade: "tunnel" })).toBe(200);
  expect(guardedPorts(alloc)).toContain((metrics.address() as AddressInfo).port);
});

test("a caller refuses a destination that has another service's certificate", async () => {
  expect(await ask("api", "/")).toBe(200);
  await expect(ask("db", "/")).rejects.toThrow(/hang up|ECONNRESET/);
});
