import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { Cgroups } from "../../src/agent/cgroups/cgroups.ts";
import { findLayout } from "../../src/agent/cgroups/find-layout.ts";
import { coreList } from "../../src/agent/machine/cores.ts";
import { SharedCores } from "../../src/agent/machine/shared-cores.ts";
import { temporaryFolder } from "../support/programs.ts";

const MB = 2 ** 20;

// Plain folders stand in for the kernel's, as a machine has only one of the two versions.
describe("the files of a cgroup", () => {
  let root: string;
  beforeEach(() => {
    root = temporaryFolder();
  });
  afterEach(() => rmSync(root, { recursive: true }));

  function write(folder: string, files: Record<string, string>) {
    mkdirSync(join(root, folder), { recursive: true });
    for (const [name, text] of Object.entries(files)) writeFileSync(join(root, folder, name), text);
  }

  function filesIn(folder: string) {
    const files = readdirSync(join(root, folder), { withFileTypes: true }).filter((entry) => entry.isFile());
    return Object.fromEntries(files.map(({ name }) => [name, readFileSync(join(root, folder, name), "utf8")]));
  }

  function unified(controllers: string) {
    write(".", { "cgroup.controllers": `${controllers}\n`, "cgroup.subtree_control": "memory pids\n" });
    return findLayout(`proc /proc proc rw 0 0\ncgroup2 ${root} cgroup2 rw,nsdelegate 0 0\n`);
  }

  test("in version 2, controllers are handed down, limits set and usage read", () => {
    const cgroups = new Cgroups(unified("cpuset cpu io memory pids"), "drover.slice");
    const cgroup = cgroups.create(
      "id.web/ü",
      { memoryBytes: 64 * MB, memoryLimitBytes: 128 * MB, cpuMhz: 500 },
      [0, 1, 3],
    );
    expect(cgroup.path).toMatch(/^drover\.slice\/id\.web__\.drover-\d+-\d+$/);
    expect(filesIn(".")["cgroup.subtree_control"]).toBe("+cpu +cpuset");
    expect(filesIn("drover.slice")).toEqual({ "cgroup.subtree_control": "+memory +cpu +cpuset" });
    expect(filesIn(cgroup.path)).toEqual({
      "cpu.weight": "50",
      "cpuset.cpus": "0-1,3",
      "memory.low": `${64 * MB}`,
      "memory.max": `${128 * MB}`,
    });

    write(cgroup.path, {
      "cpu.stat": "usage_usec 9000\nuser_usec 7000\nsystem_usec 2000\n",
      "memory.stat": "anon 4096\nfile 8192\nanon_thp 1\n",
      "memory.current": "20480\n",
    });
    expect(cgroup.usage()).toMatchObject({
      userCpuMs: 7,
      systemCpuMs: 2,
      rssBytes: 4096,
      cacheBytes: 8192,
      usageBytes: 20480,
    });

    const unlimited = cgroups.create("id.big", { memoryBytes: 64 * MB, memoryLimitBytes: null, cpuMhz: 1 }, [0]);
    expect(filesIn(unlimited.path)).toEqual({ "cpu.weight": "1", "cpuset.cpus": "0", "memory.low": `${64 * MB}` });
  });

  test("a missing controller is named", () => {
    expect(() => unified("cpuset cpu io pids")).toThrow("no memory cgroup");
    expect(() => findLayout("cgroup /a cgroup rw,memory 0 0\ncgroup2 /b cgroup2 rw 0 0")).toThrow("no cpu cgroup");
  });

  test("in version 1, controllers may share a tree", () => {
    const trees = ["memory", "cpu,cpuacct", "cpuset", "pids"];
    write("cpuset", { "cpuset.cpus": "0-3", "cpuset.mems": "0" });
    const layout = findLayout(trees.map((tree) => `cgroup ${root}/${tree} cgroup rw,${tree} 0 0`).join("\n"));
    const { path, files } = new Cgroups(layout, "a/b").create(
      "id",
      { memoryBytes: MB, memoryLimitBytes: MB, cpuMhz: 500 },
      [2],
    );
    expect(files.entrances).toEqual(trees.map((tree) => join(root, tree, path, "tasks")));
    expect(filesIn("cpuset/a/b")).toEqual({ "cpuset.cpus": "0-3", "cpuset.mems": "0" });
    expect(trees.map((tree) => filesIn(join(tree, path)))).toEqual([
      { "memory.limit_in_bytes": `${MB}` },
      { "cpu.shares": "500" },
      { "cpuset.cpus": "2", "cpuset.mems": "0" },
      {},
    ]);
  });
});

test("tasks without cores leave those that are reserved, get them back, and always have some", async () => {
  const shared = new SharedCores(() => [0, 1, 2, 3]);
  const told: string[] = [];
  shared.follow(shared.current, (cores) => void told.push(coreList(cores)), new Promise(() => {}));
  shared.follow(shared.current, () => void told.push("one that has ended"), Promise.resolve());
  await Promise.resolve();

  const releaseFirst = await shared.reserve([1]);
  expect(told).toEqual(["0,2-3"]);
  await shared.reserve([0, 2]);
  const releaseLast = await shared.reserve([3]);
  expect(told).toEqual(["0,2-3", "3", "0-3"]);
  releaseFirst();
  releaseLast();
  await expect.poll(() => told.at(-1)).toBe("1,3");
});

test("no task runs on the cores that the node withholds, even when all the others are reserved", async () => {
  const shared = new SharedCores(() => [0, 1, 2, 3]);
  shared.withhold([0]);
  expect(shared.current).toEqual([1, 2, 3]);
  await shared.reserve([1, 2, 3]);
  expect(shared.current).toEqual([1, 2, 3]);
});
