import { type ChildProcess, spawn } from "node:child_process";

/**
 * Ends `child` when this process ends, even by SIGKILL. A small shell waits on a pipe that only this process holds,
 * and signals the child once the pipe closes.
 */
export function tether(child: ChildProcess, signal: "KILL" | "TERM"): void {
  const guard = spawn("/bin/sh", ["-c", `read -r _; kill -s ${signal} "$0"`, String(child.pid)], {
    stdio: ["pipe", "ignore", "ignore"],
    // Out of reach of a signal to this process's whole group.
    detached: true,
  });
  // The child's pid may be given to another process, so its guard goes with it.
  child.once("exit", () => guard.kill("SIGKILL"));
}
