import { accessSync, constants, statSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { isAbsolute, join } from "node:path";
import type { User } from "../../files/access.ts";

/** Where, with what and as whom a task's processes start. */
export interface Launch {
  /** The folder of this machine in which `entrance` is run. */
  readonly cwd: string;
  /** Programs, each of which runs the next, that put a process where the task is and make it the task's user. */
  readonly entrance: readonly string[];
  /** The working directory beyond the entrance, if that leads to other files. */
  readonly innerCwd?: string;
  readonly env: Readonly<Record<string, string>>;
  /** Null for the agent's own user. */
  readonly user: User | null;
  /** How much sooner than others its processes are killed when the node is out of memory. */
  readonly oomScoreAdjustment?: number;
  /** Whether the task would find a program of that name. */
  hasProgram(name: string): boolean;
}

/** The settings that describe the machine. The rest of the agent's environment may hold secrets. */
export const MACHINE_SETTING = /^(LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR|SSL_CERT_(FILE|DIR))$/;

export const SEARCH_PATH = process.env.PATH ?? "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

export function ownAccountVariables(): Record<string, string> {
  try {
    const { username } = userInfo();
    return { HOME: homedir(), USER: username, LOGNAME: username };
  } catch {
    return {}; // In a container, a user id may have no account.
  }
}

export function machineVariables(): Record<string, string> {
  const settings = Object.entries(process.env).filter(([name]) => MACHINE_SETTING.test(name));
  return { ...Object.fromEntries(settings), PATH: SEARCH_PATH };
}

export function isFile(path: string): boolean {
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

/** Goes by the agent's own PATH, as a task's may be anything. */
export function findSystemProgram(name: string): string | undefined {
  const folders = SEARCH_PATH.split(":").filter(isAbsolute);
  return folders.map((folder) => join(folder, name)).find(isExecutable);
}
