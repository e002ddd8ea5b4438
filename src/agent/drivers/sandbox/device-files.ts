import { execFile } from "node:child_process";
import { closeSync, existsSync, mkdirSync, openSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { log } from "../../log.ts";
import type { TaskSpec } from "../driver.ts";
import type { Bind } from "./binds.ts";

/** Those that bubblewrap mounts from the node by itself. */
const HARMLESS_DEVICES = ["null", "zero", "full", "random", "urandom", "tty"].map((name) => `/dev/${name}`);

function isDevice(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats !== undefined && (stats.isCharacterDevice() || stats.isBlockDevice());
}

async function copyDevices(paths: readonly string[], folder: string): Promise<void> {
  rmSync(folder, { recursive: true, force: true });
  for (const parent of new Set(paths.map((path) => dirname(path)))) {
    const copies = join(folder, parent);
    mkdirSync(copies, { recursive: true });
    await promisify(execFile)("cp", ["-RHp", "--", ...paths.filter((path) => dirname(path) === parent), copies]);
  }
  // This fails on a file system that is mounted `nodev`.
  closeSync(openSync(join(folder, "/dev/null"), "r"));
}

/** A task gets device files of its own, as a `chmod` or `chown` of the node's would hold for the whole machine. */
export async function deviceBinds({ dir, devices }: TaskSpec): Promise<Bind[]> {
  const paths = [...new Set([...HARMLESS_DEVICES.filter(existsSync), ...devices.files, ...devices.gpuFiles()])];
  const folder = join(dir.state, "devices");
  let copied = paths.filter(isDevice);
  await copyDevices(copied, folder).catch((error) => {
    log(`device files cannot be made in ${folder}, so the task shares the node's`, error);
    copied = [];
  });
  return paths.map((path) => ({
    source: copied.includes(path) ? join(folder, path) : path,
    target: path,
    readOnly: false,
  }));
}
