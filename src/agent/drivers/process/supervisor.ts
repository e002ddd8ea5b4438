import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, mkdirSync, openSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BYTES_PER_MB } from "../../../model/units.ts";
import type { Cgroups } from "../../cgroups/cgroups.ts";
import type { TaskCgroup } from "../../cgroups/task-cgroup.ts";
import { type LogStream, type OpenLog, openLog, openLogsFolder } from "../../files/log-files.ts";
import { identify, isAlive, isOfThisBoot, type ProcessIdentity } from "../../machine/processes.ts";
import { sharedCores } from "../../machine/shared-cores.ts";
import { pause } from "../../pause.ts";
import type { SavedHandle, TaskProcess, TaskSpec } from "../driver.ts";
import { type Launch, SEARCH_PATH } from "./launch.ts";
import { pidOutside } from "./process-tree.ts";
import { type Run, recordedExitCode, SupervisedProcess } from "./supervised-process.ts";
import { BLANK_EXIT_RECORD, GREETING_SCRIPT, launchScript, wrapperScript } from "./wrapper.ts";

/** A restarted agent is not the wrapper's parent, so it has to look. */
const ADOPTED_CHECK_MS = 100;

/** What a driver has to say of a task that runs as a process of this machine. */
export interface ProcessPlan {
  readonly command: readonly string[];
  /** How the task itself is started. */
  launchIn(cgroup: TaskCgroup | null): Launch;
  readonly beside: LaunchBeside;
}

/** How a command is started beside the task, which runs as the given process. */
export type LaunchBeside = (task: ProcessIdentity) => Promise<Launch>;

function openOutput(spec: TaskSpec, stream: LogStream): OpenLog {
  if (!spec.task.LogConfig.Disabled) return openLog(spec.dir.alloc, spec.task.Name, stream, spec.task.LogConfig);
  // So far below any limit that it is never rotated.
  return { fd: openSync("/dev/null", "w"), index: 0, sizeBytes: -Number.MAX_SAFE_INTEGER };
}

function spawnWrapper(spec: TaskSpec, { cwd, entrance }: Launch, cgroup: TaskCgroup | null): ChildProcess {
  const { MaxFiles, MaxFileSizeMB } = spec.task.LogConfig;
  const outputs = [openOutput(spec, "stdout"), openOutput(spec, "stderr")];
  const words = [
    ...[runFolder(spec), spec.task.Name, MaxFileSizeMB * BYTES_PER_MB, MaxFiles],
    ...outputs.flatMap(({ index, sizeBytes }) => [index, sizeBytes]),
    cwd,
    "setsid",
    ...(cgroup === null && spec.cores.length > 0 ? ["taskset", "-c", spec.cores.join(",")] : []),
    ...entrance,
    ...["/bin/sh", "-s"],
  ];
  const logs = openLogsFolder(spec.dir.alloc);
  try {
    return spawn("/bin/sh", ["-c", wrapperScript(cgroup), "drover-task", ...words.map(String)], {
      cwd: `/proc/${process.pid}/fd/${logs}`,
      env: { PATH: SEARCH_PATH, LC_ALL: "C" },
      detached: true,
      stdio: ["pipe", ...outputs.map(({ fd }) => fd), "pipe"],
    });
  } finally {
    for (const fd of [logs, ...outputs.map((output) => output.fd)]) closeSync(fd);
  }
}

function greet(wrapper: ChildProcess): Promise<number> {
  return new Promise((resolve, reject) => {
    wrapper.once("error", reject);
    wrapper.once("exit", () => reject(new Error("the task could not be launched; its stderr log says why")));
    wrapper.stdio[3]?.once("data", (line) => resolve(Number(String(line)))).on("error", reject);
    wrapper.stdin?.on("error", () => {}).write(GREETING_SCRIPT);
  });
}

function runFolder(spec: TaskSpec): string {
  return join(spec.dir.state, "run");
}

async function untilGone(identity: ProcessIdentity): Promise<void> {
  while (isAlive(identity)) await pause(ADOPTED_CHECK_MS);
}

/** Starts tasks under the wrapper, each in a cgroup if the node has them, and finds them again. */
export class Supervisor {
  readonly #cgroups: Cgroups | null;

  constructor(cgroups: Cgroups | null) {
    this.#cgroups = cgroups;
  }

