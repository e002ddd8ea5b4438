import { closeSync, constants, existsSync, mkdirSync, openSync, rmSync, statSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Cgroups } from "../cgroups/cgroups.ts";
import type { CgroupLimits } from "../cgroups/layout.ts";
import type { TaskCgroup } from "../cgroups/task-cgroup.ts";
import { joiningScript } from "../drivers/process/wrapper.ts";
import { readState, readText, writeState } from "../files/state-file.ts";
import { identify, isAlive, type ProcessIdentity, processesMarked, sendSignal } from "../machine/processes.ts";
import { sharedCores } from "../machine/shared-cores.ts";
import { pause } from "../pause.ts";
import { ADMIN_SOCKET, commandsBetween, EMPTY_FOLDER, type ProxyConfig } from "./haproxy-config.ts";
import { inNetwork, run } from "./programs.ts";

const MARK = "DROVER_SIDECAR";
const CONFIG_FILE = "haproxy.cfg";
const PID_FILE = "haproxy.pid";
const ANSWER_MS = 5000;
const COMMANDS_PER_LINE = 50;
const REFUSED_COMMAND = /^(No such|Unknown command|Invalid|Require|Permission denied)/m;
const HANDOVER_TRIES = 50;
/** For what the tasks sent last to get out. */
const LAST_BYTES_MS = 2000;
const LOOK_MS = 20;
const ESTABLISHED = "01";

/**
 * The HAProxy of one allocation. It is a daemon, and so outlives the agent. A new configuration goes to a new process,
 * which takes over the listening sockets, while the old one serves its connections to their end.
 */
export class Haproxy {
  readonly #folder: string;
  readonly #label: string;
  readonly #cgroups: Cgroups | null;
  /** The newest process. */
  #current: ProcessIdentity | null = null;
  /** Null if that process's configuration is not known. */
  #applied: ProxyConfig | null = null;

  /** Only root may enter `folder`, which holds the keys. `label` names its cgroup. */
  constructor(folder: string, label: string, cgroups: Cgroups | null) {
    this.#folder = folder;
    this.#label = label;
    this.#cgroups = cgroups;
  }

  get isRunning(): boolean {
    return this.#current !== null && isAlive(this.#current);
  }

  /** True once for each process that has ended by itself. */
  takeDeath(): boolean {
    const hasDied = this.#current !== null && !this.isRunning;
    if (hasDied) this.#current = null;
    return hasDied;
  }

  /** Of the running process. */
  get namespacePath(): string {
    return `/proc/${this.#current?.pid}/ns/net`;
  }

  /** Finds the process that an earlier agent started. */
  async adopt(): Promise<void> {
    this.#current = identify(pidIn(await this.#ask([]).catch(() => "")));
  }

  isIn(namespacePath: string): boolean {
    return statSync(this.namespacePath, { throwIfNoEntry: false })?.ino === statSync(namespacePath).ino;
  }

  async apply(config: ProxyConfig, namespacePath: string, limits: CgroupLimits): Promise<void> {
    const applied = this.#applied;
    this.#applied = null;
    if (this.isRunning && applied?.shape === config.shape) await this.#tell(commandsBetween(applied, config));
    else await this.#launch(config, namespacePath, limits);
    this.#applied = config;
  }

  setCores(cores: readonly number[]): void {
    if (this.isRunning) this.#savedCgroup()?.setCores(cores);
  }

  /** Whether anyone is connected to one of these ports, through whichever process. */
  hasCallers(ports: readonly number[]): boolean {
    const sockets = (this.isRunning && readText(`/proc/${this.#current?.pid}/net/tcp`)) || "";
    return sockets.split("\n").some((line) => {
      const [, local = "", , state] = line.trim().split(/\s+/);
      return state === ESTABLISHED && ports.includes(Number.parseInt(local.split(":")[1] ?? "", 16));
    });
  }

