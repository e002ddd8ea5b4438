import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../../model/error-message.ts";
import { log } from "../log.ts";
import { allowedCores } from "../machine/cores.ts";
import { identify } from "../machine/processes.ts";
import { findLayout } from "./find-layout.ts";
import type { CgroupLayout, CgroupLimits } from "./layout.ts";
import { TaskCgroup } from "./task-cgroup.ts";

/** A name ends in the pid of the agent that made it, so agents that share a machine never choose the same. */
const MAKER_IN_NAME = /\.drover-(\d+)-\d+$/;
const LONGEST_LABEL = 160;
const TRIAL_LIMITS: CgroupLimits = { memoryBytes: 2 ** 27, memoryLimitBytes: 2 ** 28, cpuMhz: 100 };

let madeCount = 0;

/** Makes tasks' cgroups below one parent. That lies outside the agent's own, which its service manager may empty. */
export class Cgroups {
  readonly parent: string;
  readonly #layout: CgroupLayout;

  constructor(layout: CgroupLayout, parent: string) {
    this.#layout = layout;
    this.parent = parent;
  }

  create(label: string, limits: CgroupLimits, cores: readonly number[]): TaskCgroup {
    const name = `${label.replace(/[^\w.-]/g, "_").slice(0, LONGEST_LABEL)}.drover-${process.pid}-${madeCount++}`;
    const cgroup = this.at(join(this.parent, name));
    // A service manager may remove a parent that is empty, or take its controllers away.
    this.#prepare(this.parent);
    try {
      for (const { folder } of cgroup.folders) mkdirSync(folder);
      this.#layout.limit(cgroup.path, limits);
      cgroup.setCores(cores);
      return cgroup;
    } catch (error) {
      cgroup.removeIfEmpty();
      throw error;
    }
  }

  at(path: string): TaskCgroup {
    return new TaskCgroup(this.#layout, path);
  }

  /** Removes the empty cgroups of agents that have ended. */
  removeAbandoned(): void {
    const parents = this.#layout.mounts.map((mount) => join(mount, this.parent)).filter(existsSync);
    for (const name of new Set(parents.flatMap((folder) => readdirSync(folder)))) {
      const maker = MAKER_IN_NAME.exec(name)?.[1];
      if (maker !== undefined && identify(Number(maker)) === null) this.at(join(this.parent, name)).removeIfEmpty();
    }
  }

  #prepare(path: string): void {
    if (dirname(path) !== ".") this.#prepare(dirname(path));
    for (const mount of this.#layout.mounts) mkdirSync(join(mount, path), { recursive: true });
    this.#layout.prepareParent(path);
  }
}

/** The node's cgroups, or why it can enforce no limits. */
export type CgroupSupport = { readonly cgroups: Cgroups } | { readonly cgroups: null; readonly obstacle: string };

const supportByParent = new Map<string, CgroupSupport>();

function tryCgroups(parent: string): CgroupSupport {
  if (process.getuid?.() !== 0) return { cgroups: null, obstacle: "the agent does not run as root" };
  try {
    const cgroups = new Cgroups(findLayout(), parent);
    cgroups.create("trial", TRIAL_LIMITS, allowedCores()).removeIfEmpty();
    cgroups.removeAbandoned();
    return { cgroups };
  } catch (error) {
    log("the limits of tasks that are not containers cannot be enforced", error);
    return { cgroups: null, obstacle: `the agent cannot make cgroups: ${messageOf(error)}` };
  }
}

export function cgroupSupport(parent: string): CgroupSupport {
  const support = supportByParent.get(parent) ?? tryCgroups(parent);
  supportByParent.set(parent, support);
  return support;
}
