import { resolve } from "node:path";
import { userOf } from "../../../model/job/drivers/capabilities.ts";
import { type ExecConfig, parseExecConfig, parseJavaConfig } from "../../../model/job/drivers/sandboxed.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { Cgroups } from "../../cgroups/cgroups.ts";
import type { SandboxSettings } from "../../config.ts";
import { isInside, withFolderInside } from "../../files/confine.ts";
import type { ProcessIdentity } from "../../machine/processes.ts";
import { groupsOf } from "../../machine/users.ts";
import type { SavedHandle, TaskProcess, TaskSpec } from "../driver.ts";
import { accountVariables, allowedAccount } from "../process/accounts.ts";
import { type Launch, SEARCH_PATH } from "../process/launch.ts";
import { type ProcessPlan, Supervisor } from "../process/supervisor.ts";
import { type Bind, isWithin, lookAt } from "./binds.ts";
import { innerPrograms, intoNewSandbox, intoSandboxOf, type Namespaces } from "./bubblewrap.ts";
import { findCommand, findOnPath } from "./commands.ts";
import { deviceBinds } from "./device-files.ts";
import { hostnameOf, writeNameFiles } from "./name-files.ts";
import { systemViewOf } from "./node-view.ts";
import { type Privileges, taskCapabilities, withholdsSwitching } from "./privileges.ts";
import { TaskView, volumeBind } from "./task-view.ts";

/** Where the dynamic loader finds its settings and libraries. */
const LOADER_PATH = /^\/(etc$|etc\/(ld\.so|nsswitch)|(usr\/)?lib(32|64)?(\/|$))/;

/** All but the way in. */
type Inside = Omit<Launch, "entrance"> & { readonly innerCwd: string; readonly user: Privileges };

/** Starts the tasks of `exec` or, given the node's `java`, those of that driver. */
export class SandboxLauncher {
  readonly #settings: SandboxSettings;
  readonly #supervisor: Supervisor;
  readonly #java: (() => string) | null;

  constructor(settings: SandboxSettings, cgroups: Cgroups | null, java: (() => string) | null) {
    this.#settings = settings;
    this.#supervisor = new Supervisor(cgroups);
    this.#java = java;
  }

  async start(spec: TaskSpec, save: (handle: SavedHandle) => void, signal: AbortSignal): Promise<TaskProcess> {
    const config = this.#configOf(spec);
    const namespaces = await this.#namespacesOf(spec, config, signal);
    const { inside, view } = await this.#insideOf(spec, config, await writeNameFiles(spec));
    this.#guardPrograms(view);
    await makeWorkingFolder(inside.innerCwd, view, spec);
    const program = await findCommand(config.command, view, spec, inside.innerCwd);
    const devices = await deviceBinds(spec);
    const plan: ProcessPlan = {
      command: [program, ...config.args],
      launchIn: (cgroup) => ({
        ...inside,
        entrance: intoNewSandbox(namespaces, view.arguments(cgroup, devices), inside.user),
      }),
      beside: async (task) => besideTask(inside, task),
    };
    return this.#supervisor.start(spec, plan, save);
  }

  recover(spec: TaskSpec, handle: SavedHandle): Promise<TaskProcess | null> {
    return this.#supervisor.recover(spec, handle, async (task) => {
      const { inside } = await this.#insideOf(spec, this.#configOf(spec), []);
      return besideTask(inside, task);
    });
  }

  #configOf({ config }: TaskSpec): ExecConfig {
    return this.#java ? parseJavaConfig(config, this.#java()) : parseExecConfig(config);
  }

  async #namespacesOf(spec: TaskSpec, config: ExecConfig, signal: AbortSignal): Promise<Namespaces> {
    const { defaultPidMode, defaultIpcMode } = this.#settings;
    const ownPids = this.#isPrivate("pid_mode", config.pid_mode, defaultPidMode);
    const ownIpc = this.#isPrivate("ipc_mode", config.ipc_mode, defaultIpcMode);
    const mode = spec.alloc.group.Networks[0]?.Mode ?? "host";
    if (mode === "host") return { ownPids, ownIpc, network: null };
    const path = await spec.network?.namespacePath(spec.alloc, signal);
    if (path === undefined) throw new Refusal(400, `the group's "${mode}" network cannot be joined by a process`);
    return { ownPids, ownIpc, network: { path, hostname: hostnameOf(spec) } };
  }

  /** Through the node's processes a task could reach all their files, so it takes the node's consent. */
  #isPrivate(option: string, asked: string, usual: string): boolean {
    if (asked === "host" && usual !== "host" && !this.#settings.allowsHostModes) {
      throw new Refusal(403, `${option} "host" is not allowed on this node: its driver must have allow_host_modes`);
    }
    return (asked || usual) === "private";
  }

  async #insideOf(spec: TaskSpec, config: ExecConfig, files: Bind[]): Promise<{ inside: Inside; view: TaskView }> {
    const settings = this.#settings;
    const capabilities = taskCapabilities(config.cap_add, config.cap_drop, settings.allowedCapabilities);
    const account = await allowedAccount(userOf(spec.task), settings.users);
    const user = { uid: account.uid, gid: account.gid, groups: await groupsOf(account), capabilities };
    const system = systemViewOf(settings, user, this.#java?.() ?? null);
    const view = new TaskView(spec, system, [...files, ...spec.mounts.map(volumeBind)]);
    const env = { ...accountVariables(account), ...spec.env };
    const innerCwd = config.work_dir ? resolve(config.work_dir) : "/";
    const hasProgram = (name: string): boolean =>
      findOnPath(view, name, env.PATH ?? SEARCH_PATH, innerCwd) !== undefined;
    return { inside: { cwd: "/", innerCwd, env, user, hasProgram }, view };
  }

  /** Whoever could replace what starts the task would have its capabilities, which this node keeps from tasks. */
  #guardPrograms({ additions }: TaskView): void {
    if (!withholdsSwitching(this.#settings.allowedCapabilities)) return;
    for (const { target } of additions) {
      if (!LOADER_PATH.test(target) && !innerPrograms().some((program) => isWithin(target, program))) continue;
      throw new Refusal(403, `with this node's allow_caps, a task cannot put files of its own at ${target}`);
    }
  }
}

function besideTask(inside: Inside, task: ProcessIdentity): Launch {
  return { ...inside, entrance: intoSandboxOf(task, inside.user) };
}

async function makeWorkingFolder(path: string, view: TaskView, { dir }: TaskSpec): Promise<void> {
  const folder = view.hostPath(path);
  const found = lookAt(folder);
  if (found?.isDirectory() || found?.isSymbolicLink()) return;
  if (found || !isInside(dir.alloc.root, folder)) throw new Error(`the working directory ${path} does not exist`);
  await withFolderInside(dir.alloc.root, folder, async () => {});
}
