import { chmodSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { allocDir, buildAllocDir } from "../../src/agent/files/alloc-dir.ts";
import { openDataDir } from "../../src/agent/files/data-dir.ts";
import { writeState } from "../../src/agent/files/state-file.ts";
import { temporaryFolder } from "../support/programs.ts";

let dataDir: string;

beforeEach(() => {
  dataDir = temporaryFolder();
});
afterEach(() => rmSync(dataDir, { recursive: true }));

const modeOf = (path: string) => (statSync(join(dataDir, path)).mode & 0o7777).toString(8);

test("an open data directory is closed, with every allocation that has no task to serve", () => {
  const folders = [".", "alloc", "state", "alloc/finished", "alloc/damaged", "alloc/unknown"];
  for (const folder of folders) {
    mkdirSync(join(dataDir, folder), { recursive: true });
    chmodSync(join(dataDir, folder), 0o755);
  }
  writeState(join(dataDir, "state/finished/progress.json"), { begun: true, finishedAtMs: 1 });
  mkdirSync(join(dataDir, "state/damaged"));
  writeFileSync(join(dataDir, "state/damaged/progress.json"), "");
  openDataDir(dataDir);
  expect(folders.map(modeOf)).toEqual(["711", "711", "700", "700", "700", "700"]);
});

test("a folder that everyone shares is left so, and a new allocation in it is closed", () => {
  chmodSync(dataDir, 0o1777);
  buildAllocDir(allocDir(openDataDir(dataDir), "new"), []);
  expect([".", "alloc/new"].map(modeOf)).toEqual(["1777", "700"]);
});
