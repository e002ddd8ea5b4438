import { accessSync, constants, statSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { resolve } from "node:path";
import type { RawExecConfig } from "../../../model/job/drivers/raw-exec.ts";
import type { Task } from "../../../model/job/job.ts";
import { Refusal } from "../../../model/refusal.ts";
import { findAccount } from "../../machine/users.ts";
import type { TaskSpec } from "../driver.ts";

/** Where, with what and as whom a task's processes start. */
export interface Launch {
  readonly cwd: string;
  readonly env: Readonly<Record<string, string>>;
  /** Null for the agent's own user. */
  readonly user: { readonly uid: number; readonly gid: number } | null;
}

/** The settings that describe the machine. The rest of the agent's environment may hold secrets. */
export const MACHINE_SETTING = /^(LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR|SSL_CERT_(FILE|DIR))$/;

export const SEARCH_PATH = process.env.PATH ?? "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

function ownAccountVariables(): Record<string, string> {
  try {
    const { username } = userInfo();
    return { HOME: homedir(), USER: username, LOGNAME: username };
  } catch {
    return {}; // In a container, a user id may have no account.
  }
}

export function inheritedEnv({ User }: Task): Record<string, string> {
  const settings = Object.entries(process.env).filter(([name]) => MACHINE_SETTING.test(name));
  return { ...Object.fromEntries(settings), PATH: SEARCH_PATH, ...(User === "" && ownAccountVariables()) };
}

export async function launchOf(spec: TaskSpec, config: RawExecConfig): Promise<Launch> {
  const cwd = config.work_dir || spec.dir.root;
  if (spec.task.User === "") return { cwd, env: spec.env, user: null };
  const { name, uid, gid, home } = await findAccount(spec.task.User);
  const isOwn = uid === process.getuid?.();
  if (!isOwn && process.getuid?.() !== 0) {
    throw new Refusal(400, `only an agent that runs as root can start a task as user "${name}"`);
  }
  const env = { HOME: home, USER: name, LOGNAME: name, ...spec.env };
  return { cwd, env, user: isOwn ? null : { uid, gid } };
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return isFile(path);
  } catch {
    return false;
  }
}

/** Looks in the task's `local`, then in its folder, then on the PATH. */
export function findCommand(command: string, spec: TaskSpec, launch: Launch): string {
  const searched = command.includes("/") ? [] : `${launch.env.PATH}:${SEARCH_PATH}`.split(":");
  const found =
    [spec.dir.local, spec.dir.root, launch.cwd].map((folder) => resolve(folder, command)).find(isFile) ??
    searched.map((folder) => resolve(launch.cwd, folder, command)).find(isExecutable);
  if (found === undefined) throw new Refusal(400, `binary "${command}" could not be found`);
  return found;
}
