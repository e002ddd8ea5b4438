import { expect, test } from "vitest";
import { parseDockerConfig } from "../../../src/model/job/drivers/docker.ts";
import { parseRawExecConfig } from "../../../src/model/job/drivers/raw-exec.ts";

test("values convert as they do in HCL, and an empty argument is kept", () => {
  expect(parseRawExecConfig({ command: "sleep", args: [600, true, ""] }).args).toEqual(["600", "true", ""]);
  expect(parseDockerConfig({ image: "a", init: "true", shm_size: "1024" })).toMatchObject({
    init: true,
    shm_size: 1024,
  });
});

test("a block and a map are read alike", () => {
  const mount = { type: "tmpfs", target: "/tmp" };
  const asBlocks = { labels: [{ a: "1" }, { b: "2" }], auth: [{ username: "u" }], mount: [mount] };
  const asMaps = { labels: { a: "1", b: "2" }, auth: { username: "u" }, mounts: [mount] };
  expect(parseDockerConfig({ image: "a", ...asBlocks })).toEqual(parseDockerConfig({ image: "a", ...asMaps }));
  expect(parseDockerConfig({ image: "a", ...asBlocks }).labels).toEqual(asMaps.labels);
});

test("a bad option is named", () => {
  expect(() => parseRawExecConfig({ command: "a", work_dir: "here" })).toThrow("work_dir: must be an absolute path");
  expect(() => parseDockerConfig({ image: "a", mounts: [{ source: "/" }] })).toThrow("mounts[0].target: is required");
});
