import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, renameSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { get, type IncomingMessage } from "node:http";
import { join } from "node:path";
import { finished } from "node:stream/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { bytesReadBy, holdsOpen, plateau } from "./observe.ts";

const MB = 1024 * 1024;
let cluster: Cluster;
let allocId: string;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }] });
  allocId = await start("app", "echo one; echo two; echo bad >&2; exec sleep 600");
});
afterAll(() => cluster?.stop());

async function start(id: string, script: string, sketch = {}) {
  await cluster.submit({ id, script, ...sketch });
  return (await until(`${id} starts`, () => cluster.started(id)[0])).allocId;
}

function onDisk(path: string, id = allocId) {
  return join(cluster.dir, "a/alloc", id, path);
}

function route(verb: string, query: Record<string, string | number | boolean>, id = allocId) {
  const parameters = Object.entries(query).map(([name, value]) => [name, `${value}`]);
  return `/v1/client/fs/${verb}/${id}?${new URLSearchParams(parameters)}`;
}

async function ask(...where: Parameters<typeof route>) {
  const reply = await cluster.request(route(...where));
  return [reply.status, await reply.text()] as const;
}

async function open(path: string): Promise<IncomingMessage> {
  const [reply] = await once(get(cluster.url + path, { agent: false }), "response");
  return reply.on("error", () => {});
}

/** Collects a framed stream as it arrives. */
async function watch(path: string) {
  const reply = await open(path);
  let raw = "";
  reply.on("data", (chunk) => {
    raw += chunk;
  });
  const frames = () => (raw.match(/\{[^{}]*\}/g) ?? []).map((frame) => JSON.parse(frame));
  const text = () => Buffer.concat(frames().map(({ Data = "" }) => Buffer.from(Data, "base64"))).toString();
  return { reply, frames, text };
}

