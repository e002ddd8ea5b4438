import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo, Server } from "node:net";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import ssh2 from "ssh2";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { fetched } from "../agent/fetched.ts";
import { Cluster } from "../support/cluster.ts";
import { HttpProxy } from "../support/http-proxy.ts";
import { temporaryFolder } from "../support/programs.ts";
import { until } from "../support/until.ts";

const dir = temporaryFolder();
const LOGIN = "me:open-sesame";
const commits: string[] = [];

/** Git's own server, as a CGI program. What is under /private needs the login. */
const web = createServer(async (request, reply) => {
  const { pathname, search } = new URL(request.url ?? "", "http://host");
  if (pathname.startsWith("/silent")) return;
  if (pathname.startsWith("/private") && request.headers.authorization !== `Basic ${btoa(LOGIN)}`) {
    return reply.writeHead(401, { "WWW-Authenticate": "Basic" }).end();
  }
  const env = {
    ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: dir, GIT_HTTP_EXPORT_ALL: "1", REQUEST_METHOD: request.method },
    ...{ PATH_INFO: pathname.replace("/private", ""), QUERY_STRING: search.slice(1) },
    ...{ CONTENT_TYPE: request.headers["content-type"], HTTP_GIT_PROTOCOL: `${request.headers["git-protocol"]}` },
  };
  const backend = spawn("git", ["http-backend"], { env });
  request.pipe(backend.stdin.on("error", () => {}));
  const output = await buffer(backend.stdout);
  const end = output.indexOf("\r\n\r\n");
  const headers = Object.fromEntries(`${output.subarray(0, end)}`.split("\r\n").map((line) => line.split(": ")));
  reply.writeHead(Number.parseInt(headers.Status ?? "200", 10), headers).end(output.subarray(end + 4));
});

const [hostKey, userKey, otherKey] = [0, 1, 2].map(() => ssh2.utils.generateKeyPairSync("ecdsa", { bits: 256 }));

/** It lets in one key, and serves one repository. */
const ssh = new ssh2.Server({ hostKeys: [hostKey.private] }, (client) => {
  const allowed = ssh2.utils.parseKey(userKey.public).getPublicSSH();
  client.on("error", () => {});
  client.on("authentication", (asked) =>
    asked.key?.data.equals(allowed) ? asked.accept() : asked.reject(["publickey"]),
  );
  client.on("session", (accept) =>
    accept().on("exec", (start) => {
      const [channel, pack] = [start(), spawn("git", ["upload-pack", join(dir, "app")])];
      channel.pipe(pack.stdin.on("error", () => {}));
      pack.stdout.pipe(channel, { end: false });
      pack.once("close", (code) => {
        channel.exit(code);
        channel.end();
      });
    }),
  );
});

const portOf = (server: Server) => (server.address() as AddressInfo).port;
const overHttp = (path: string, login = "") => `git::http://${login && `${login}@`}127.0.0.1:${portOf(web)}/${path}`;

function git(name: string, ...args: string[]) {
  const author = ["-c", "user.name=a", "-c", "user.email=a@example.com"];
  return execFileSync("git", ["-C", join(dir, name), ...author, ...args], { encoding: "utf8" }).trim();
}

function commit(name: string, files: Record<string, string>, submodule?: string) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name, path)), { recursive: true });
    writeFileSync(join(dir, name, path), text);
  }
  git(name, "init", "-q");
  git(name, "add", ".");
  if (submodule) git(name, "update-index", "--add", "--cacheinfo", `160000,${submodule},lib`);
  git(name, "commit", "-qm", "change");
  return git(name, "rev-parse", "HEAD");
}

beforeAll(async () => {
  await Promise.all([web, ssh].map((server) => new Promise((done) => server.listen(0, "127.0.0.1", done))));
  commits.push(commit("app", { version: "1", "docs/a": "doc", "docs/big": "x".repeat(50_000) }));
  git("app", "tag", "v1");
  git("app", "branch", "old");
  commits.push(commit("app", { version: "2" }));
  const modules = (url: string) => ({ ".gitmodules": `[submodule "lib"]\npath = lib\nurl = ${url}\n` });
  commit("parent", modules("../app"), commits[0]);
  commit("local-parent", modules(join(dir, "app")), commits[0]);
  mkdirSync(join(dir, "linked"));
  symlinkSync("../outside", join(dir, "linked/out"));
  commit("linked", {});
});
afterAll(() => {
  web.close().closeAllConnections();
  ssh.close();
  rmSync(dir, { recursive: true });
});