  async start(spec: TaskSpec, plan: ProcessPlan, save: (handle: SavedHandle) => void): Promise<TaskProcess> {
    const cores = spec.cores.length > 0 ? spec.cores : sharedCores.current;
    const cgroup = this.#createCgroup(spec, cores);
    try {
      const started = await this.#launch(spec, plan, cgroup, save);
      this.#keepOffReservedCores(spec, started, cores);
      return started;
    } catch (error) {
      await cgroup?.remove();
      throw error;
    }
  }

  async recover(spec: TaskSpec, handle: SavedHandle, beside: LaunchBeside): Promise<TaskProcess | null> {
    const run = this.#runOf(spec, handle);
    if (!isAlive(run.wrapper) && !isAlive(run.task) && recordedExitCode(run.folder) === null) {
      await run.cgroup?.remove();
      return null;
    }
    const found = new SupervisedProcess(run, beside, untilGone(run.wrapper));
    if (found.wasRunning) this.#keepOffReservedCores(spec, found, null);
    return found;
  }

  #createCgroup(spec: TaskSpec, cores: readonly number[]): TaskCgroup | null {
    const { alloc, task, memoryLimitMb } = spec;
    // What a task writes to `secrets` is charged to it, and was set aside for it on top of its memory.
    const bytesFor = (memoryMb: number): number => (memoryMb + task.Resources.SecretsMB) * BYTES_PER_MB;
    const limits = {
      memoryBytes: bytesFor(task.Resources.MemoryMB),
      memoryLimitBytes: memoryLimitMb === null ? null : bytesFor(memoryLimitMb),
      cpuMhz: task.Resources.CPU || spec.cores.length * spec.mhzPerCore,
    };
    return this.#cgroups?.create(`${alloc.assignment.id}.${task.Name}`, limits, cores) ?? null;
  }

  async #launch(
    spec: TaskSpec,
    plan: ProcessPlan,
    cgroup: TaskCgroup | null,
    save: (handle: SavedHandle) => void,
  ): Promise<SupervisedProcess> {
    const launch = plan.launchIn(cgroup);
    const script = launchScript(launch, plan.command, "</dev/null 3>&-");
    const folder = runFolder(spec);
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder);
    writeFileSync(join(folder, "exit"), BLANK_EXIT_RECORD);
    const child = spawnWrapper(spec, launch, cgroup);
    const exited = new Promise((resolve) => child.once("exit", resolve));
    try {
      const ownPid = await greet(child);
      const task = identify(cgroup === null ? ownPid : pidOutside(ownPid, cgroup.members()));
      const wrapper = identify(child.pid ?? 0);
      if (task === null || wrapper === null) throw new Error("the task was killed as it started");
      const { pid, startTicks: ticks, bootId } = task;
      const processes = { pid, ticks, bootId, wrapperPid: wrapper.pid, wrapperTicks: wrapper.startTicks };
      const handle = { ...processes, cgroup: cgroup?.path ?? null };
      if (cgroup === null) writeFileSync(join(folder, "pid"), `${pid}\n`);
      save(handle);
      child.stdin?.write(script);
      return new SupervisedProcess(this.#runOf(spec, handle), plan.beside, exited);
    } finally {
      child.stdin?.end();
      child.stdio[3]?.destroy();
    }
  }

  #keepOffReservedCores(spec: TaskSpec, run: SupervisedProcess, has: readonly number[] | null): void {
    if (spec.cores.length === 0) sharedCores.follow(has, (cores) => run.setCores(cores), run.wait());
  }

  #runOf(spec: TaskSpec, handle: SavedHandle): Run {
    const identity = (pid: unknown, startTicks: unknown): ProcessIdentity => ({
      pid: Number(pid),
      startTicks: Number(startTicks),
      bootId: String(handle.bootId),
    });
    const task = identity(handle.pid, handle.ticks);
    const cgroupPath = isOfThisBoot(task) ? handle.cgroup : null;
    return {
      folder: runFolder(spec),
      wrapper: identity(handle.wrapperPid, handle.wrapperTicks),
      task,
      cgroup: typeof cgroupPath === "string" ? (this.#cgroups?.at(cgroupPath) ?? null) : null,
      mark: `NOMAD_TASK_DIR=${spec.dir.local}`,
    };
  }
}
