import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Header } from "tar";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { FORMATS } from "../../src/agent/artifact/formats.ts";
import { installFolder } from "../../src/agent/artifact/install.ts";
import { ARTIFACT_LIMITS } from "../../src/agent/artifact/limits.ts";
import { StagedTree } from "../../src/agent/artifact/staged-tree.ts";
import { unpack } from "../../src/agent/artifact/unpack.ts";
import { removeTree } from "../../src/agent/files/remove-tree.ts";
import { temporaryFolder } from "../support/programs.ts";

const MB = 2 ** 20;

let dir: string;
const source = (path = "") => join(dir, "source", path);
const staged = (path = "") => join(dir, "staged", path);

beforeEach(() => {
  dir = temporaryFolder();
  fs.mkdirSync(source());
});
afterEach(() => removeTree(dir));

function pack(...options: string[]) {
  return execFileSync("tar", ["--create", "--directory", source(), ...options, "."], { maxBuffer: 64 * MB });
}

async function unpacked(archive: Buffer, { extension = "tar", subfolder = "", limits = {} } = {}) {
  fs.rmSync(staged(), { recursive: true, force: true });
  fs.mkdirSync(staged());
  fs.writeFileSync(join(dir, "download"), archive);
  const format = FORMATS.find((each) => each.extension === extension) ?? null;
  const tree = new StagedTree(staged(), subfolder, { ...ARTIFACT_LIMITS, ...limits });
  await unpack(join(dir, "download"), { format, fileName: "" }, tree, new AbortController().signal);
  return fs.readdirSync(staged(), { recursive: true }).sort();
}

function makeSparse(name: string, sizeBytes: number, offsets: number[]) {
  const fd = fs.openSync(source(name), "w", 0o500);
  for (const offset of offsets) fs.writeSync(fd, `at ${offset}`, offset);
  fs.ftruncateSync(fd, sizeBytes);
  fs.closeSync(fd);
}

function entry(path: string, type: string, body = "") {
  const header = Buffer.alloc(512);
  new Header({ path, type: "File", mode: 0o644, size: body.length, mtime: new Date(0) }).encode(header, 0);
  header.write(type, 156);
  header.fill(" ", 148, 156);
  header.write(
    `${header
      .reduce((sum, byte) => sum + byte)
      .toString(8)
      .padStart(6, "0")}\0`,
    148,
  );
  return Buffer.concat([header, Buffer.from(body.padEnd(Math.ceil(body.length / 512) * 512, "\0"))]);
}

/** Each record must be 6 to 95 bytes long. */
function pax(...records: string[]) {
  return entry("PaxHeader", "x", records.map((record) => `${record.length + 4} ${record}\n`).join(""));
}

describe.each([
  "--format=gnu",
  "--format=oldgnu",
  "--format=pax --sparse-version=0.0",
  "--format=pax --sparse-version=0.1",
  "--format=pax --sparse-version=1.0",
])("%s", (options) => {
  const format = options.split(" ");

  test("sparse files arrive whole, plain or compressed, and so does what follows them", async () => {
    const long = `é\n${"long".repeat(40)}`;
    makeSparse("disk.img", 4 * MB, [0, 2 * MB]);
    makeSparse("holes", MB, []);
    makeSparse(
      long,
      70 * 65_536 + 10,
      Array.from({ length: 70 }, (_, n) => (n + 1) * 65_536),
    );
    fs.writeFileSync(source("plain"), "plain");
    fs.symlinkSync(long, source("symlink"));
    fs.linkSync(source("disk.img"), source("twin"));
    const names = fs.readdirSync(source()).sort();
    const archive = pack("--sparse", ...format);
    expect(archive.length).toBeLessThan(MB);
    for (const [content, extension] of [
      [archive, "tar"],
      [gzipSync(archive), "tgz"],
    ] as const) {
      expect(await unpacked(content, { extension })).toEqual(names);
      expect(names.filter((name) => !fs.readFileSync(staged(name)).equals(fs.readFileSync(source(name))))).toEqual([]);
    }
    expect(fs.statSync(staged("disk.img")).mode & 0o777).toBe(0o500);
    expect(fs.statSync(staged("disk.img")).blocks).toBeLessThan(MB / 512);
  });

  test("a sparse file may pass 8 GiB, counts at its whole size, and can be left out", async () => {
    const sizeBytes = 9 * 1024 * MB;
    makeSparse("huge", sizeBytes, [sizeBytes - 100]);
    fs.mkdirSync(source("sub"));
    fs.writeFileSync(source("sub/small"), "");
    const archive = pack("--sparse", "--sort=name", ...format);
    await unpacked(archive);
    expect(fs.statSync(staged("huge")).size).toBe(sizeBytes);
    expect(execFileSync("tail", ["-c", "100", staged("huge")], { encoding: "utf8" })).toMatch(/^at 9663676316\0+$/);
    const limits = { maxBytes: sizeBytes - 1 };
    await expect(unpacked(archive, { limits })).rejects.toThrow("larger than the limit");
    expect(await unpacked(archive, { limits, subfolder: "sub" })).toEqual(["small"]);
  });
});

