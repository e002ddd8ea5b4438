import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { Refusal } from "../../../model/refusal.ts";
import type { TaskCgroup } from "../../cgroups/task-cgroup.ts";
import type { HostMount, TaskPaths, TaskSpec } from "../driver.ts";
import {
  type Bind,
  bindArguments,
  bindHolding,
  inMountOrder,
  isWithin,
  lookAt,
  mountArguments,
  sourceOf,
} from "./binds.ts";
import { coverArguments } from "./hidden.ts";
import { type Addition, kernelArguments, type SystemView, systemArguments } from "./system-view.ts";

export const SANDBOX_PATHS: TaskPaths = { alloc: "/alloc", local: "/local", secrets: "/secrets" };

/** The task's folder once more, without the machine's folders on top of it. */
const UNCOVERED_ROOT = "/.task";
const KERNEL_FOLDERS = ["/proc", "/dev", "/sys"];

export function volumeBind({ hostPath, taskPath, readOnly, propagation, selinuxLabel }: HostMount): Bind {
  const target = resolve("/", taskPath);
  const refusal = (why: string): Refusal => new Refusal(400, `cannot mount a volume at "${taskPath}": ${why}`);
  if (target === "/" || KERNEL_FOLDERS.some((folder) => isWithin(folder, target)))
    throw refusal("the sandbox needs that place");
  if (propagation === "bidirectional") throw refusal("no mount made in a sandbox reaches the node; use host-to-task");
  if (selinuxLabel !== "") throw refusal("selinux_label is for containers");
  if (!existsSync(hostPath)) throw new Error(`the volume's path ${hostPath} does not exist`);
  return { source: realpathSync(hostPath), target, readOnly };
}

/** A sandbox's files: the task's folder is the root, with the machine's programs, `alloc` and volumes mounted in it. */
export class TaskView {
  readonly #root: Bind;
  readonly #shared: Bind;
  readonly #system: SystemView;
  readonly #mounts: readonly Bind[];
  /** What templates and artifacts have put where the machine's folders are shown, such as `etc/app.conf`. */
  readonly #ownPaths: readonly string[];

  constructor({ dir }: Pick<TaskSpec, "dir">, system: SystemView, mounts: readonly Bind[]) {
    this.#root = { source: dir.root, target: "/", readOnly: false };
    this.#shared = { source: dir.alloc.shared, target: SANDBOX_PATHS.alloc, readOnly: false };
    this.#system = system;
    this.#mounts = inMountOrder(mounts);
    this.#ownPaths = [
      ...system.binds.flatMap(({ source, target }) => this.#ownPathsIn(target, source)),
      ...system.sealed.flatMap((folder) => this.#ownPathsIn(folder, null)),
    ];
  }

  /** The paths at which the job, and not the node, decides what is found. */
  get additions(): Addition[] {
    const kindOf = (source: string): Addition["kind"] => (statSync(source).isDirectory() ? "folder" : "file");
    return [
      ...this.#mounts.map(({ source, target }) => ({ target, kind: kindOf(source) })),
      ...this.#ownPaths.map((target) => ({ target, kind: "link" as const })),
    ];
  }

  /** Where a path of the sandbox is on this machine, going by its text alone. */
  hostPath(path: string): string {
    const isOwn = this.#ownPaths.some((own) => isWithin(own, path));
    const bind = isOwn ? undefined : bindHolding([this.#shared, ...this.#system.binds, ...this.#mounts], path);
    return sourceOf(bind ?? this.#root, path);
  }

  arguments(cgroup: TaskCgroup | null, devices: readonly Bind[]): string[] {
    const uncovered = this.#ownPaths.length > 0 ? [{ ...this.#root, target: UNCOVERED_ROOT }] : [];
    const ours = [this.#shared, ...uncovered, ...this.#system.binds];
    const mountPoints = [...KERNEL_FOLDERS, ...this.#system.sealed, ...ours.map((bind) => bind.target)];
    for (const target of mountPoints) refuseLinksTo(target, this.#root);
    for (const [position, { target }] of this.#mounts.entries()) {
      const holder = bindHolding([...ours, ...this.#mounts.slice(0, position)], target) ?? this.#root;
      if (!this.#system.binds.includes(holder)) refuseLinksTo(target, holder);
    }
    const { before, after } = systemArguments(this.#system, this.additions);
    return [
      ...[this.#root, this.#shared, ...uncovered].flatMap(bindArguments),
      ...before,
      ...kernelArguments(cgroup, devices),
      // A link, unlike a mount, follows a template that is rendered again.
      ...this.#ownPaths.flatMap((path) => mountArguments("--symlink", join(UNCOVERED_ROOT, path), path)),
      ...this.#mounts.flatMap((bind) => [...bindArguments(bind), ...coverArguments(bind, this.#system.hidden)]),
      ...after,
    ];
  }

  #ownPathsIn(target: string, source: string | null): string[] {
    const own = sourceOf(this.#root, target);
    if (!lookAt(own)?.isDirectory() || realpathSync(own) !== own) return [];
    return readdirSync(own, { withFileTypes: true }).flatMap((entry) => {
      const [path, theirs] = [join(target, entry.name), source && join(source, entry.name)];
      const inside = [...this.#mounts, ...this.#system.binds].filter((bind) => isWithin(path, bind.target));
      if (bindHolding([...this.#mounts, ...inside], path) !== undefined) return [];
      const isShared = inside.length > 0 || (theirs !== null && lookAt(theirs)?.isDirectory());
      return entry.isDirectory() && isShared ? this.#ownPathsIn(path, theirs) : [path];
    });
  }
}

/** Bubblewrap makes its mount points as root, and must not be led elsewhere by what an earlier run has left. */
function refuseLinksTo(target: string, holder: Bind): void {
  for (let path = target; relative(holder.target, path) !== ""; path = dirname(path)) {
    if (!lookAt(sourceOf(holder, path))?.isSymbolicLink()) continue;
    throw new Refusal(403, `the sandbox cannot mount ${target}, as the task's ${path} is a link`);
  }
}
