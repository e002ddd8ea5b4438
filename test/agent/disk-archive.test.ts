import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import {
  chmodSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Header } from "tar";
import { afterEach, beforeEach, expect, test } from "vitest";
import { pack, unpack } from "../../src/agent/disk/archive.ts";
import { MODE_LIST, restoreModes } from "../../src/agent/disk/modes.ts";
import { temporaryFolder } from "../support/programs.ts";

const CONTENT = randomBytes(30_000);
let folder: string;
let target: string;

beforeEach(() => {
  folder = temporaryFolder();
  target = join(folder, "target");
  mkdirSync(target);
  mkdirSync(join(folder, "source/data/empty"), { recursive: true });
  writeFileSync(join(folder, "source/data/file"), CONTENT, { mode: 0o640 });
  symlinkSync("/usr/bin/python3", join(folder, "source/data/python"));
});

afterEach(() => rmSync(folder, { recursive: true }));

const packed = () => buffer(pack({ root: join(folder, "source"), paths: ["data"] }));

async function* inChunks(bytes: Buffer, size = 4096) {
  for (let offset = 0; offset < bytes.length; offset += size) yield bytes.subarray(offset, offset + size);
}

test.each([7, 33, 65_536])("a disk keeps its bytes, modes and links when it arrives in chunks of %i", async (size) => {
  await unpack(inChunks(await packed(), size), target);
  expect(readFileSync(join(target, "data/file")).equals(CONTENT)).toBe(true);
  expect(statSync(join(target, "data/file")).mode & 0o777).toBe(0o640);
  expect(readlinkSync(join(target, "data/python"))).toBe("/usr/bin/python3");
  expect(readdirSync(join(target, "data/empty"))).toEqual([]);
});

test("holes are neither sent nor filled, and hard links and exact times are kept", async () => {
  const file = join(folder, "source/data/file");
  truncateSync(file, 2 ** 30);
  linkSync(file, join(folder, "source/data/twin"));
  utimesSync(file, 1_000_000.25, 1_000_000.25);
  const archive = await packed();
  await unpack(inChunks(archive), target);

  const arrived = statSync(join(target, "data/file"));
  expect(archive.length).toBeLessThan(2 ** 20);
  expect(arrived.blocks * 512).toBeLessThan(2 ** 20);
  expect(arrived).toMatchObject({
    size: 2 ** 30,
    mtimeMs: 1_000_000_250,
    ino: statSync(join(target, "data/twin")).ino,
  });
});

test("an archive as version 0.1.0 made it still unpacks", async () => {
  const body = execFileSync("tar", ["--numeric-owner", "-f", "-", "-c", "-C", join(folder, "source"), "./data"]);
  await unpack(inChunks(Buffer.concat([body, createHash("sha256").update(body).digest()])), target);
  await restoreModes(target, target);
  expect(readFileSync(join(target, "data/file")).equals(CONTENT)).toBe(true);
});

test("a list of modes changes nothing outside, by its names or through a link", async () => {
  const outside = join(folder, "source/data/file");
  chmodSync(outside, 0o640);
  mkdirSync(join(target, "alloc"));
  symlinkSync(outside, join(target, "link"));
  symlinkSync(join(folder, "source"), join(target, "way"));
  writeFileSync(join(target, "inside"), "");
  const names = ["link", "way/data/file", "../source/data/file", "inside"];
  writeFileSync(join(target, MODE_LIST), names.map((name) => `444 ${name}\0`).join(""));
  await restoreModes(target, target);
  expect([outside, join(target, "inside")].map((path) => statSync(path).mode & 0o777)).toEqual([0o640, 0o444]);
});

test("one changed byte is noticed", async () => {
  const archive = await packed();
  const position = archive.indexOf(CONTENT) + 100;
  archive.writeUInt8(archive.readUInt8(position) ^ 1, position);
  await expect(unpack(inChunks(archive), target)).rejects.toThrow(/checksum/);
});

test.each([0, 1024, 20_000])("an archive cut off after %i bytes is noticed", async (length) => {
  await expect(unpack(inChunks((await packed()).subarray(0, length)), target)).rejects.toThrow();
});

function archiveOf(...entries: ConstructorParameters<typeof Header>[0][]) {
  const blocks = entries.map((entry) => {
    const block = Buffer.alloc(512);
    new Header({ mode: 0o644, size: 0, type: "File", ...(entry as object) }).encode(block);
    return block;
  });
  const body = Buffer.concat([...blocks, Buffer.alloc(1024)]);
  return Buffer.concat([body, createHash("sha256").update(body).digest()]);
}

test("no entry is written outside, by its name or through a link", async () => {
  await expect(unpack(inChunks(archiveOf({ path: "../escaped" })), target)).rejects.toThrow();
  const throughLink = archiveOf({ path: "out", type: "SymbolicLink", linkpath: folder }, { path: "out/escaped" });
  await expect(unpack(inChunks(throughLink), target)).rejects.toThrow();
  expect(readdirSync(folder).sort()).toEqual(["source", "target"]);
});
