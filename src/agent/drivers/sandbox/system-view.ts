// What a sandbox shows of the machine, as arguments for bubblewrap.
import { existsSync, readdirSync, readlinkSync, realpathSync } from "node:fs";
import { join, relative } from "node:path";
import type { TaskCgroup } from "../../cgroups/task-cgroup.ts";
import { type Bind, bindArguments, bindHolding, inMountOrder, isWithin, lookAt, mountArguments } from "./binds.ts";
import { closedPaths, coverArguments } from "./hidden.ts";
import type { Privileges } from "./privileges.ts";

const SHARED_MEMORY_BYTES = 64 * 2 ** 20;
/** All of /sys but the firmware, the kernel's controls and other tasks' cgroups. */
const SHOWN_IN_SYS = ["block", "bus", "class", "dev", "devices", "module", "kernel/mm"];
const COVERED_IN_PROC = ["kcore", "keys", "timer_list", "sched_debug", "latency_stats"].map((name) => `/proc/${name}`);
/** Through these, root steers the machine without any capability. */
const READ_ONLY_IN_PROC = ["sys", "acpi", "asound", "fs", "scsi"].map((name) => `/proc/${name}`);

/** Something of the task's that is to appear at a path, which may lie in one of the machine's read-only folders. */
export interface Addition {
  readonly target: string;
  readonly kind: "folder" | "file" | "link";
}

/** A read-only folder that has no place for an addition, and so is put together again without these names. */
interface Rebuilt {
  readonly source: string;
  readonly target: string;
  readonly without: Set<string>;
}

/** `paths` says where each path of the machine is shown. Any of `needed` that they leave out are shown as they are. */
export function systemBinds(
  paths: Readonly<Record<string, string>>,
  needed: readonly string[],
  hidden: readonly string[],
): Bind[] {
  const binds: Bind[] = [];
  const add = (path: string, target: string): void => {
    const source = existsSync(path) ? realpathSync(path) : null;
    if (source !== null && !hidden.some((own) => isWithin(own, source))) binds.push({ source, target, readOnly: true });
  };
  for (const [path, target] of Object.entries(paths)) add(path, target);
  // Network managers keep it under /run, each in a folder of its own.
  const resolver =
    existsSync("/etc/resolv.conf") && bindHolding(binds, "/etc") ? [realpathSync("/etc/resolv.conf")] : [];
  for (const path of [...needed, ...resolver]) if (bindHolding(binds, path) === undefined) add(path, path);
  return inMountOrder(binds);
}

function rebuiltFor(bind: Bind, additions: readonly Addition[]): Rebuilt[] {
  const folders = new Map<string, Rebuilt>();
  for (const addition of additions) {
    let { source, target } = bind;
    for (const name of relative(target, addition.target).split("/").filter(Boolean)) {
      const found = lookAt(join(source, name));
      const wanted = join(target, name) === addition.target ? addition.kind : "folder";
      if (!(wanted === "folder" ? found?.isDirectory() : wanted === "file" && found?.isFile())) {
        const folder = folders.get(target) ?? { source, target, without: new Set() };
        folders.set(target, folder);
        folder.without.add(name);
        break;
      }
      [source, target] = [join(source, name), join(target, name)];
    }
  }
  return inMountOrder([...folders.values()]);
}

function rebuildArguments({ source, target, without }: Rebuilt): string[] {
  const entries = readdirSync(source, { withFileTypes: true }).filter(({ name }) => !without.has(name));
  const shown = entries.flatMap((entry) => {
    const [from, to] = [join(source, entry.name), join(target, entry.name)];
    return entry.isSymbolicLink() ? ["--symlink", readlinkSync(from), to] : ["--ro-bind-try", from, to];
  });
  return ["--tmpfs", target, ...shown];
}

export interface SystemView {
  readonly binds: readonly Bind[];
  /** Read-only folders that hold only what is mounted or added in them. */
  readonly sealed: readonly string[];
  readonly hidden: readonly string[];
  readonly privileges: Privileges;
}

/** The additions' own arguments go between `before` and `after`. */
export function systemArguments(
  { binds, sealed, hidden, privileges }: SystemView,
  additions: readonly Addition[],
): { before: string[]; after: string[] } {
  const before = sealed.flatMap((folder) => ["--tmpfs", folder]);
  const after = sealed.flatMap((folder) => ["--remount-ro", folder]);
  for (const bind of binds) {
    const held = additions.filter(({ target }) => bindHolding(binds, target) === bind);
    const rebuilt = rebuiltFor(bind, held);
    const isLeftOut = (path: string): boolean =>
      rebuilt.some(({ source, without }) => [...without].some((name) => isWithin(join(source, name), path)));
    const hasSettings = isWithin("/etc", bind.source) && lookAt(bind.source)?.isDirectory();
    const covered = [...hidden, ...(hasSettings ? closedPaths(bind.source, privileges) : [])];
    before.push(...bindArguments(bind), ...rebuilt.flatMap(rebuildArguments));
    before.push(
      ...coverArguments(
        bind,
        covered.filter((path) => !isLeftOut(path)),
      ),
    );
    const isMountedOver = (path: string): boolean => additions.some(({ target }) => isWithin(target, path));
    after.push(...rebuilt.flatMap(({ target }) => (isMountedOver(target) ? [] : ["--remount-ro", target])));
  }
  return { before, after };
}

/** Runtimes such as Java size themselves by their cgroup, so a task sees its own where the root would be. */
export function kernelArguments(cgroup: TaskCgroup | null, devices: readonly Bind[]): string[] {
  return [
    ...["--proc", "/proc"],
    ...READ_ONLY_IN_PROC.filter(existsSync).flatMap((path) => ["--ro-bind", path, path]),
    ...COVERED_IN_PROC.filter(existsSync).flatMap((path) => ["--ro-bind", "/dev/null", path]),
    ...["--dev", "/dev", "--mqueue", "/dev/mqueue"],
    ...["--perms", "1777", "--size", `${SHARED_MEMORY_BYTES}`, "--tmpfs", "/dev/shm"],
    ...devices.flatMap(({ source, target }) => mountArguments("--dev-bind", source, target)),
    ...["--tmpfs", "/sys"],
    ...SHOWN_IN_SYS.flatMap((name) => mountArguments("--ro-bind-try", `/sys/${name}`, `/sys/${name}`)),
    ...(cgroup?.folders ?? []).flatMap(({ folder, mount }) => mountArguments("--ro-bind", folder, mount)),
    ...["--remount-ro", "/sys"],
  ];
}
