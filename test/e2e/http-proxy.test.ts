import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:https";
import { type AddressInfo, connect, type Server } from "node:net";
import { pipeline } from "node:stream";
import { createServer as createTlsServer } from "node:tls";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { fetched } from "../agent/fetched.ts";
import { allocationOnce } from "../agent/sketches.ts";
import { Cluster } from "../support/cluster.ts";
import { HttpProxy } from "../support/http-proxy.ts";
import { DROVER } from "../support/programs.ts";

const KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-"];
const NAMES = ["-subj", "/CN=test", "-addext", "subjectAltName=DNS:control.test,DNS:files.test"];
const pem = execFileSync("openssl", ["req", "-x509", ...KEY, ...NAMES], { encoding: "utf8", stdio: "pipe" });

let cluster: Cluster;
let proxy: HttpProxy;
const files = createServer({ key: pem, cert: pem }, (_request, reply) => reply.end("fetched"));
const front = createTlsServer({ key: pem, cert: pem }, (socket) => {
  pipeline(socket, connect(Number(new URL(cluster.url).port), "127.0.0.1"), socket, () => {});
});
const at = (host: string, server: Server) => `https://${host}:${(server.address() as AddressInfo).port}`;

beforeAll(async () => {
  await Promise.all([files, front].map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  [cluster, proxy] = await Promise.all([
    Cluster.start({ rootSecret: "a secret for the tests of proxies" }),
    HttpProxy.start(),
  ]);
});
afterAll(async () => {
  vi.unstubAllEnvs();
  await cluster?.stop();
  proxy?.stop();
  for (const server of [files, front]) server.close();
});

test("a node and a command that reach nothing but a proxy run a job, with its artifact, Task API and exec", async () => {
  const server = at("control.test", front);
  const env = { HTTPS_PROXY: proxy.url, NODE_EXTRA_CA_CERTS: cluster.file("ca.pem", pem), DROVER_TRANSPORT: "auto" };
  await cluster.startAgent({ name: "a", env, args: ["--server", server] });
  const task = { Artifacts: [{ GetterSource: `${at("files.test", files)}/a` }], Identity: { Env: true } };
  await cluster.submit({ id: "app", task });
  const { ID } = await allocationOnce(cluster, "app", "running");

  const script = `cat local/a; env | grep -ci _proxy=
    curl -s --unix-socket secrets/api.sock -H "X-Nomad-Token: $NOMAD_TOKEN" localhost/v1/services`;
  const command = [...DROVER, "alloc", "exec", ID, "/bin/sh", "-c", script];
  const { output } = await cluster.launch(command, { env: { ...env, NOMAD_ADDR: server } }).ended;
  expect(output).toBe("fetched0\n[]\n");
  expect(cluster.program("a").output).not.toContain("plain HTTP");
});

test("a certificate is checked at the far end of the tunnel, unless the artifact says not to", async () => {
  vi.stubEnv("HTTPS_PROXY", proxy.url);
  const source = `${at("files.test", files)}/a`;
  await expect(fetched(source)).rejects.toThrow(/self.signed/);
  expect(await fetched(source, {}, { GetterInsecure: true })).toEqual({ a: "fetched" });
});
