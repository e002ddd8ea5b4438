import { execFile } from "node:child_process";
import { isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../model/error-message.ts";
import { CONNECT_ATTRIBUTE } from "../../model/job/sidecars.ts";
import { isExecutable, SEARCH_PATH } from "../drivers/process/launch.ts";
import { log } from "../log.ts";

const PATH = `${SEARCH_PATH}:/usr/sbin:/sbin`;
const NEEDED = ["haproxy", "nsenter", "iptables-restore", "ip6tables-restore"];
const OLDEST_HAPROXY = "2.4";
const TIMEOUT_MS = 30_000;

interface Invocation {
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string>>;
  readonly input?: string;
}

/** Gives the program's output. What it leaves running, as a daemon does, is left alone. */
export async function run(
  [program = "", ...args]: readonly string[],
  { cwd, env, input }: Invocation = {},
): Promise<string> {
  const running = promisify(execFile)(program, args, { cwd, env: { PATH, ...env }, timeout: TIMEOUT_MS });
  running.child.stdin?.on("error", () => {}).end(input);
  try {
    return (await running).stdout;
  } catch (error) {
    throw new Error((error as { stderr?: string }).stderr?.trim() || messageOf(error));
  }
}

export function inNetwork(namespacePath: string, ...command: string[]): string[] {
  return ["nsenter", `--net=${namespacePath}`, ...command];
}

/** The attribute by which the scheduler knows that this node can run sidecars, if it can. */
export async function detectConnect(): Promise<Record<string, string>> {
  const folders = PATH.split(":").filter(isAbsolute);
  const isInstalled = (name: string): boolean => folders.some((folder) => isExecutable(join(folder, name)));
  if (process.getuid?.() !== 0 || !NEEDED.every(isInstalled)) return {};
  try {
    const version = /version (\d+\.\d+(\.\d+)?)/.exec(await run(["haproxy", "-v"]))?.[1] ?? "0";
    if (version.localeCompare(OLDEST_HAPROXY, "en", { numeric: true }) >= 0) return { [CONNECT_ATTRIBUTE]: version };
    log(`this node takes no jobs with sidecars, as its HAProxy is older than ${OLDEST_HAPROXY}`);
  } catch (error) {
    log("this node takes no jobs with sidecars, as its HAProxy does not run", error);
  }
  return {};
}
