import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { joinInside, openInside, resolveInside, writeFileInside } from "../../src/agent/files/confine.ts";
import { temporaryFolder } from "../support/programs.ts";

let folder: string;
let root: string;
let outside: string;

beforeEach(() => {
  folder = temporaryFolder();
  // The outside folder's name begins with the root's, which a comparison of prefixes would miss.
  [root, outside] = [join(folder, "alloc"), join(folder, "alloc-2")];
  mkdirSync(join(root, "task"), { recursive: true });
  mkdirSync(outside);
  writeFileSync(join(outside, "private"), "private");
});

afterEach(() => rmSync(folder, { recursive: true }));

test.each(["..", "../alloc-2/private", "task/../../alloc-2", "/", "task/\0"])("the path %j is refused", (path) => {
  expect(() => joinInside(root, path)).toThrow(/escapes/);
});

test("a link that leads out can be neither read nor written through", async () => {
  symlinkSync(outside, join(root, "task/out"));
  await expect(openInside(root, "task/out/private")).rejects.toThrow(/escapes/);
  await expect(resolveInside(root, "task/out/new/file")).rejects.toThrow(/escapes/);
  await expect(writeFileInside(root, "task/out/new/file", "x")).rejects.toThrow(/escapes/);
  expect(readdirSync(outside)).toEqual(["private"]);
});

test("a link to nowhere is refused, as writing to it would create its target", async () => {
  symlinkSync(join(outside, "absent"), join(root, "task/dangling"));
  await expect(resolveInside(root, "task/dangling")).rejects.toThrow(/escapes/);
});

test("a link in a file's own place is replaced, and its target left alone", async () => {
  symlinkSync(join(outside, "private"), join(root, "task/file"));
  await writeFileInside(root, "task/file", "new");
  expect(readFileSync(join(root, "task/file"), "utf8")).toBe("new");
  expect(readFileSync(join(outside, "private"), "utf8")).toBe("private");
});

test("a link that stays inside is followed, and missing folders are made", async () => {
  symlinkSync("task", join(root, "short"));
  await writeFileInside(root, "short/a/b/file", "kept", { mode: 0o640 });
  expect(readFileSync(join(root, "task/a/b/file"), "utf8")).toBe("kept");
  expect(statSync(join(root, "task/a/b/file")).mode & 0o777).toBe(0o640);
});