test("the default branch, a branch, a tag or a commit is checked out, with or without its history", async () => {
  expect(await fetched(overHttp("app"))).toMatchObject({ version: "2", ".git/HEAD": expect.anything() });
  const shallow = ["old", "v1", commits[0]].map((ref) => ({ ref, depth: "1" }));
  for (const options of [...["old", "refs/tags/v1", commits[0].slice(0, 8)].map((ref) => ({ ref })), ...shallow]) {
    const files = await fetched(overHttp("app"), options);
    expect([files.version, ".git/shallow" in files], options.ref).toEqual(["1", "depth" in options]);
  }
});

test("a repository and its submodules come through the proxy, unless they are on the loopback", async () => {
  const proxy = await HttpProxy.start();
  onTestFinished(() => {
    vi.unstubAllEnvs();
    proxy.stop();
  });
  vi.stubEnv("HTTP_PROXY", proxy.url);
  expect(await fetched(overHttp("parent"))).toMatchObject({ "lib/version": "1" });
  expect(proxy.seen).toEqual([]);
  const files = await fetched(overHttp("parent").replace("127.0.0.1", "git.test"));
  expect(files).toMatchObject({ "lib/version": "1" });
  expect(Object.values(files).join()).not.toContain(proxy.host);
});

test("a folder or a file can be picked", async () => {
  expect(Object.keys(await fetched(overHttp("app//docs?ref=v1"))).sort()).toEqual(["a", "big"]);
  expect(await fetched(overHttp("app//docs/a"), {}, { GetterMode: "file" })).toEqual({ one: "doc" });
});

test("a password serves the submodules too, and is left in no file", async () => {
  const files = await fetched(overHttp("private/parent", LOGIN));
  expect(files["lib/version"]).toBe("1");
  expect(JSON.stringify(files)).not.toContain("sesame");
});

test("the machine's own credentials are not used", async ({ onTestFinished }) => {
  writeFileSync(join(dir, ".netrc"), "machine 127.0.0.1 login me password open-sesame\n");
  vi.stubEnv("HOME", dir);
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(fetched(overHttp("private/app"))).rejects.toThrow("could not read Username");
});

test("over ssh only the job's key is used, and the host must be known", async () => {
  const source = `git::ssh://git@127.0.0.1:${portOf(ssh)}/app//docs`;
  const key = (pair) => ({ sshkey: btoa(pair.private) });
  expect(Object.keys(await fetched(source, key(userKey), { GetterInsecure: true })).sort()).toEqual(["a", "big"]);
  await expect(fetched(source, key(otherKey), { GetterInsecure: true })).rejects.toThrow("Permission denied");
  await expect(fetched(source, key(userKey))).rejects.toThrow("Host key verification failed");
});

test.each([
  ["app?ref=absent", {}, "git checkout failed"],
  ["app//absent", {}, 'has no folder "absent"'],
  ["app//../..", {}, "leads out of the repository"],
  ["linked", {}, "leads out of the destination"],
  ["local-parent", {}, "transport 'file' not allowed"],
  ["app", { maxBytes: 10_000 }, "the checkout is larger than the limit"],
  ["app", { maxDownloadBytes: 100 }, "the download is larger than the limit"],
  ["app", { maxEntries: 3 }, "more than 3 entries"],
  ["silent", { timeoutMs: { git: 500 } }, "longer than the limit of 500ms"],
  ["silent", { silenceMs: 1000 }, "too slow"],
])("%s with the limits %j fails", async (path, limits, message) => {
  await expect(fetched(overHttp(path), {}, { limits })).rejects.toThrow(message);
});

test("a task starts with its repository, within the limits of its node's configuration", async ({ onTestFinished }) => {
  const cluster = await Cluster.start();
  onTestFinished(() => cluster.stop());
  const config = cluster.file(
    "agent.hcl",
    'client { artifact { git_timeout = "0" decompression_size_limit = "10KB" } }',
  );
  await cluster.startAgent({ name: "a", args: ["--config", config] });
  await cluster.api("/v1/var/git", { Items: { login: LOGIN } });
  const task = (path: string) => ({
    Secrets: [{ Name: "git", Provider: "nomad", Path: "git" }],
    Artifacts: [{ GetterSource: overHttp(`private/${path}`, "${secret.git.login}") }],
  });
  commit("small", { run: "exit 0" });
  await cluster.submit({ id: "small", type: "batch", script: "sh local/run", task: task("small") });
  await cluster.submit({ id: "large", task: task("app") });
  const shows = async (id: string, text: string) => JSON.stringify(await cluster.allocations(id)).includes(text);
  await until("one has run", () => shows("small", '"ClientStatus":"complete"'));
  await until("the other is refused", () => shows("large", "larger than the limit of 10000 bytes"));
});
