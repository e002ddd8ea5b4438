import { existsSync, readdirSync, realpathSync, type Stats } from "node:fs";
import { join, relative } from "node:path";
import { type Bind, isWithin, lookAt } from "./binds.ts";
import type { Privileges } from "./privileges.ts";

/** Where agents' settings and tokens are usually kept, whether or not this agent was told to read them. */
const USUAL_SETTINGS = ["/etc/drover", "/etc/drover.d", "/etc/nomad.d"];
const OTHERS_MAY_READ = 0o004;
const GROUP_MAY_READ = 0o040;
const OTHERS_MAY_PASS = 0o001;

/** The real paths of the agent's own files. They are looked up for each start, as a link may have been changed. */
export function agentsPaths(named: readonly string[]): string[] {
  return [...new Set([...named, ...USUAL_SETTINGS].filter(existsSync).map((path) => realpathSync(path)))];
}

function isOpenTo({ mode, uid, gid }: Stats, user: Privileges, othersNeed: number): boolean {
  if (mode & othersNeed) return true;
  return (uid !== 0 && uid === user.uid) || (gid !== 0 && user.groups.includes(gid) && (mode & GROUP_MAY_READ) !== 0);
}

/** With its ordinary capabilities a task could read any file that it sees, such as /etc/shadow or a host's keys. */
export function closedPaths(folder: string, user: Privileges): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    const stats = entry.isSymbolicLink() ? undefined : lookAt(path);
    if (stats === undefined) return [];
    if (!stats.isDirectory()) return isOpenTo(stats, user, OTHERS_MAY_READ) ? [] : [path];
    return isOpenTo(stats, user, OTHERS_MAY_PASS) ? closedPaths(path, user) : [path];
  });
}

/** Covers those of the paths that the bind would show: a folder with an empty one, a file with one that cannot be read. */
export function coverArguments({ source, target }: Bind, hidden: readonly string[]): string[] {
  const shown = [...new Set(hidden)].filter((path) => path !== source && isWithin(source, path));
  const outermost = shown.filter((path) => !shown.some((other) => other !== path && isWithin(other, path)));
  return outermost.flatMap((path) => {
    const inside = join(target, relative(source, path));
    return lookAt(path)?.isDirectory() ? ["--tmpfs", inside] : ["--ro-bind", "/dev/null", inside];
  });
}
