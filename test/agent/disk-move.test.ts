import { chmodSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { openUp } from "../../src/agent/disk/modes.ts";
import { moveDisk } from "../../src/agent/disk/move.ts";
import { receiveDisk } from "../../src/agent/disk/receive.ts";
import { type AllocDir, allocDir, buildAllocDir, taskDir } from "../../src/agent/files/alloc-dir.ts";
import { removeTree } from "../../src/agent/files/remove-tree.ts";
import type { AllocHandle } from "../../src/agent/runner/handles.ts";
import { temporaryFolder } from "../support/programs.ts";

const FOLDERS = ["alloc/data", "main/local"];
let dataDir: string;
let source: AllocDir;
let heir: AllocHandle;

function build(id: string) {
  const dir = allocDir(dataDir, id);
  buildAllocDir(dir, [taskDir(dir, "main")]);
  return dir;
}

beforeEach(() => {
  dataDir = temporaryFolder();
  source = build("source");
  for (const folder of FOLDERS) writeFileSync(join(source.root, folder, "file"), folder);
  heir = {
    dir: build("heir"),
    node: { config: { dataDir } },
    assignment: { disk: { allocId: "source", via: "local" } },
    tasks: new Map([["main", {}]]),
    changed() {},
  } as unknown as AllocHandle;
});

afterEach(() => removeTree(dataDir));

/** As each agent does until one has saved that the disk is there. */
function receive() {
  build("heir");
  return receiveDisk(heir, () => {}, new AbortController().signal);
}

const filesOf = ({ root }: AllocDir) => FOLDERS.map((folder) => readFileSync(join(root, folder, "file"), "utf8"));
const modeOf = (path: string) => statSync(join(heir.dir.root, path)).mode & 0o777;

test("a disk counts as taken although the agent died right after moving it", async () => {
  expect([await receive(), await receive()]).toEqual([true, true]);
  expect(filesOf(heir.dir)).toEqual(FOLDERS);
});

test("a move that was cut short is finished, with the modes that it began with", async () => {
  chmodSync(join(source.root, "main/local"), 0o555);
  await receive();
  chmodSync(join(heir.dir.root, "main/local"), 0o755);
  renameSync(join(heir.dir.root, "main/local"), join(source.root, "main/local"));

  expect(await receive()).toBe(true);
  expect(filesOf(heir.dir)).toEqual(FOLDERS);
  expect(modeOf("main/local")).toBe(0o555);
});

test("a disk that is gone never counts as taken, even if its move had begun", async () => {
  await receive();
  for (const folder of FOLDERS) {
    renameSync(join(heir.dir.root, folder), join(source.root, folder));
    mkdirSync(join(heir.dir.root, folder));
  }
  rmSync(source.root, { recursive: true });
  expect([await receive(), await receive()]).toEqual([false, false]);
});

test("a move that fails overwrites nothing, and leaves the whole disk with its source", () => {
  writeFileSync(join(heir.dir.root, "main/local/other"), "");
  expect(() => moveDisk(source.root, heir, "source")).toThrow(/ENOTEMPTY|EEXIST/);
  expect(filesOf(source)).toEqual(FOLDERS);
  expect(existsSync(join(heir.dir.root, "main/local/other"))).toBe(true);
});

test("a disk that an agent had opened up for an upload when it died is taken over with its true modes", async () => {
  chmodSync(join(source.data, "file"), 0o400);
  chmodSync(source.data, 0o500);
  await openUp(source.root, FOLDERS, join(source.state, "outgoing"));
  expect(statSync(source.data).mode & 0o777).toBe(0o700);

  await receive();
  expect([modeOf("alloc/data"), modeOf("alloc/data/file")]).toEqual([0o500, 0o400]);
});