describe("files", () => {
  test("are listed and described in Nomad's shape", async () => {
    writeFileSync(onDisk("alloc/data/note"), "kept\n", { mode: 0o640 });
    symlinkSync("note", onDisk("alloc/data/link"));
    expect(await cluster.api(route("ls", { path: "/alloc/data" }))).toEqual([
      { Name: "link", IsDir: false, Size: 4, FileMode: "Lrwxrwxrwx", ModTime: expect.stringMatching(/Z$/) },
      { Name: "note", IsDir: false, Size: 5, FileMode: "-rw-r-----", ModTime: expect.stringMatching(/Z$/) },
    ]);
    expect(await cluster.api(route("ls", {}))).toMatchObject([{ Name: "alloc", IsDir: true }, { Name: "main" }]);
    expect(await cluster.api(route("stat", { path: "main/tmp" }))).toMatchObject({ FileMode: "dtrwxrwxrwx" });
    const linked = await cluster.api(route("stat", { path: "alloc/data/link" }));
    expect(linked).toMatchObject({ Name: "link", Size: 5, ContentType: "text/plain; charset=utf-8" });
  });

  test("arrive byte for byte, whole or in part", async () => {
    const bytes = randomBytes(5 * MB + 1);
    const path = "main/local/a b&c#ü%41";
    writeFileSync(onDisk(path), bytes);
    const read = async (verb: string, query = {}) =>
      Buffer.from(await (await cluster.request(route(verb, { path, ...query }))).arrayBuffer());
    expect((await read("cat")).equals(bytes)).toBe(true);
    expect(await read("readat", { offset: 70_000, limit: 9 })).toEqual(bytes.subarray(70_000, 70_009));
    expect(await read("readat", { offset: 5 * MB - 1, limit: -1 })).toEqual(bytes.subarray(-2));
    expect(await read("readat", { offset: 6 * MB })).toHaveLength(0);
  });

  test("are never served as HTML", async () => {
    writeFileSync(onDisk("main/local/page.html"), "<!doctype html><p>hello");
    const { headers } = await cluster.request(route("cat", { path: "main/local/page.html" }));
    expect(headers.get("Content-Type")).toBe("text/plain; charset=utf-8");
    expect(headers.get("X-Content-Type-Options")).toBe("nosniff");
  });

  test("are not served from secrets or from outside the allocation, by any route", async () => {
    const outside = cluster.file("outside", "hidden");
    writeFileSync(onDisk("main/secrets/key"), "hidden");
    const links = { out: outside, up: "../../../../..", key: "../secrets/key", vault: "../secrets", task: ".." };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, onDisk(`main/local/${name}`));
    const paths = [
      ...["main/secrets", "main/secrets/key", "/main//secrets/./key", "alloc/../main/secrets/key", "main/secrets/no"],
      ...["..", "../../../outside", `../${allocId}/main/secrets/key`, "main/local/out", "main/local/up/outside"],
      ...["main/local/key", "main/local/vault", "main/local/vault/key", "main/local/task/secrets/key"],
    ];
    for (const verb of ["ls", "stat", "cat", "readat", "stream"]) {
      const replies = await Promise.all(paths.map(async (path) => [verb, path, (await ask(verb, { path }))[0]]));
      expect(replies).toEqual(paths.map((path) => [verb, path, 403]));
    }
    expect((await ask("cat", { path: outside }))[0]).toBe(404);
  });

  test("that cannot be read are refused with the cause", async () => {
    execFileSync("mkfifo", [onDisk("main/local/fifo")]);
    symlinkSync("loop", onDisk("main/local/loop"));
    for (const verb of ["cat", "stream"]) {
      expect(await ask(verb, { path: "main/local/fifo" })).toEqual([400, expect.stringMatching(/not a regular file/)]);
    }
    expect(await cluster.api(route("stat", { path: "main/local/fifo" }))).toMatchObject({ Size: 0 });
    expect(await ask("ls", { path: "main/local/fifo" })).toEqual([400, "main/local/fifo: not a directory"]);
    expect(await ask("cat", { path: "main" })).toEqual([400, 'file "main" is a directory']);
    expect(await ask("cat", { path: "nope" })).toEqual([404, "nope: no such file or directory"]);
    expect(await ask("cat", { path: "main/local/loop" })).toEqual([400, expect.stringMatching(/symbolic links/)]);
    expect(await ask("cat", { path: "a\0b" })).toEqual([400, expect.stringMatching(/NUL/)]);
    expect(await ask("cat", {})).toEqual([400, expect.stringMatching(/must provide a file name/)]);
    expect(await ask("cat", { path: "x" }, "nope")).toEqual([404, "alloc not found"]);
  });

  test("are followed through growth, truncation, replacement and deletion", async () => {
    const file = onDisk("main/local/followed");
    writeFileSync(file, "skipped first ");
    const stream = await watch(route("stream", { path: "main/local/followed", origin: "end", offset: 6 }));
    appendFileSync(file, "second ");
    await until("it grows", () => stream.text() === "first second ");
    writeFileSync(file, "third ");
    await until("it shrinks", () => stream.text() === "first second third ");
    renameSync(cluster.file("replacement", "a longer fourth"), file);
    await until("it is replaced", () => stream.text() === "first second third a longer fourth");
    rmSync(file);
    await finished(stream.reply);
    const events = stream.frames().flatMap(({ FileEvent }) => FileEvent ?? []);
    expect(events).toEqual(["file truncated", "file truncated", "file deleted"]);
  });
});

