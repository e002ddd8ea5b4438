import { readdirSync, rmdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { TaskUsage } from "../drivers/driver.ts";
import { readText } from "../files/state-file.ts";
import { coreList } from "../machine/cores.ts";
import { sendSignal } from "../machine/processes.ts";
import { backoffMs, pause } from "../pause.ts";
import { type CgroupFiles, type CgroupLayout, writeIfOffered } from "./layout.ts";

/** About half a minute. A process that waits for a dead file server cannot be killed. */
const KILL_ROUNDS = 40;
const LONGEST_PAUSE_MS = 1_000;

/** A task that runs as root may make cgroups inside its own. The deepest come first. */
function withThoseBelow(folder: string): string[] {
  try {
    const children = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory());
    return [...children.flatMap(({ name }) => withThoseBelow(join(folder, name))), folder];
  } catch {
    return [];
  }
}

/** False if it has members or children. */
function removeIfUnused(folder: string): boolean {
  try {
    rmdirSync(folder);
    return true;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== "EBUSY" && code !== "ENOENT") throw error;
    return code === "ENOENT";
  }
}

/** The cgroup of one run of a task. It holds all that the task starts, and nothing else. */
export class TaskCgroup {
  readonly path: string;
  readonly files: CgroupFiles;
  readonly #layout: CgroupLayout;

  constructor(layout: CgroupLayout, path: string) {
    this.#layout = layout;
    this.path = path;
    this.files = layout.files(path);
  }

  /** Its folder in each tree. */
  get folders(): { readonly mount: string; readonly folder: string }[] {
    return this.#layout.mounts.map((mount) => ({ mount, folder: join(mount, this.path) }));
  }

  setCores(cores: readonly number[]): void {
    this.#layout.setCores(this.path, coreList(cores));
  }

  usage(): TaskUsage {
    return this.#layout.usage(this.path);
  }

  members(): number[] {
    const { members } = this.files;
    const lists = withThoseBelow(dirname(members)).map((folder) => readText(join(folder, basename(members))) ?? "");
    // A process of another pid namespace is listed as 0.
    return lists.flatMap((list) => list.split("\n").map(Number)).filter((pid) => pid > 0);
  }

  kill(): void {
    writeIfOffered(this.files.closing.file, this.files.closing.value);
    for (const pid of this.members()) sendSignal(pid, "SIGKILL");
  }

  /** False, with nothing changed, while it has members. */
  removeIfEmpty(): boolean {
    const remove = (folder: string): boolean => removeIfUnused(folder) || withThoseBelow(folder).every(removeIfUnused);
    return this.folders.every(({ folder }) => remove(folder));
  }

  /** Resolves once its members have been killed, and it is gone. */
  async remove(): Promise<void> {
    for (let round = 0; !this.removeIfEmpty(); round++) {
      if (round === KILL_ROUNDS) throw new Error(`cgroup ${this.path} has processes that cannot be killed`);
      this.kill();
      await pause(round === 0 ? 2 : backoffMs(round - 1, LONGEST_PAUSE_MS));
    }
  }
}
