import type { ExitResult } from "../driver.ts";
import type { ContainerDetails } from "./containers.ts";
import { wasOomKilled } from "./oom.ts";

/** SIGKILL, SIGTERM, and Podman's code for a container whose monitor died with it. */
const SHUTDOWN_EXIT_CODES = [137, 143, -1];

/** After a loss of power Podman calls a container exited, with code 0 and Go's zero time for its end. */
function isUnrecorded({ State }: ContainerDetails): boolean {
  return State.Status === "exited" && State.FinishedAt.startsWith("0001-");
}

export function exitOf(details: ContainerDetails): ExitResult {
  if (isUnrecorded(details)) return { exitCode: -1, signal: 0, oomKilled: false, error: "the engine recorded no exit" };
  const { ExitCode, Error: error } = details.State;
  const fault = error || (ExitCode < 0 ? "the engine lost the exit code" : undefined);
  return { exitCode: ExitCode, signal: 0, oomKilled: wasOomKilled(details), error: fault };
}

/** Whether it has ended the way that a shutdown ends a container. */
export function wasCutOff(details: ContainerDetails): boolean {
  if (details.State.Running) return false;
  const { exitCode, oomKilled } = exitOf(details);
  return SHUTDOWN_EXIT_CODES.includes(exitCode) && !oomKilled;
}
