import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { zipSync } from "fflate";
import { Header } from "tar";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { downloadArtifact } from "../../src/agent/artifact/download.ts";
import { ARTIFACT_LIMITS } from "../../src/agent/artifact/limits.ts";
import { artifactSchema } from "../../src/model/job/blocks/files.ts";
import { Refusal } from "../../src/model/refusal.ts";
import { temporaryFolder } from "../support/programs.ts";

const routes = new Map<string, RequestListener>();
const servers = [0, 1].map(() =>
  createServer((request, reply) => {
    const route = routes.get(new URL(request.url ?? "", "http://host").pathname);
    if (route) route(request, reply);
    else reply.writeHead(404).end();
  }),
);
const origin = (index = 0) => `http://127.0.0.1:${(servers[index].address() as AddressInfo).port}`;
let dir: string;
const local = (path = "") => join(dir, "alloc/local", path);
const read = (path: string) => readFileSync(local(path), "utf8");

beforeAll(() => Promise.all(servers.map((server) => once(server.listen(0, "127.0.0.1"), "listening"))));
afterAll(() => {
  for (const server of servers) server.close().closeAllConnections();
});
beforeEach(() => {
  dir = temporaryFolder();
  mkdirSync(local(), { recursive: true });
  mkdirSync(join(dir, "outside"));
});
afterEach(() => rmSync(dir, { recursive: true }));

function serve(path: string, content: string | Uint8Array) {
  routes.set(path, (_request, reply) => reply.end(content));
  return origin() + path;
}

function download(source: string, fields: object = {}, { to = "", limits = {}, owner = null as never } = {}) {
  const artifact = artifactSchema.parse({ GetterSource: source, ...fields });
  const target = {
    root: join(dir, "alloc"),
    destination: local(to),
    scratch: join(dir, "scratch"),
    owner,
    secrets: [],
    onlySecrets: false,
  };
  return downloadArtifact(artifact, target, new AbortController().signal, { ...ARTIFACT_LIMITS, ...limits });
}

type Entry = { path: string; text?: string; type?: Header["type"]; linkpath?: string; mode?: number };

