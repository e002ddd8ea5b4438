import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync } from "node:fs";
import { Socket } from "node:net";
import { constants } from "node:os";
import type { Duplex } from "node:stream";
import { Refusal } from "../../../model/refusal.ts";
import { messageOf } from "../../log.ts";
import { sendSignal } from "../../machine/processes.ts";
import type { ExecRequest, ExecSession } from "../driver.ts";
import type { Launch } from "./launch.ts";
import { standardPipes } from "./pipes.ts";
import { processTree } from "./process-tree.ts";
import { limitTypingAhead, TerminalWindow, underTerminal } from "./terminal.ts";

/** The leaders of commands that still run or hold their output open. Unlike tasks, they end with the agent. */
const unfinished = new Set<number>();
process.on("exit", () => unfinished.forEach(killTree));

/** Runs a command as the task was run: in its folder, with its environment alone, and as its user. */
export async function execInTask(task: Launch, request: ExecRequest): Promise<ExecSession> {
  const { command, launch } = request.tty ? underTerminal(request.command, task) : { ...request, launch: task };
  const [program = "", ...args] = command;
  const pipes = await standardPipes(launch.user);
  const theirEnds = [pipes.stdin.readFd, pipes.stdout.writeFd, pipes.stderr.writeFd];
  const stdin = new Socket({ fd: pipes.stdin.writeFd, readable: false });
  const stdout = new Socket({ fd: pipes.stdout.readFd, writable: false });
  const stderr = new Socket({ fd: pipes.stderr.readFd, writable: false });
  try {
    const stdio = request.tty ? [...theirEnds, "pipe" as const] : theirEnds;
    const child = spawn(program, args, { cwd: launch.cwd, env: launch.env, ...launch.user, detached: true, stdio });
    await once(child, "spawn");
    const leader = Number(child.pid);
    const exitCode = new Promise<number>((resolve) => {
      child.once("exit", (code, signal) => resolve(code ?? 128 + (signal ? constants.signals[signal] : 0)));
    });
    unfinished.add(leader);
    void Promise.allSettled([exitCode, once(stdout, "close"), once(stderr, "close")]).then(() => {
      unfinished.delete(leader);
      stdin.destroy();
    });
    const window = request.tty ? new TerminalWindow(child.stdio[3] as Duplex, stdin, launch.user) : null;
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
    const isMissing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new Refusal(400, `cannot run "${program}": ${isMissing ? "executable file not found" : messageOf(error)}`);
  } finally {
    theirEnds.forEach(closeSync);
  }
}

function killTree(leader: number): void {
  // Signalling each group too catches a process that was forked after the list was made.
  const members = processTree(leader).map(({ pid }) => pid);
  for (const target of [-leader, ...members.map((pid) => -pid), ...members]) sendSignal(target, "SIGKILL");
}
