import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Cluster } from "./cluster.ts";

/** Where the server's R2 keeps a file for each object and each part. */
export function blobFolder(cluster: Cluster) {
  return join(cluster.dir, "server/v3/r2/drover-disks/blobs");
}

/** What disks and their parts take up in the server's data directory. */
export function storedBytes(cluster: Cluster) {
  const folder = blobFolder(cluster);
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.reduce((sum, name) => sum + (statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0), 0);
}

/** The files below a folder that hold the text. Its owner may be running, so one that goes meanwhile is no error. */
export function filesHolding(folder: string, text: string) {
  const { stdout } = spawnSync("grep", ["-rlsF", "-D", "skip", "--", text, folder], { encoding: "utf8" });
  return stdout.split("\n").slice(0, -1);
}