function tar(...entries: Entry[]) {
  const blocks = entries.flatMap(({ text = "", ...entry }) => {
    const header = Buffer.alloc(512);
    new Header({ type: "File", mode: 0o644, size: text.length, mtime: new Date(0), ...entry }).encode(header, 0);
    return [header, Buffer.from(text.padEnd(Math.ceil(text.length / 512) * 512, "\0"))];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

const link = (path: string, linkpath: string): Entry => ({ path, linkpath, type: "SymbolicLink" });
const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

describe("downloading", () => {
  test("a file keeps its name, or takes the destination's in mode file", async () => {
    await download(serve("/dir/my%20tool", "one"));
    await download(serve("/other", "two"), { GetterMode: "file" }, { to: "deep/renamed" });
    expect([read("my tool"), read("deep/renamed")]).toEqual(["one", "two"]);
    expect(existsSync(join(dir, "scratch"))).toBe(false);
  });

  test("the server gets headers, credentials and its own options, but not the agent's", async () => {
    routes.set("/echo", ({ url, headers }, reply) => reply.end(`${url} ${headers["x-key"]} ${headers.authorization}`));
    const source = `${origin().replace("//", "//me:pw@")}/echo?sig=a%2Fb~&archive=false`;
    await download(source, { GetterHeaders: { "X-Key": "k" }, GetterOptions: { ref: "v 1", filename: "seen" } });
    expect(read("seen")).toBe(`/echo?sig=a%2Fb~&ref=v+1 k Basic ${btoa("me:pw")}`);
  });

  test("a redirect to another origin is followed without the headers", async () => {
    routes.set("/moved", (_request, reply) => reply.writeHead(302, { location: `${origin(1)}/key` }).end());
    routes.set("/key", ({ headers }, reply) => reply.end(`key=${headers["x-key"]}`));
    await download(`${origin()}/moved`, { GetterHeaders: { "X-Key": "k" } });
    expect(read("moved")).toBe("key=undefined");
  });

  test("checksums are read from the option, the query and a listing", async () => {
    const listing = serve("/SUMS", `${sha256("other")}  b\r\n${sha256("body")} *./c\r\n`);
    await download(serve("/a", "body"), { GetterOptions: { checksum: `sha256:${sha256("body")}` } });
    await download(`${serve("/b", "body")}?checksum=${createHash("md5").update("body").digest("hex")}`);
    await download(serve("/c", "body"), { GetterOptions: { checksum: `file:${listing}` } });
    expect(readdirSync(local())).toEqual(["a", "b", "c"]);
  });

  test.each([
    ["/missing", {}, "bad response code: 404"],
    ["/body", { GetterOptions: { checksum: `sha256:${sha256("other")}` } }, "checksums did not match"],
    ["/cut", {}, "aborted"],
    ["/silent", {}, "sent nothing for 1000 ms"],
    ["/loop", {}, "more than 10 redirects"],
    ["/large", {}, "larger than the limit of 100 bytes"],
  ])("%s fails in a way that is tried again, and leaves nothing", async (path, fields, message) => {
    serve("/body", "body");
    serve("/large", "x".repeat(101));
    routes.set("/cut", (_request, reply) => reply.writeHead(200).write("half", () => reply.destroy()));
    routes.set("/silent", (_request, reply) => reply.writeHead(200).write("half"));
    routes.set("/loop", (_request, reply) => reply.writeHead(302, { location: "/loop" }).end());
    const limits = { maxDownloadBytes: 100, ...(path === "/silent" && { silenceMs: 1000 }) };
    const error = await download(origin() + path, fields, { limits }).catch((thrown) => thrown);
    expect(error.message).toContain(message);
    expect(error).not.toBeInstanceOf(Refusal);
    expect(readdirSync(local())).toEqual([]);
  });

  test.each([
    ["hg::ssh://host.invalid/repo", {}, "only HTTP(S), git and S3"],
    ["file:///notes", {}, "only HTTP(S)"],
    ["/a", { GetterOptions: { checksum: "sha256:12" } }, "hex digits"],
    ["/a", { GetterOptions: { archive: "rar" } }, "archive must be"],
    ["/a", { GetterOptions: { filename: "../a" } }, "cannot be a file's name"],
    ["/a", { GetterMode: "dir" }, "needs an archive"],
  ])("%s with %j is refused for good", async (source, fields, message) => {
    const error = await download(source.startsWith("/") ? origin() + source : source, fields).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(Refusal);
    expect(error.message).toContain(message);
  });
});

describe("unpacking", () => {
  const app = tar(
    { path: "./app/", type: "Directory" },
    { path: "./app/bin/run", text: "x".repeat(200_000), mode: 0o4755 },
    { path: "app/empty" },
    link("app/lib/run", "../bin/run"),
    { path: "app/twin", type: "Link", linkpath: "./app/bin/run" },
  );

  test.each([
    ["/app.tar", app],
    ["/app.tar.gz", gzipSync(app)],
    ["/download?archive=tgz", gzipSync(app)],
  ])("%s is merged into the destination, with links and permissions but no setuid", async (path, content) => {
    mkdirSync(local("app"));
    writeFileSync(local("app/kept"), "kept");
    serve(path.replace(/\?.*/, ""), content);
    await download(origin() + path);
    expect([read("app/kept"), read("app/empty"), read("app/lib/run").length]).toEqual(["kept", "", 200_000]);
    expect(statSync(local("app/twin")).mode & 0o7100).toBe(0o100);
  });

  test("zip, a subfolder, and single compressed files", async () => {
    const executable = { os: 3, attrs: 0o100755 << 16 };
    await download(serve("/a.zip", zipSync({ "bin/": new Uint8Array(), "bin/a": [Buffer.from("zip"), executable] })));
    await download(`${serve("/app.tar", app)}//app/bin`);
    await download(serve("/b.txt.gz", gzipSync("gz")));
    await download(
      serve(
        "/d.xz",
        Buffer.from("/Td6WFoAAATm1rRGAgAhARYAAAB0L+WjAQABeHoAAABNZ8fEsWrQUgABGgLcLqV+H7bzfQEAAAAABFla", "base64"),
      ),
    );
    expect(["bin/a", "b.txt", "d"].map(read)).toEqual(["zip", "gz", "xz"]);
    expect(statSync(local("bin/a")).mode & 0o100).toBe(0o100);
    expect(read("run")).toHaveLength(200_000);
  });

  test.runIf(spawnSync("bzip2", ["--help"]).status === 0)("bzip2", async () => {
    await download(serve("/c.bz2", Buffer.from("QlpoOTFBWSZTWYCqIAsAAACJgBAAEAAAECAAIZgZhGF3JFOFCQgKogCw", "base64")));
    expect(read("c")).toBe("bz2");
  });

  test("archive=false keeps the download, and mode file takes an archive's only file", async () => {
    await download(serve("/app.tar", app), { GetterOptions: { archive: "false" } });
    await download(serve("/one.tar", tar({ path: "a/b", text: "only" })), { GetterMode: "file" }, { to: "c" });
    expect(readFileSync(local("app.tar")).equals(app)).toBe(true);
    expect(read("c")).toBe("only");
    await expect(download(`${origin()}/app.tar`, { GetterMode: "file" }, { to: "d" })).rejects.toThrow("exactly one");
  });

  test.runIf(process.getuid?.() === 0)("chown gives the files to the task's user", async () => {
    await download(serve("/app.tar", app), {}, { owner: { uid: 1234, gid: 5678 } as never });
    expect(statSync(local("app/bin/run"))).toMatchObject({ uid: 1234, gid: 5678 });
  });

  test.each<[string, () => Uint8Array, string]>([
    ["climbs.tar", () => tar({ path: "../../outside/a", text: "x" }), "leads out"],
    ["absolute.tar", () => tar({ path: `${dir}/outside/a`, text: "x" }), "leads out"],
    ["link.tar", () => tar(link("a", "../../outside"), { path: "a/b" }), "leads out"],
    ["absolute-link.tar", () => tar(link("a", `${dir}/outside`)), "leads out"],
    ["chain.tar", () => tar(link("a/here", ".."), link("a/b/c", "../here/..")), "leads out"],
    ["through.tar", () => tar(link("a", "."), link("a/a/b", "../..")), "is a link or a file"],
    ["hard.tar", () => tar({ path: "a", type: "Link", linkpath: "../../outside/a" }), "leads out"],
    ["fifo.tar", () => tar({ path: "a", type: "FIFO" }), "may not hold"],
    ["climbs.zip", () => zipSync({ "../../outside/a": Buffer.from("x") }), "invalid relative path"],
    ["link.zip", () => zipSync({ a: [Buffer.from("../.."), { os: 3, attrs: 0o120777 << 16 }] }), "leads out"],
    ["bomb.tgz", () => gzipSync(tar({ path: "a", text: "x".repeat(300_001) })), "larger than the limit"],
    ["many.tar", () => tar(...Array.from({ length: 11 }, (_, i) => ({ path: `${i}` }))), "more than 10 entries"],
    ["cut.tar", () => app.subarray(0, 3000), "Truncated"],
    ["cut.tgz", () => gzipSync(app).subarray(0, 200), "unexpected end"],
    ["page.tgz", () => Buffer.from("<html>"), "incorrect header"],
    ["page.tar", () => Buffer.from("<html>"), "Unrecognized archive"],
    ["page.tar.bz2", () => Buffer.from("<html>"), "bzip2"],
    ["page.tar.xz", () => Buffer.from("<html>".repeat(9)), "error"],
    ["page.zip", () => Buffer.from("<html>"), "not a zip file"],
  ])("%s is rejected whole", async (name, content, message) => {
    const limits = { maxBytes: 300_000, maxEntries: 10 };
    await expect(download(serve(`/${name}`, content()), {}, { limits })).rejects.toThrow(message);
    expect([...readdirSync(local()), ...readdirSync(join(dir, "outside"))]).toEqual([]);
  });

  test("a link that a task left in the destination is not followed out", async () => {
    symlinkSync(join(dir, "outside"), local("app"));
    await expect(download(serve("/app.tar", app))).rejects.toThrow("escapes");
    await expect(download(serve("/a", "x"), {}, { to: "app" })).rejects.toThrow("escapes");
    expect(readdirSync(join(dir, "outside"))).toEqual([]);
  });
});
