import { realpathSync } from "node:fs";
import { Refusal } from "../../../model/refusal.ts";
import { isAlive, type ProcessIdentity } from "../../machine/processes.ts";
import { findSystemProgram } from "../process/launch.ts";
import { parentOf, pidsOf } from "../process/process-tree.ts";
import { CAPABILITIES_TO_SWITCH, onlyCapabilities, type Privileges } from "./privileges.ts";

export const SANDBOX_PROGRAMS = ["bwrap", "setpriv", "nsenter"];

/** Any user but root would do for the moment between the two steps into a sandbox. */
const PASSING_ID = "65534";

export interface Namespaces {
  readonly ownPids: boolean;
  readonly ownIpc: boolean;
  /** The group's, if it has one. */
  readonly network: { readonly path: string; readonly hostname: string } | null;
}

function setpriv(): string {
  return realpathSync(findSystemProgram("setpriv") ?? "/usr/bin/setpriv");
}

/** What has to be in every sandbox, for a task to be started there. */
export function innerPrograms(): string[] {
  return ["/bin/sh", "/usr/bin/env", setpriv()];
}

/** Bubblewrap cannot change the user except in a user namespace, where the task would own none of its files. */
function becoming({ uid, gid, groups, capabilities }: Privileges): string[] {
  const only = onlyCapabilities(capabilities);
  // `setpriv` first tries an id as a name, in an /etc/passwd that may be the job's. No name there begins with a plus.
  const id = (number: number): string => `+${number}`;
  return [
    ...[setpriv(), `--reuid=${id(uid)}`, `--regid=${id(gid)}`, `--groups=${groups.map(id).join(",")}`],
    ...["--securebits=-no_setuid_fixup", `--bounding-set=${only}`, `--inh-caps=${only}`, `--ambient-caps=${only}`],
  ];
}

/** A job has a say in the files of its sandbox, so no program in there ever gets more than these. */
function untilSwitched({ capabilities }: Privileges): string[] {
  return [...new Set([...capabilities, ...CAPABILITIES_TO_SWITCH])];
}

/** The start of a command line that runs the rest in a new sandbox. `view` is bubblewrap's arguments for its files. */
export function intoNewSandbox(namespaces: Namespaces, view: readonly string[], privileges: Privileges): string[] {
  const { ownPids, ownIpc, network } = namespaces;
  return [
    ...(network ? ["nsenter", `--net=${network.path}`] : []),
    ...["bwrap", "--unshare-cgroup", "--new-session"],
    ...(ownPids ? ["--unshare-pid"] : []),
    ...(ownIpc ? ["--unshare-ipc"] : []),
    ...(network?.hostname ? ["--unshare-uts", "--hostname", network.hostname] : []),
    ...view,
    ...["--chdir", "/", "--cap-drop", "ALL"],
    ...untilSwitched(privileges).flatMap((name) => ["--cap-add", `CAP_${name}`]),
    "--",
    ...becoming(privileges),
  ];
}

/** The start of a command line that runs the rest in the sandbox of a running task. */
export function intoSandboxOf(task: ProcessIdentity, privileges: Privileges): string[] {
  // The task may have gone on into namespaces of its own making. Bubblewrap's first process, its parent, has not.
  const hasOwnPids = pidsOf(task.pid).length > pidsOf(process.pid).length;
  const resident = hasOwnPids ? parentOf(task.pid) : task.pid;
  if (!isAlive(task)) throw new Refusal(409, "the task has ended");
  const carried = onlyCapabilities(untilSwitched(privileges));
  return [
    // As `nsenter` leaves root, it keeps just the ambient capabilities for the next program.
    ...[
      setpriv(),
      "--no-new-privs",
      "--securebits=+no_setuid_fixup",
      `--inh-caps=${carried}`,
      `--ambient-caps=${carried}`,
    ],
    ...["nsenter", `--target=${resident}`, "--mount", "--pid", "--ipc", "--net", "--uts", "--cgroup"],
    ...[`--setuid=${PASSING_ID}`, `--setgid=${PASSING_ID}`, "--"],
    ...becoming(privileges),
  ];
}
