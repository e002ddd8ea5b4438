import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { Decrypter } from "age-encryption";
import { afterAll, beforeAll, expect, test } from "vitest";
import { inspectSnapshot } from "../../src/cli/snapshot/inspect.ts";
import { passphraseToOpen } from "../../src/cli/snapshot/passphrase.ts";
import { SnapshotFile } from "../../src/cli/snapshot/snapshot-file.ts";
import { Cluster } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";

const PASSPHRASE = " correct horse ✓ ";
/** One piece of age's stream, with its tag. */
const PIECE_BYTES = 65_536 + 16;

let cluster: Cluster;
let saved: Buffer;

const word = async () => (await cluster.api("/v1/var/db")).Items.word;
const withPassphrase = (passphrase: string, ...args: string[]) =>
  cluster.launch([...DROVER, "snapshot", ...args], { env: { DROVER_SNAPSHOT_PASSPHRASE: passphrase } }).ended;

function flipped(position: number) {
  const copy = Buffer.from(saved);
  copy[position] ^= 1;
  return copy;
}

beforeAll(async () => {
  cluster = await Cluster.start();
  await cluster.api("/v1/var/db", { Items: { word: "hunter2" } });
  await cluster.submit({ task: { Env: { bulk: randomBytes(200_000).toString("base64") } } });
  await cluster.exits(0, "snapshot", "save", "--passphrase-file", cluster.file("phrase", `${PASSPHRASE}\n`), "a.snap");
  saved = readFileSync(join(cluster.dir, "a.snap"));
  await cluster.api("/v1/var/db", { Items: { word: "later" } });
});
afterAll(() => cluster?.stop());

test("the file is a snapshot in age's format, which only its owner can read", async () => {
  expect(statSync(join(cluster.dir, "a.snap")).mode & 0o777).toBe(0o600);
  const decrypter = new Decrypter();
  decrypter.addPassphrase(PASSPHRASE);
  expect(gunzipSync(await decrypter.decrypt(saved)).toString()).toContain("hunter2");
});

function fifo(name: string) {
  execFileSync("mkfifo", [name], { cwd: cluster.dir });
  return join(cluster.dir, name);
}

test("a pipe is inspected, however little of it comes at a time", async () => {
  const path = fifo("slow");
  const summary = inspectSnapshot(new SnapshotFile(path, async () => PASSPHRASE));
  const pipe = await open(path, "w");
  for (const byte of saved.subarray(0, 300)) await pipe.write(Buffer.of(byte));
  await pipe.writeFile(saved.subarray(300));
  await pipe.close();
  expect(await summary).toMatchObject({ Encrypted: true, Records: { variable: 1 } });
});

test("a restore from a pipe, and a save to one, are refused for being so", async () => {
  const path = fifo("refused");
  for (const command of [["restore"], ["restore", "--dry-run"], ["save"]]) {
    expect(await cluster.exits(1, "snapshot", ...command, path)).toContain("is a pipe or a device");
  }
  expect(statSync(path).isFIFO()).toBe(true);
});

test.each([
  ["no line break", PASSPHRASE],
  ["a blank line after it", `${PASSPHRASE}\n\n`],
  ["CRLF", `${PASSPHRASE}\r\n`],
  ["a byte order mark", `\uFEFF${PASSPHRASE}\r\n`],
  ["UTF-16", Buffer.from(`\uFEFF${PASSPHRASE}\r\n`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\uFEFF${PASSPHRASE}\n`, "utf16le").swap16()],
])("a passphrase file with %s gives the same passphrase", async (_, content) => {
  expect(await passphraseToOpen("a.snap", { passphraseFile: cluster.file("variant", content) })).toBe(PASSPHRASE);
});

test("a passphrase that is unusable saves nothing, rather than a file in the clear", async () => {
  const refusal = (...options: string[]) => cluster.exits(1, "snapshot", "save", ...options, "b.snap");
  const from = (content: string | Buffer) => refusal("--passphrase-file", cluster.file("bad", content));
  expect(await from("\r\n")).toMatch(/passphrase in .*bad is empty/);
  expect(await from("one\ntwo\n")).toMatch(/must be one line/);
  expect(await from(Buffer.from([0xc3, 0x28]))).toMatch(/is not text/);
  expect(await refusal("--passphrase-file", "missing")).toMatch(/Cannot read missing: there is no such file/);
  expect(await refusal("--passphrase-file", "phrase", "--no-encrypt")).toMatch(/cannot be used with/);
  expect((await withPassphrase("", "save", "b.snap")).stderr).toMatch(/DROVER_SNAPSHOT_PASSPHRASE is empty/);
  expect(existsSync(join(cluster.dir, "b.snap"))).toBe(false);
});

test("an encrypted save that fails leaves no file", async () => {
  expect(await withPassphrase(PASSPHRASE, "save", "missing/b.snap")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^Error: Cannot save missing\/b.snap[^\n]*\n$/),
  });
  expect(readdirSync(cluster.dir).filter((name) => name.endsWith(".partial"))).toEqual([]);
});

test("a missing or wrong passphrase restores nothing", async () => {
  expect(await cluster.exits(1, "snapshot", "restore", "a.snap")).toMatch(/is encrypted.*--passphrase-file/);
  expect(await withPassphrase(PASSPHRASE.trim(), "restore", "a.snap")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("the passphrase does not open it"),
  });
  expect(await word()).toBe("later");
});

test.each([
  ["cut within its header", () => saved.subarray(0, 60)],
  [
    "cut between two pieces",
    () => saved.subarray(0, saved.indexOf("\n", saved.indexOf("\n--- ") + 1) + 17 + PIECE_BYTES),
  ],
  ["altered in the middle", () => flipped(PIECE_BYTES + 1000)],
  ["added to", () => Buffer.concat([saved, Buffer.from("\n")])],
])("a file that was %s restores nothing", async (_, content) => {
  expect(await withPassphrase(PASSPHRASE, "restore", cluster.file("bad.snap", content()))).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^Error: [^\n]*cut short or altered[^\n]*\n$/),
  });
  expect(await word()).toBe("later");
});

test("with no terminal and no passphrase the file is plain, and a passphrase does not stand in its way", async () => {
  expect(await cluster.json("snapshot", "save", "plain.snap")).toMatchObject({ Encrypted: false });
  expect(await withPassphrase(PASSPHRASE, "inspect", "plain.snap")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("plain.snap is not encrypted"),
  });
});

test("the passphrase opens it, from the environment or from standard input", async () => {
  const { stdout } = await withPassphrase(PASSPHRASE, "inspect", "--json", "a.snap");
  expect(JSON.parse(stdout)).toMatchObject({ Encrypted: true, Records: { job: 1, variable: 1 } });

  const restore = [...DROVER, "snapshot", "restore", "--passphrase-file", "-", "a.snap"];
  expect(await cluster.launch(restore, { input: `${PASSPHRASE}\n` }).ended).toMatchObject({ code: 0 });
  expect(await word()).toBe("hunter2");
});
