// Turns data directories into fixtures that name nothing of the machine that made them.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { homedir, hostname } from "node:os";
import { dirname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import type { Cluster } from "../support/cluster.ts";
import { ROOT } from "../support/programs.ts";
import { FIXTURES } from "./fixtures.ts";

/** Without a name, the folder of the package's version. */
export function versionFolder(name?: string) {
  return join(FIXTURES, name ?? JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).version);
}

export function pack(from: string, file: string, leftOut: string[]) {
  const anonymous = ["--owner=0", "--group=0", "--numeric-owner", "--mtime=@0", "--sort=name"];
  execFileSync("tar", ["-czf", file, "-C", from, ...anonymous, ...leftOut.map((name) => `--exclude=${name}`), "."]);
}

export function packServer(cluster: Cluster, folder: string) {
  pack(join(cluster.dir, "server"), join(folder, "server.tar.gz"), ["miniflare-scratch", "*-shm", "./lock"]);
}

export function requireAnonymous(file: string, cluster: Cluster) {
  const content = gunzipSync(readFileSync(file));
  // In quotes, as a short name would turn up by chance.
  const marks = [`"${hostname()}"`, `"${hostname()}\\"`, `${homedir()}/`, ROOT, cluster.dir, dirname(process.execPath)];
  const found = marks.find((mark) => content.includes(mark));
  if (found) throw new Error(`${file} names "${found}", which belongs to this machine`);
}
