import { type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync } from "node:fs";
import { Socket } from "node:net";
import { constants } from "node:os";
import type { Duplex } from "node:stream";
import { messageOf } from "../../../model/error-message.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { TaskCgroup } from "../../cgroups/task-cgroup.ts";
import { sendSignal } from "../../machine/processes.ts";
import type { ExecRequest, ExecSession } from "../driver.ts";
import { type Launch, SEARCH_PATH } from "./launch.ts";
import { standardPipes } from "./pipes.ts";
import { processTree } from "./process-tree.ts";
import { limitTypingAhead, TerminalWindow, underTerminal } from "./terminal.ts";
import { joiningScript, launchScript } from "./wrapper.ts";

/** The leaders of commands that still run or hold their output open. Unlike tasks, they end with the agent. */
const unfinished = new Set<number>();
process.on("exit", () => unfinished.forEach(killTree));

/** Builtins alone read all of the script that comes on descriptor 4, and then run it. */
const RUN_SENT_SCRIPT = `while IFS= read -r line; do sent="$sent$line\n"; done <&4; eval "$sent"`;

function entering({ entrance }: Launch, cgroup: TaskCgroup | null): string[] {
  const joining = cgroup ? ["/bin/sh", "-c", `${joiningScript(cgroup)} && exec "$@"`, "drover-exec"] : [];
  return [...joining, ...entrance];
}

/** Runs a command as the task was run: in its cgroup and folder, with its environment alone, and as its user. */
export async function execInTask(task: Launch, cgroup: TaskCgroup | null, request: ExecRequest): Promise<ExecSession> {
  const { command, launch } = request.tty ? underTerminal(request.command, task) : { ...request, launch: task };
  const [program = ""] = command;
  if (!launch.hasProgram(program)) throw new Refusal(400, `cannot run "${program}": executable file not found`);
  const script = launchScript(launch, command, "4<&-");
  const entrance = entering(launch, cgroup);
  const pipes = await standardPipes(launch.user);
  const theirEnds = [pipes.stdin.readFd, pipes.stdout.writeFd, pipes.stderr.writeFd];
  const stdin = new Socket({ fd: pipes.stdin.writeFd, readable: false });
  const stdout = new Socket({ fd: pipes.stdout.readFd, writable: false });
  const stderr = new Socket({ fd: pipes.stderr.readFd, writable: false });
  try {
    const stdio: StdioOptions = [...theirEnds, request.tty ? "pipe" : "ignore", "pipe"];
    const [first = "", ...args] = [...entrance, "/bin/sh", "-c", RUN_SENT_SCRIPT];
    const child = spawn(first, args, { cwd: launch.cwd, env: { PATH: SEARCH_PATH }, detached: true, stdio });
    await once(child, "spawn");
    (child.stdio[4] as Duplex)
      .on("error", () => {})
      .resume()
      .end(script);
    const leader = Number(child.pid);
    const exitCode = new Promise<number>((resolve) => {
      child.once("exit", (code, signal) => resolve(code ?? 128 + (signal ? constants.signals[signal] : 0)));
    });
    unfinished.add(leader);
    void Promise.allSettled([exitCode, once(stdout, "close"), once(stderr, "close")]).then(() => {
      unfinished.delete(leader);
      stdin.destroy();
    });
    const window = request.tty ? new TerminalWindow(child.stdio[3] as Duplex, stdin, entrance) : null;
    if (request.tty) {
      limitTypingAhead(child, (reason) => {
        stderr.unshift(reason);
        killTree(leader);
      });
    }
    return {
      stdin,
      stdout,
      stderr,
      exitCode,
      resize: (height, width) => window?.resize(height, width),
      kill: () => unfinished.has(leader) && killTree(leader),
    };
  } catch (error) {
    for (const stream of [stdin, stdout, stderr]) stream.destroy();
    throw new Refusal(400, `cannot run "${program}": ${messageOf(error)}`);
  } finally {
    theirEnds.forEach(closeSync);
  }
}

function killTree(leader: number): void {
  // Signalling each group too catches a process that was forked after the list was made.
  const members = processTree(leader).map(({ pid }) => pid);
  for (const target of [-leader, ...members.map((pid) => -pid), ...members]) sendSignal(target, "SIGKILL");
}
