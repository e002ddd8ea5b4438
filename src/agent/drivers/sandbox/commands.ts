import { resolve } from "node:path";
import { Refusal } from "../../../model/refusal.ts";
import { isInside, openInside } from "../../files/confine.ts";
import type { TaskSpec } from "../driver.ts";
import { isExecutable, SEARCH_PATH } from "../process/launch.ts";
import { lookAt } from "./binds.ts";
import { SANDBOX_PATHS, type TaskView } from "./task-view.ts";

/** A link is left for the task to follow, as it leads elsewhere in the sandbox than it does here. */
function isThere(view: TaskView, path: string): boolean {
  const found = lookAt(view.hostPath(path));
  return found !== undefined && (found.isFile() || found.isSymbolicLink());
}

export function findOnPath(view: TaskView, command: string, searchPath: string, cwd: string): string | undefined {
  const folders = command.includes("/") ? ["."] : searchPath.split(":");
  return folders.map((folder) => resolve(cwd, folder, command)).find((path) => isThere(view, path));
}

/** Downloads and templates arrive without permission to run. Files outside the allocation are not ours to change. */
async function allowRunning(program: string, view: TaskView, { dir }: TaskSpec): Promise<void> {
  const path = view.hostPath(program);
  if (lookAt(path)?.isSymbolicLink()) return;
  if (!isInside(dir.alloc.root, path)) {
    if (isExecutable(path)) return;
    throw new Refusal(400, `binary "${program}" is not executable`);
  }
  if (((lookAt(path)?.mode ?? 0) & 0o555) === 0o555) return;
  const file = await openInside(dir.alloc.root, path);
  try {
    await file.chmod((await file.stat()).mode | 0o555);
  } finally {
    await file.close();
  }
}

/** Looks in the task's `local`, its root and its working directory, and then on the PATH. Gives a path of the sandbox. */
export async function findCommand(command: string, view: TaskView, spec: TaskSpec, cwd: string): Promise<string> {
  const found =
    [SANDBOX_PATHS.local, "/", cwd].map((folder) => resolve(folder, command)).find((path) => isThere(view, path)) ??
    findOnPath(view, command, `${spec.env.PATH}:${SEARCH_PATH}`, cwd);
  if (found === undefined) throw new Refusal(400, `binary "${command}" could not be found in the task's sandbox`);
  await allowRunning(found, view, spec);
  return found;
}
