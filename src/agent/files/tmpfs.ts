import { execFile, execFileSync } from "node:child_process";
import { closeSync, constants, existsSync, lstatSync, openSync, readdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { AllocDir } from "./alloc-dir.ts";
import { openToOwner } from "./read-only.ts";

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
  // The folder is named by its descriptor, as the task's user could swap it for a link.
  const fd = openSync(path, constants.O_DIRECTORY | constants.O_NOFOLLOW);
  try {
    const target = `/proc/${process.pid}/fd/${fd}`;
    await run("mount", ["--no-canonicalize", "-t", "tmpfs", "-o", options.join(","), "secrets", target]);
  } finally {
    closeSync(fd);
  }
}

/** It is lazy, so that a stray process with a file open there holds nothing up. */
export async function unmount(path: string): Promise<void> {
  while (isMounted(path)) await run("umount", ["-l", path]);
}

/** Goes by what is in the folder, so it needs no saved state of the allocation. */
function mountedSecrets({ root }: AllocDir): string[] {
  if (!isRealFolder(root)) return [];
  openToOwner(root);
  return readdirSync(root)
    .map((task) => join(root, task, "secrets"))
    .filter(isMounted);
}

export async function unmountSecrets(dir: AllocDir): Promise<void> {
  for (const path of mountedSecrets(dir)) await unmount(path);
}

/** For the agent's start, where it must be over before an allocation of the same id can arrive. */
export function unmountSecretsNow(dir: AllocDir): void {
  for (const path of mountedSecrets(dir)) while (isMounted(path)) execFileSync("umount", ["-l", path]);
}
