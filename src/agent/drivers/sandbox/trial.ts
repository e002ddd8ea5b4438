import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { messageOf } from "../../../model/error-message.ts";
import type { SandboxSettings } from "../../config.ts";
import { SEARCH_PATH } from "../process/launch.ts";
import { intoNewSandbox } from "./bubblewrap.ts";
import { systemViewOf } from "./node-view.ts";
import { taskCapabilities } from "./privileges.ts";
import { kernelArguments, systemArguments } from "./system-view.ts";

const NOBODY = 65_534;
const TRIAL_TIMEOUT_MS = 20_000;

/** Runs a shell, or `java -version`, in a sandbox like a task's. Gives its stderr, and rejects with what went wrong. */
export async function trySandbox(settings: SandboxSettings, java: string | null): Promise<string> {
  const capabilities = taskCapabilities([], [], settings.allowedCapabilities);
  const user = { uid: NOBODY, gid: NOBODY, groups: [NOBODY], capabilities };
  const view = [...systemArguments(systemViewOf(settings, user, java), []).before, ...kernelArguments(null, [])];
  const [program = "", ...args] = [
    ...intoNewSandbox({ ownPids: true, ownIpc: true, network: null }, ["--die-with-parent", ...view], user),
    ...(java === null ? ["/bin/sh", "-c", ":"] : [java, "-version"]),
  ];
  try {
    return (await promisify(execFile)(program, args, { env: { PATH: SEARCH_PATH }, timeout: TRIAL_TIMEOUT_MS })).stderr;
  } catch (error) {
    const { stderr, killed } = error as { stderr?: string; killed?: boolean };
    throw new Error(stderr?.trim() || (killed ? "it did not finish in time" : messageOf(error).slice(0, 200)));
  }
}
