import type { Service } from "../../model/job/job.ts";
import type { AllocHandle, TaskHandle } from "../runner/handles.ts";

/** The tasks that may be behind a group's service: the one it names, those that list its port, or else the main ones. */
function serversOf(service: Service, tasks: readonly TaskHandle[]): TaskHandle[] {
  const candidates = [
    tasks.filter(({ name }) => name === service.TaskName),
    tasks.filter(({ task: { Config } }) => Array.isArray(Config.ports) && Config.ports.includes(service.PortLabel)),
    tasks.filter(({ task }) => !task.Lifecycle),
  ];
  return candidates.find((servers) => servers.length > 0) ?? [];
}

/** By the tasks' saved states, which hold even before a restarted agent has found their processes. */
export function isServed(service: Service, alloc: AllocHandle): boolean {
  return serversOf(service, [...alloc.tasks.values()]).some(({ state }) => state.state === "running");
}

/** Some task is being drained and stopped for a restart. */
export function isDraining(alloc: AllocHandle): boolean {
  return [...alloc.tasks.values()].some(({ restarting, process }) => restarting && process !== null);
}

/**
 * Requests may pass through any task, so a group's service is away while one is draining.
 * After that it stays away only while it waits for a task of its own, and has no other.
 */
export function isAwayForRestart(service: Service, alloc: AllocHandle, awaited: ReadonlySet<string>): boolean {
  if (isDraining(alloc)) return true;
  const servers = serversOf(service, [...alloc.tasks.values()]);
  return servers.some(({ name }) => awaited.has(name)) && servers.every(({ process }) => process === null);
}