test("an archive may be incremental, labelled, gzipped under a plain name, or followed by a signature", async () => {
  fs.mkdirSync(source("empty"));
  fs.writeFileSync(source("file"), "text");
  const archives = [
    pack("--listed-incremental", join(dir, "snapshot")),
    pack("--label", "label"),
    pack("--format=pax", "--pax-option", "comment=global"),
    pack("--format=v7"),
    gzipSync(pack()),
    Buffer.concat([pack(), Buffer.from("signature")]),
  ];
  for (const archive of archives) expect(await unpacked(archive)).toEqual(["empty", "file"]);
});

const sparse = (map: string, ...more: string[]) => pax("GNU.sparse.size=10", `GNU.sparse.map=${map}`, ...more);
const leadingMap = pax("GNU.sparse.major=1", "GNU.sparse.minor=0", "GNU.sparse.realsize=10");

test.each<[string, Buffer[]]>([
  ['"a" is of the unknown type "Z"', [entry("a", "Z", "text")]],
  ["from another volume", [entry("a", "M", "text")]],
  ["a character device", [entry("a", "3")]],
  ["has no target", [entry("a", "2")]],
  ["comes after the archive's end", [Buffer.alloc(2048), entry("a", "0")]],
  ["ends before an entry", [pax("path=lost")]],
  ["Truncated", [entry("a", "0").subarray(0, 300)]],
  ["a header cannot be read", [Buffer.alloc(512, "x")]],
  ["extended header cannot be read", [entry("PaxHeader", "x", "0 path=a\n"), entry("a", "0")]],
  ["extended header is larger", [entry("name", "L", "x".repeat(9 * MB))]],
  ["leads out", [sparse("0,4", "GNU.sparse.name=../a"), entry("a", "0", "text")]],
  ["overlaps", [sparse("2,2,3,2"), entry("a", "0", "text")]],
  ["outside the file", [sparse("8,4"), entry("a", "0", "text")]],
  ["does not have the data", [sparse("0,2"), entry("a", "0", "text")]],
  ["is not a number", [sparse("-1,4"), entry("a", "0", "text")]],
  ["unknown format 2.0", [sparse("0,4", "GNU.sparse.major=2"), entry("a", "0", "text")]],
  ["stretches of data", [leadingMap, entry("a", "0", "999999999\n")]],
])("an archive is refused, and no entry passed over, with: %s", async (message, blocks) => {
  await expect(unpacked(Buffer.concat([entry("first", "0", "text"), ...blocks]))).rejects.toThrow(message);
});

test("read-only folders are unpacked, and one that a task has left is filled and stays read-only", async () => {
  fs.mkdirSync(source("lib"));
  fs.writeFileSync(source("lib/file"), "new");
  const root = join(dir, "alloc");
  fs.mkdirSync(join(root, "local/lib"), { recursive: true });
  fs.writeFileSync(join(root, "local/lib/file"), "old");
  execFileSync("chmod", ["-R", "a-w", join(root, "local")]);
  for (const destination of ["local", "local/lib/deeper/still"]) {
    await unpacked(pack("--mode=a-w"));
    await installFolder(staged(), root, join(root, destination));
    expect(fs.readFileSync(join(root, destination, "lib/file"), "utf8")).toBe("new");
  }
  expect(fs.statSync(join(root, "local/lib")).mode & 0o222).toBe(0);
});
