import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { gitEnvironment } from "../../src/agent/artifact/git/environment.ts";
import { ControlClient, ControlError, connectionPool } from "../../src/agent/control/client.ts";
import { proxyFor } from "../../src/http-proxy/settings.ts";
import { HttpProxy } from "../support/http-proxy.ts";
import { fetched } from "./fetched.ts";

const BOTH = { HTTPS_PROXY: "http://secure:3128", HTTP_PROXY: "plain:3128" };

let proxy: HttpProxy;
const files = createServer(({ url = "", headers }, reply) => {
  const location = new URL(url, "http://host").searchParams.get("to");
  if (location) reply.writeHead(302, { location }).end();
  else reply.end(JSON.stringify(headers));
});
const at = (host: string) => `http://${host}:${(files.address() as AddressInfo).port}`;
const headersSeen = async (source: string, fields = {}) => JSON.parse((await fetched(source, {}, fields)).a);

async function post(server: string, timeoutMs?: number) {
  const client = new ControlClient(server, null, { credential: "c", joinToken: null }, await connectionPool(server));
  return client.post("/", {}, { timeoutMs });
}

beforeAll(() => once(files.listen(0, "127.0.0.1"), "listening"));
afterAll(() => files.close().closeAllConnections());
beforeEach(async () => {
  proxy = await HttpProxy.start();
  vi.stubEnv("HTTP_PROXY", proxy.url).stubEnv("HTTPS_PROXY", proxy.url);
});
afterEach(() => {
  vi.unstubAllEnvs();
  proxy.stop();
});

test("each scheme has its own variable, in either case", () => {
  expect(proxyFor(new URL("https://a.test"), BOTH)?.href).toBe("http://secure:3128/");
  expect(proxyFor(new URL("http://a.test"), BOTH)?.href).toBe("http://plain:3128/");
  expect(proxyFor(new URL("https://a.test"), { https_proxy: "https://lower\n" })?.href).toBe("https://lower/");
  expect(proxyFor(new URL("https://a.test"), { HTTP_PROXY: "plain", HTTPS_PROXY: "" })).toBeNull();
  expect(() => proxyFor(new URL("https://a.test"), { HTTPS_PROXY: "socks5://ops:secret@a" })).toThrow(
    /^HTTPS_PROXY must be an http(?!.*secret)/,
  );
});

const gitsProxy = () => gitEnvironment({ remote: "https://a.test/a" }, { silenceMs: 1000 }).https_proxy;

test.each(["hun/ter2", "12/hunter2", "12#hunter2", "hunter2%"])("the password %s is refused, and not told", (word) => {
  vi.stubEnv("HTTPS_PROXY", `http://ops:${word}@proxy.test:3128`);
  for (const use of [() => proxyFor(new URL("https://a.test")), gitsProxy]) {
    expect(use).toThrow(/^HTTPS_PROXY must(?!.*hun).*percent-encoded$/);
  }
});

test("git is given the same proxy as the agent uses", () => {
  vi.stubEnv("HTTPS_PROXY", "ops:a@b@proxy.test:80");
  expect(gitsProxy()).toBe("http://ops:a%40b@proxy.test:80");
});

test.each([
  ["", ["localhost", "a.localhost.", "127.9.9.9", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"], ["10.0.0.1", "a.test"]],
  ["*", ["a.test", "10.0.0.1"], []],
  ["other.test, A.Test", ["a.test", "b.a.test:8443"], ["ba.test", "test"]],
  [".a.test,*.b.test", ["x.a.test", "x.b.test"], ["a.test", "b.test"]],
  ["a.test:443,[fd00::1]:8443", ["a.test", "[fd00::1]:8443"], ["a.test:8443", "[fd00::1]"]],
  ["10.0.0.0/8,192.0.2.1,fd00::/8,::2", ["10.9.9.9", "192.0.2.1", "[fd00::7]", "[::2]"], ["192.0.2.11", "[fe00::1]"]],
  ["10.0.0.0/99,/,:,.", [], ["10.0.0.1", "a.test"]],
])("NO_PROXY=%s", (NO_PROXY, direct, proxied) => {
  const isDirect = (host: string) => proxyFor(new URL(`https://${host}`), { ...BOTH, NO_PROXY }) === null;
  expect([...direct, ...proxied].filter(isDirect)).toEqual(direct);
});

test("each step of an artifact's redirects takes its own way, and headers stay with their origin", async () => {
  const GetterHeaders = { "X-Key": "secret" };
  expect(await headersSeen(`${at("files.test")}/a`, { GetterHeaders })).toMatchObject({ "x-key": "secret" });
  const redirecting = `${at("files.test")}/a?to=${at("127.0.0.1")}/a`;
  const redirected = await headersSeen(redirecting, { GetterHeaders });
  expect(Object.keys(redirected).sort()).toEqual(["connection", "host", "user-agent"]);
  expect(proxy.seen).toEqual([`GET ${at("files.test")}/a`, `GET ${redirecting}`]);
});

test("an artifact's Host header does not choose where the proxy goes", async () => {
  const seen = await headersSeen(`${at("files.test")}/a`, { GetterHeaders: { Host: "other.test" } });
  expect([seen.host, proxy.seen]).toEqual(["other.test", [expect.stringMatching(/^CONNECT files\.test:/)]]);
});

test("an artifact's limits hold behind a proxy", async () => {
  await expect(fetched(`${at("files.test")}/a`, {}, { limits: { maxDownloadBytes: 5 } })).rejects.toThrow(/limit/);
  await expect(fetched("https://silent.test/a", {}, { limits: { silenceMs: 50 } })).rejects.toThrow(/timed out/);
  await expect(fetched("https://silent.test/a", {}, { limits: { timeoutMs: { http: 50 } } })).rejects.toThrow(/longer/);
});

test("a proxy's refusal or silence names the proxy, and is not taken for the server's answer", async () => {
  await expect(post("https://silent.test", 50)).rejects.toThrow(/made no tunnel to silent\.test: .*timed out/);
  vi.stubEnv("HTTPS_PROXY", `http://ops:wrong@${proxy.host}`);
  const error = await post("https://control.test").catch((thrown) => thrown);
  expect(error).not.toBeInstanceOf(ControlError);
  expect(error.message).toBe(`the proxy ${proxy.host} made no tunnel to control.test: it answered 403`);
});

test("a server without TLS is asked through the proxy, again and again", async () => {
  const server = at("control.test");
  const client = new ControlClient(server, null, { credential: "c", joinToken: null }, await connectionPool(server));
  for (const path of ["/a", "/b"]) expect(await client.post(path, {})).toMatchObject({ "x-nomad-token": "c" });
  expect(proxy.seen).toEqual([`POST ${server}/a`, `POST ${server}/b`]);
});
