import { chmodSync, realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { parseRawExecConfig, type RawExecConfig } from "../../../model/job/drivers/raw-exec.ts";
import type { Task } from "../../../model/job/job.ts";
import { Refusal } from "../../../model/refusal.ts";
import { type CgroupSupport, cgroupSupport } from "../../cgroups/cgroups.ts";
import type { RawExecSettings, UserRules } from "../../config.ts";
import { isInside } from "../../files/confine.ts";
import type { Driver, DriverFingerprint, TaskSpec } from "../driver.ts";
import { accountVariables, allowedAccount } from "../process/accounts.ts";
import {
  findSystemProgram,
  isExecutable,
  isFile,
  type Launch,
  machineVariables,
  ownAccountVariables,
  SEARCH_PATH,
} from "../process/launch.ts";
import { type ProcessPlan, Supervisor } from "../process/supervisor.ts";
import { WRAPPER_PROGRAMS } from "../process/wrapper.ts";

function refuseIsolation({ mounts, alloc }: TaskSpec): void {
  if (mounts.length > 0) throw new Refusal(400, "raw_exec cannot mount a volume; use the volume's own path");
  const mode = alloc.group.Networks[0]?.Mode ?? "host";
  if (mode !== "host") throw new Refusal(400, `raw_exec cannot run in network mode "${mode}"`);
}

/** Downloads and templates arrive without permission to run. Files outside the allocation are not ours to change. */
function allowRunning(program: string, spec: TaskSpec): void {
  if (isExecutable(program)) return;
  const real = realpathSync(program);
  if (!isInside(spec.dir.alloc.root, real)) throw new Refusal(400, `binary "${program}" is not executable`);
  chmodSync(real, statSync(real).mode | 0o555);
}

function findOnPath(command: string, path: string, cwd: string): string | undefined {
  const folders = command.includes("/") ? ["."] : path.split(":");
  return folders.map((folder) => resolve(cwd, folder, command)).find(isExecutable);
}

/** Looks in the task's `local`, then in its folder, then on the PATH. */
function findCommand(command: string, { dir }: TaskSpec, { cwd, env }: Launch): string {
  const found =
    [dir.local, dir.root, cwd].map((folder) => resolve(folder, command)).find(isFile) ??
    findOnPath(command, `${env.PATH}:${SEARCH_PATH}`, cwd);
  if (found === undefined) throw new Refusal(400, `binary "${command}" could not be found`);
  return found;
}

/** A `*` in a pattern stands for any text. */
function matches(pattern: string, name: string): boolean {
  const parts = pattern.split("*").map((part) => part.replace(/\W/g, "\\$&"));
  return new RegExp(`^${parts.join(".*")}$`).test(name);
}

function withoutDenied(env: Launch["env"], denied: readonly string[]): Record<string, string> {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !denied.some((pattern) => matches(pattern, name))));
}

async function launchOf(spec: TaskSpec, config: RawExecConfig, settings: RawExecSettings): Promise<Launch> {
  const launch = await launchAsUser(spec, config, settings.users);
  const env = withoutDenied(launch.env, [...settings.deniedVariables, ...config.denied_envvars]);
  return { ...launch, env, oomScoreAdjustment: config.oom_score_adj };
}

async function launchAsUser(spec: TaskSpec, config: RawExecConfig, rules: UserRules): Promise<Launch> {
  const cwd = config.work_dir || spec.dir.root;
  const hasProgram = (name: string): boolean => findOnPath(name, spec.env.PATH ?? SEARCH_PATH, cwd) !== undefined;
  const asAgent = { cwd, entrance: [], env: spec.env, user: null, hasProgram };
  const ownUid = process.getuid?.();
  if (spec.task.User === "") {
    if (Object.values(rules).some((denied) => denied.length > 0)) await allowedAccount(`${ownUid}`, rules);
    return asAgent;
  }
  const account = await allowedAccount(spec.task.User, rules);
  const env = { ...accountVariables(account), ...spec.env };
  if (account.uid === ownUid) return { ...asAgent, env };
  if (ownUid !== 0)
    throw new Refusal(400, `only an agent that runs as root can start a task as user "${account.name}"`);
  const entrance = ["setpriv", `--reuid=${account.uid}`, `--regid=${account.gid}`, "--init-groups"];
  return { ...asAgent, entrance, env, user: account };
}

async function planOf(spec: TaskSpec, settings: RawExecSettings): Promise<ProcessPlan> {
  refuseIsolation(spec);
  const config = parseRawExecConfig(spec.config);
  const launch = await launchOf(spec, config, settings);
  if (!statSync(launch.cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Error(`the working directory ${launch.cwd} does not exist`);
  }
  const program = findCommand(config.command, spec, launch);
  allowRunning(program, spec);
  return { command: [program, ...config.args], launchIn: () => launch, beside: async () => launch };
}

function fingerprintOf(support: CgroupSupport): DriverFingerprint {
  const attributes = { "driver.raw_exec.enforces_limits": `${support.cgroups !== null}` };
  const missing = WRAPPER_PROGRAMS.find((name) => findSystemProgram(name) === undefined);
  if (missing !== undefined) return { healthy: false, description: `${missing} is not installed`, attributes };
  const description = support.cgroups ? "Healthy" : `CPU and memory limits are not enforced: ${support.obstacle}`;
  return { healthy: true, description, attributes };
}

/** Runs a task as a plain process of this machine, with no isolation. */
export function createRawExecDriver(settings: RawExecSettings): Driver {
  const { cgroupParent, deniedVariables } = settings;
  const support = cgroupSupport(cgroupParent);
  const supervisor = new Supervisor(support.cgroups);
  const inheritedEnv = ({ User }: Task): Record<string, string> => {
    const all = { ...machineVariables(), ...(User === "" && ownAccountVariables()) };
    return { ...withoutDenied(all, deniedVariables), ...(support.cgroups && { NOMAD_PARENT_CGROUP: cgroupParent }) };
  };
  return {
    fingerprint: async () => fingerprintOf(support),
    paths: (dir) => ({ alloc: dir.alloc.shared, local: dir.local, secrets: dir.secrets }),
    inheritedEnv,
    start: async (spec, save) => supervisor.start(spec, await planOf(spec, settings), save),
    recover: (spec, handle) =>
      supervisor.recover(spec, handle, () => launchOf(spec, parseRawExecConfig(spec.config), settings)),
  };
}
