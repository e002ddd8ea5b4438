import { chmodSync, lstatSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "../../model/refusal.ts";

/** An allocation's folders on this machine, laid out as Nomad lays them out. */
export interface AllocDir {
  /** No path from a job or a request may lead out of it. */
  readonly root: string;
  /** `alloc`, which all tasks share. */
  readonly shared: string;
  readonly data: string;
  readonly logs: string;
  /** The agent's saved state of the allocation. It is outside `root`, so no task or request reaches it. */
  readonly state: string;
}

export interface TaskDir {
  readonly alloc: AllocDir;
  readonly root: string;
  readonly local: string;
  /** Never served, and never migrated. */
  readonly secrets: string;
  /** For a driver's own files; inside the allocation's `state`. */
  readonly state: string;
}

/** Nobody gets past the allocation's own folder but the users that its tasks name, who are let in later. */
const CLOSED = 0o700;
/** Within it, tasks may run as any user. The sticky bit keeps one from replacing the folders that the agent made. */
const OPEN_TO_ALL = 0o777;
const STICKY = 0o1777;

export function allocDir(dataDir: string, allocId: string): AllocDir {
  const root = join(dataDir, "alloc", folderName(allocId));
  const shared = join(root, "alloc");
  const state = join(dataDir, "state", allocId);
  return { root, shared, data: join(shared, "data"), logs: join(shared, "logs"), state };
}

export function taskDir(alloc: AllocDir, taskName: string): TaskDir {
  const root = join(alloc.root, folderName(taskName));
  const state = join(alloc.state, "tasks", taskName);
  return { alloc, root, local: join(root, "local"), secrets: join(root, "secrets"), state };
}

function folderName(name: string): string {
  if (/^\.{0,2}$|[/\0]|^alloc$/.test(name)) throw new Refusal(400, `"${name}" cannot be the name of a folder`);
  return name;
}

/** Idempotent. */
export function buildAllocDir(dir: AllocDir, tasks: readonly TaskDir[]): void {
  makeFolder(dir.root, CLOSED);
  makeFolder(dir.shared, STICKY);
  makeFolder(dir.data, OPEN_TO_ALL);
  makeFolder(dir.logs, STICKY);
  makeFolder(join(dir.shared, "tmp"), STICKY);
  for (const task of tasks) {
    makeFolder(task.root, STICKY);
    makeFolder(task.local, OPEN_TO_ALL);
    makeFolder(task.secrets, OPEN_TO_ALL);
    makeFolder(join(task.root, "tmp"), STICKY);
    mkdirSync(task.state, { recursive: true, mode: 0o700 });
  }
}

function makeFolder(path: string, mode: number): void {
  if (lstatSync(path, { throwIfNoEntry: false }) !== undefined) return;
  mkdirSync(path, { recursive: true });
  chmodSync(path, mode);
}