describe("logs", () => {
  const main = { task: "main", type: "stdout" };

  test("come as frames or plain, from either end", async () => {
    await until("it has written", async () => (await ask("logs", { ...main, type: "stderr" }))[1] !== "");
    expect(await cluster.api(route("logs", main))).toEqual({
      Data: btoa("one\ntwo\n"),
      File: "alloc/logs/main.stdout.0",
      Offset: 8,
    });
    expect(await ask("logs", { ...main, plain: true, type: "stderr" })).toEqual([200, "bad\n"]);
    expect(await ask("logs", { ...main, plain: true, offset: 2 })).toEqual([200, "e\ntwo\n"]);
    expect(await ask("logs", { ...main, plain: true, origin: "end", offset: 4 })).toEqual([200, "two\n"]);
    expect(await ask("logs", { ...main, plain: true, origin: "end", offset: 240 })).toEqual([200, "one\ntwo\n"]);
    expect(await ask("logs", { ...main, task: "constructor" })).toEqual([400, 'unknown task name "constructor"']);
  });

  test("lose and repeat nothing across rotation, and outlast their allocation", async () => {
    const lines = 500_000;
    const expected = Array.from({ length: lines }, (_, index) => `${index + 1}\n`).join("");
    const go = join(cluster.dir, "go");
    const id = await start("rotating", `until [ -e ${go} ]; do sleep 0.1; done; seq ${lines}`, {
      type: "batch",
      task: { LogConfig: { MaxFiles: 10, MaxFileSizeMB: 1 } },
    });
    const stream = await watch(route("logs", { ...main, follow: true }, id));
    writeFileSync(go, "");
    await until("all has come", () => stream.text().endsWith(`\n${lines}\n`));
    stream.reply.destroy();
    expect(stream.text() === expected).toBe(true);
    expect(new Set(stream.frames().flatMap(({ File }) => File ?? [])).size).toBeGreaterThan(1);

    await until("it is over", async () => (await cluster.allocations("rotating"))[0].ClientStatus === "complete");
    const [, whole] = await ask("logs", { ...main, plain: true }, id);
    const [, tail] = await ask("logs", { ...main, plain: true, origin: "end", offset: 2 * MB }, id);
    expect([whole === expected, tail === expected.slice(-2 * MB)]).toEqual([true, true]);
  });

  test("are not a way to secrets", async () => {
    const id = await start("linked", "exec sleep 600");
    writeFileSync(onDisk("main/secrets/key", id), "hidden");
    symlinkSync("../../main/secrets/key", onDisk("alloc/logs/main.stdout.7", id));
    expect((await ask("logs", { ...main, plain: true }, id))[0]).toBe(403);
  });
});

describe("a client", () => {
  const agentPid = () => cluster.program("a").pid;

  function hugeFile(path: string, sizeBytes: number) {
    writeFileSync(onDisk(path), "");
    truncateSync(onDisk(path), sizeBytes);
    return route("cat", { path });
  }

  test("that reads slowly holds the agent back, and still gets everything", async () => {
    const before = bytesReadBy(agentPid());
    const reply = await open(hugeFile("main/local/slow", 96 * MB));
    // The system's socket buffers take a few megabytes, beside the relay's one.
    expect((await plateau(() => bytesReadBy(agentPid()))) - before).toBeLessThan(32 * MB);
    let received = 0;
    for await (const chunk of reply) received += chunk.length;
    expect(received).toBe(96 * MB);
  });

  test("that leaves ends the agent's work, whether the stream is busy or idle", async () => {
    const busy = await open(hugeFile("main/local/busy", 4096 * MB));
    const idle = await watch(route("logs", { task: "main", type: "stdout", follow: true }));
    const files = [onDisk("main/local/busy"), onDisk("alloc/logs/main.stdout.0")];
    await until("both are open", () => files.every((file) => holdsOpen(agentPid(), file)));
    await until("a heartbeat", () => idle.frames().some((frame) => Object.keys(frame).length === 0));
    busy.destroy();
    idle.reply.destroy();
    await until("both are closed", () => !files.some((file) => holdsOpen(agentPid(), file)));
  });

  test("of a plain stream holds the agent back too, and ends its work by leaving", async () => {
    hugeFile("main/local/plain", 4096 * MB);
    const before = bytesReadBy(agentPid());
    const reply = await open(route("stream", { path: "main/local/plain", plain: true }));
    expect((await plateau(() => bytesReadBy(agentPid()))) - before).toBeLessThan(32 * MB);
    reply.destroy();
    await until("it is closed", () => !holdsOpen(agentPid(), onDisk("main/local/plain")));
  });

  test("never takes an answer that broke off for a whole one", async () => {
    const reply = await open(hugeFile("main/local/broken", 4096 * MB));
    const frames = await cluster.request(route("logs", { task: "main", type: "stdout", follow: true }));
    const plain = await cluster.request(route("logs", { task: "main", type: "stdout", follow: true, plain: true }));
    await cluster.kill("a");
    expect(await plain.text()).toMatch(/\nerror: .*broke.*\n$/);
    expect(await frames.text()).toMatch(/\}\nerror: .*node.*\n$/);
    await expect(finished(reply.resume())).rejects.toThrow(/aborted/);
  });
});
