import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../../failure.ts";

const PASSED_ON = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const LOOK_EVERY_MS = 50;

/** False if there is no such process or group. */
function signalled(target: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(target, signal);
  } catch {
    return false;
  }
}

function withDescendants(pid: number): number[] {
  const tree = [pid];
  try {
    const lines = execFileSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" }).trim().split("\n");
    const pairs = lines.map((line) => line.trim().split(/\s+/).map(Number));
    // The list grows as it is walked.
    for (const parent of tree) tree.push(...pairs.flatMap(([child, of]) => (child && of === parent ? [child] : [])));
  } catch {
    // Without `ps`, the command has to pass the signal on by itself.
  }
  return tree;
}

/** A command that can be ended together with what it has started, which a shell would leave running. */
export class GuardedCommand {
  readonly exitCode: Promise<number>;
  readonly #targets: () => number[];

  constructor([program = "", ...args]: string[]) {
    // A group of its own would cut it off from the terminal.
    const hasOwnGroup = !process.stdin.isTTY;
    const child = spawn(program, args, { stdio: "inherit", detached: hasOwnGroup });
    this.#targets = (): number[] => {
      if (child.pid === undefined) return [];
      return hasOwnGroup ? [-child.pid] : withDescendants(child.pid);
    };
    for (const signal of PASSED_ON) {
      // A terminal has sent its Ctrl-C to the command already.
      process.on(signal, () => (hasOwnGroup || signal !== "SIGINT") && this.#send(signal));
    }
    this.exitCode = once(child, "exit").then(
      ([code, signal]) => code ?? 128 + constants.signals[signal as NodeJS.Signals],
      (error) => Promise.reject(new Failure(`Cannot run "${program}": ${error.code ?? error.message}.`)),
    );
  }

  async end(graceMs: number): Promise<void> {
    const targets = this.#send("SIGTERM");
    const killAtMs = performance.now() + graceMs;
    while (performance.now() < killAtMs && targets.some((target) => signalled(target, 0))) await sleep(LOOK_EVERY_MS);
    for (const target of targets) signalled(target, "SIGKILL");
    await this.exitCode;
  }

  #send(signal: NodeJS.Signals): number[] {
    return this.#targets().filter((target) => signalled(target, signal));
  }
}
