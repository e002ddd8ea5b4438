import { execFile } from "node:child_process";
import { existsSync, lstatSync, readdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { AllocDir } from "./alloc-dir.ts";

const run = promisify(execFile);

/** A task may have put a link in a folder's place, or in its parent's. */
function isRealFolder(path: string): boolean {
  return existsSync(path) && realpathSync(path) === path && lstatSync(path).isDirectory();
}

export function isMounted(path: string): boolean {
  return isRealFolder(path) && lstatSync(path).dev !== lstatSync(dirname(path)).dev;
}

/** Whether a mount there would hide nothing. */
export function isBare(path: string): boolean {
  return isRealFolder(path) && !isMounted(path) && readdirSync(path).length === 0;
}

/** A size of 0 leaves the kernel's limit, which is half the machine's memory. Only what is written takes any. */
export async function mountTmpfs(path: string, sizeMb: number): Promise<void> {
  const options = ["mode=0777", "nosuid", "nodev", ...(sizeMb > 0 ? [`size=${sizeMb}m`] : [])];
  await run("mount", ["-t", "tmpfs", "-o", options.join(","), "secrets", path]);
}

/** It is lazy, so that a stray process with a file open there holds nothing up. */
export async function unmount(path: string): Promise<void> {
  while (isMounted(path)) await run("umount", ["-l", path]);
}

/** Goes by what is in the folder, so it needs no notes on the allocation. */
export async function unmountSecrets(dir: AllocDir): Promise<void> {
  if (!existsSync(dir.root)) return;
  for (const task of readdirSync(dir.root)) await unmount(join(dir.root, task, "secrets"));
}
