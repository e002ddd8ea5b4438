import { closeSync, constants, openSync, readSync } from "node:fs";
import type { ContainerDetails } from "./containers.ts";

const KILLED_BY_SIGKILL = 137;
const LONGEST_RECORD_BYTES = 8192;

export function wasOomKilled({ Id, State }: ContainerDetails): boolean {
  if (State.OOMKilled) return State.ExitCode !== 0;
  return State.ExitCode === KILLED_BY_SIGKILL && kernelLogShowsOomKill(Id);
}

/** Podman 4 leaves `OOMKilled` false. The kernel names the victim's cgroup, and that holds the container's id. */
function kernelLogShowsOomKill(containerId: string): boolean {
  const buffer = Buffer.alloc(LONGEST_RECORD_BYTES);
  let fd: number | undefined;
  try {
    fd = openSync("/dev/kmsg", constants.O_RDONLY | constants.O_NONBLOCK);
    for (let length = readSync(fd, buffer); length > 0; length = readSync(fd, buffer)) {
      const record = buffer.toString("latin1", 0, length);
      if (record.includes("oom-kill:") && record.includes(containerId)) return true;
    }
  } catch {
    // EAGAIN marks the end of the log, and an agent that is not root may not open it.
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
  return false;
}