  /** Ends every process, and deletes the files that they were started with. */
  async stop(): Promise<void> {
    if (!existsSync(this.#folder)) return;
    const processes = this.#pids().flatMap((pid) => identify(pid) ?? []);
    for (const { pid } of processes) sendSignal(pid, "SIGUSR1");
    const untilMs = performance.now() + LAST_BYTES_MS;
    while (processes.some(isAlive) && performance.now() < untilMs) await pause(LOOK_MS);
    for (const { pid } of processes.filter(isAlive)) sendSignal(pid, "SIGKILL");
    this.#current = null;
    await this.#savedCgroup()?.remove();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  #pids(): number[] {
    const agent = identify(process.pid);
    return agent ? processesMarked(`${MARK}=${this.#folder}`, { ...agent, startTicks: 0 }) : [];
  }

  async #launch(config: ProxyConfig, namespacePath: string, limits: CgroupLimits): Promise<void> {
    const folder = this.#folder;
    mkdirSync(join(folder, EMPTY_FOLDER), { recursive: true, mode: 0o700 });
    for (const [name, content] of [...config.files, [CONFIG_FILE, config.text] as const]) {
      writeFileSync(join(folder, name), content, { mode: 0o600 });
    }
    const cgroup = await this.#cgroup(limits);
    const older = this.#pids().map(String);
    const command = [
      ...["/bin/sh", "-c", `${cgroup ? joiningScript(cgroup) : "true"} && exec "$@"`, "drover-sidecar"],
      ...inNetwork(namespacePath, "haproxy", "-D", "-f", join(folder, CONFIG_FILE), "-p", PID_FILE),
      ...(this.isRunning ? ["-x", ADMIN_SOCKET] : []),
      ...(older.length > 0 ? ["-sf", ...older] : []),
    ];
    await run(command, { cwd: folder, env: { [MARK]: folder } });
    this.#current = identify(Number(readText(join(folder, PID_FILE))));
    if (this.#current === null) throw new Error("HAProxy exited as it started");
  }

  #savedCgroup(): TaskCgroup | null {
    const path = readState<string>(join(this.#folder, "cgroup.json"));
    return path === null ? null : (this.#cgroups?.at(path) ?? null);
  }

  async #cgroup(limits: CgroupLimits): Promise<TaskCgroup | null> {
    const saved = this.#savedCgroup();
    if (saved !== null && saved.members().length > 0) return saved;
    await saved?.remove();
    const made = this.#cgroups?.create(this.#label, limits, sharedCores.current) ?? null;
    if (made !== null) writeState(join(this.#folder, "cgroup.json"), made.path);
    return made;
  }

  async #tell(commands: readonly string[]): Promise<void> {
    for (let start = 0; start < commands.length; start += COMMANDS_PER_LINE) {
      const answer = await this.#askNewest(commands.slice(start, start + COMMANDS_PER_LINE));
      if (REFUSED_COMMAND.test(answer)) throw new Error("HAProxy refused a change of its servers");
    }
  }

  /** For a moment after a handover, the old process may still be the one that answers. */
  async #askNewest(commands: readonly string[]): Promise<string> {
    for (let tries = 0; tries < HANDOVER_TRIES; tries++) {
      const answer = await this.#ask(commands);
      if (pidIn(answer) === this.#current?.pid) return answer;
      await pause(LOOK_MS);
    }
    throw new Error("HAProxy's newest process does not answer");
  }

  /** The folder's path may be longer than a socket's can be. */
  async #ask(commands: readonly string[]): Promise<string> {
    const folder = openSync(this.#folder, constants.O_DIRECTORY);
    try {
      const socket = connect(`/proc/self/fd/${folder}/${ADMIN_SOCKET}`);
      socket.setTimeout(ANSWER_MS, () => socket.destroy(new Error("HAProxy does not answer")));
      socket.write(`${["show info", ...commands].join(";")}\n`);
      return await text(socket);
    } finally {
      closeSync(folder);
    }
  }
}

function pidIn(info: string): number {
  return Number(/^Pid: (\d+)$/m.exec(info)?.[1]);
}
