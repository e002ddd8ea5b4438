import { type ChildProcess, spawn } from "node:child_process";
import { chmodSync, closeSync, mkdirSync, openSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseRawExecConfig } from "../../../model/job/drivers/raw-exec.ts";
import { Refusal } from "../../../model/refusal.ts";
import { isInside } from "../../files/confine.ts";
import { BYTES_PER_MB, type LogStream, type OpenLog, openLog } from "../../files/log-files.ts";
import { identify, isAlive, type ProcessIdentity } from "../../machine/processes.ts";
import { pause } from "../../pause.ts";
import type { Driver, DriverFingerprint, SavedHandle, TaskProcess, TaskSpec } from "../driver.ts";
import { findCommand, inheritedEnv, isExecutable, type Launch, launchOf, SEARCH_PATH } from "./launch.ts";
import { RawExecProcess, type Run, recordedExitCode } from "./process.ts";
import { GREETING_SCRIPT, launchScript, WRAPPER_SCRIPT } from "./wrapper.ts";

/** A restarted agent is not the wrapper's parent, so it has to look. */
const ADOPTED_CHECK_MS = 100;
const NEEDED_PROGRAMS = ["setsid", "mkfifo", "dd"];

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

function openOutput(spec: TaskSpec, stream: LogStream): OpenLog {
  if (!spec.task.LogConfig.Disabled) return openLog(spec.dir.alloc, spec.task.Name, stream, spec.task.LogConfig);
  // So far below any limit that it is never rotated.
  return { fd: openSync("/dev/null", "w"), index: 0, sizeBytes: -Number.MAX_SAFE_INTEGER };
}

function spawnWrapper(spec: TaskSpec, { cwd, user }: Launch, folder: string): ChildProcess {
  const { MaxFiles, MaxFileSizeMB } = spec.task.LogConfig;
  const outputs = [openOutput(spec, "stdout"), openOutput(spec, "stderr")];
  const words = [
    ...[folder, spec.task.Name, MaxFileSizeMB * BYTES_PER_MB, MaxFiles],
    ...outputs.flatMap(({ index, sizeBytes }) => [index, sizeBytes]),
    cwd,
    "setsid",
    ...(spec.cores.length > 0 ? ["taskset", "-c", spec.cores.join(",")] : []),
    ...(user ? ["setpriv", `--reuid=${user.uid}`, `--regid=${user.gid}`, "--init-groups"] : []),
    ...["/bin/sh", "-s"],
  ];
  try {
    return spawn("/bin/sh", ["-c", WRAPPER_SCRIPT, "drover-task", ...words.map(String)], {
      cwd: spec.dir.alloc.logs,
      env: { PATH: SEARCH_PATH, LC_ALL: "C" },
      detached: true,
      stdio: ["pipe", ...outputs.map(({ fd }) => fd), "pipe"],
    });
  } finally {
    for (const { fd } of outputs) closeSync(fd);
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

function runOf(spec: TaskSpec, handle: SavedHandle): Run {
  const identity = (pid: unknown, startTicks: unknown): ProcessIdentity => ({
    pid: Number(pid),
    startTicks: Number(startTicks),
    bootId: String(handle.bootId),
  });
  return {
    folder: runFolder(spec),
    wrapper: identity(handle.wrapperPid, handle.wrapperTicks),
    task: identity(handle.pid, handle.ticks),
    mark: `NOMAD_TASK_DIR=${spec.dir.local}`,
  };
}

function runFolder(spec: TaskSpec): string {
  return join(spec.dir.state, "run");
}

async function start(spec: TaskSpec, save: (handle: SavedHandle) => void): Promise<TaskProcess> {
  refuseIsolation(spec);
  const config = parseRawExecConfig(spec.config);
  const launch = await launchOf(spec, config);
  if (!statSync(launch.cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Error(`the working directory ${launch.cwd} does not exist`);
  }
  const program = findCommand(config.command, spec, launch);
  allowRunning(program, spec);
  const script = launchScript(launch, [program, ...config.args]);

  const folder = runFolder(spec);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  // The wrapper writes over the blanks, which works even if the disk has filled up by then.
  writeFileSync(join(folder, "exit"), "    ");
  const child = spawnWrapper(spec, launch, folder);
  const exited = new Promise((resolve) => child.once("exit", resolve));
  try {
    const task = identify(await greet(child));
    const wrapper = identify(child.pid ?? 0);
    if (task === null || wrapper === null) throw new Error("the task was killed as it started");
    const { pid, startTicks: ticks, bootId } = task;
    const handle = { pid, ticks, bootId, wrapperPid: wrapper.pid, wrapperTicks: wrapper.startTicks };
    writeFileSync(join(folder, "pid"), `${pid}\n`);
    save(handle);
    child.stdin?.write(script);
    return new RawExecProcess(runOf(spec, handle), async () => launch, exited);
  } finally {
    child.stdin?.end();
    child.stdio[3]?.destroy();
  }
}

async function untilGone(identity: ProcessIdentity): Promise<void> {
  while (isAlive(identity)) await pause(ADOPTED_CHECK_MS);
}

async function recover(spec: TaskSpec, handle: SavedHandle): Promise<TaskProcess | null> {
  const run = runOf(spec, handle);
  if (!isAlive(run.wrapper) && !isAlive(run.task) && recordedExitCode(run.folder) === null) return null;
  return new RawExecProcess(run, () => launchOf(spec, parseRawExecConfig(spec.config)), untilGone(run.wrapper));
}

/** Runs a task as a plain process of this machine, with no isolation. */
export const rawExec: Driver = {
  async fingerprint(): Promise<DriverFingerprint> {
    const folders = SEARCH_PATH.split(":");
    const missing = NEEDED_PROGRAMS.find((name) => !folders.some((folder) => isExecutable(join(folder, name))));
    return { healthy: !missing, description: missing ? `${missing} is not installed` : "Healthy", attributes: {} };
  },
  paths: (dir) => ({ alloc: dir.alloc.shared, local: dir.local, secrets: dir.secrets }),
  inheritedEnv,
  start,
  recover,
};
