import { readText } from "../../files/state-file.ts";
import { backoffMs, pause } from "../../pause.ts";
import type { TaskPaths } from "../driver.ts";
import { type Engine, EngineError, nullIfMissing } from "./engine.ts";

const USUAL_CREATE_ATTEMPTS = 5;
const MAX_REMOVAL_WAITS = 120;
const LONGEST_RETRY_MS = 1000;

export const CONTAINER_PATHS: TaskPaths = { alloc: "/alloc", local: "/local", secrets: "/secrets" };

/** The agent's data folder, which tells its containers from those of other agents on the same engine. */
export const AGENT_LABEL = "drover.data_dir";
export const ALLOC_LABEL = "drover.alloc_id";
export const TASK_LABEL = "drover.task";
/** The signal with which the agent stops a container, where the engine has been given another. */
export const STOP_SIGNAL_LABEL = "drover.stop_signal";

/** The parts of `GET /containers/{id}/json` that the driver reads. */
export interface ContainerDetails {
  readonly Id: string;
  readonly State: {
    readonly Status: string;
    readonly Running: boolean;
    readonly OOMKilled: boolean;
    readonly ExitCode: number;
    readonly Error: string;
    readonly Pid: number;
    readonly FinishedAt: string;
  };
  readonly Config: {
    readonly StopSignal?: string;
    readonly Hostname: string;
    readonly Tty: boolean;
    readonly Labels: Readonly<Record<string, string>> | null;
  };
  readonly HostConfig: { readonly NetworkMode?: string; readonly LogConfig?: { readonly Type: string } | null };
  readonly NetworkSettings: {
    readonly Networks: Readonly<Record<string, { IPAddress?: string; GlobalIPv6Address?: string }>> | null;
  };
}

export function inspectContainer(engine: Engine, id: string): Promise<ContainerDetails | null> {
  return engine.call<ContainerDetails>("GET", `/containers/${id}/json`).catch(nullIfMissing);
}

export interface CreateOptions {
  /** How often a container of the same name is removed to make way. */
  readonly attempts?: number;
  readonly platform?: string;
}

/** Replaces any container of that name, which only an earlier run of the same task can have left. */
export async function createContainer(
  engine: Engine,
  name: string,
  body: object,
  { attempts, platform }: CreateOptions = {},
): Promise<string> {
  const query = { name, ...(platform && { platform }) };
  for (let removals = 0; ; removals++) {
    try {
      return (await engine.call<{ Id: string }>("POST", "/containers/create", { query, body })).Id;
    } catch (error) {
      // Docker answers 409 and Podman 500, in much the same words.
      const isTaken = error instanceof EngineError && /name .* is already in use/.test(error.message);
      if (!isTaken || removals >= (attempts || USUAL_CREATE_ATTEMPTS)) throw error;
    }
    await removeContainer(engine, name);
    await pause(backoffMs(removals, LONGEST_RETRY_MS));
  }
}

export async function startContainer(engine: Engine, id: string): Promise<ContainerDetails> {
  await engine.call("POST", `/containers/${id}/start`);
  const inspect = (): Promise<ContainerDetails> => engine.call("GET", `/containers/${id}/json`);
  // Podman fails to inspect a container that exits at that very moment, and the task would run a second time.
  return inspect().catch(inspect);
}

/** Removes its anonymous volumes too. */
export async function removeContainer(engine: Engine, id: string): Promise<void> {
  // Podman's forced removal would first wait out the container's stop timeout.
  await engine.call("POST", `/containers/${id}/kill`).catch(() => {});
  for (let waits = 0; ; waits++) {
    try {
      await engine.call("DELETE", `/containers/${id}`, { query: { force: true, v: true } }).catch(nullIfMissing);
      return;
    } catch (error) {
      // Docker refuses a second removal. The caller may need the name, so it waits for the first to end.
      const isGoing =
        error instanceof EngineError && error.status === 409 && error.message.includes("already in progress");
      if (!isGoing || waits >= MAX_REMOVAL_WAITS) throw error;
    }
    await pause(backoffMs(waits, LONGEST_RETRY_MS));
  }
}

/** Removes this agent's containers of the allocations that `isOver` picks. */
export async function removeContainersOf(
  engine: Engine,
  dataDir: string,
  isOver: (allocId: string) => boolean,
): Promise<void> {
  type Listed = { Id: string; Labels: Record<string, string> };
  const query = { all: true, filters: JSON.stringify({ label: [ALLOC_LABEL] }) };
  const listed = await engine.call<Listed[]>("GET", "/containers/json", { query });
  const over = listed.filter(({ Labels }) => Labels[AGENT_LABEL] === dataDir && isOver(Labels[ALLOC_LABEL] ?? ""));
  // Podman keeps a container for as long as another shares its network, so the tasks go first.
  over.sort((a, b) => Number(TASK_LABEL in b.Labels) - Number(TASK_LABEL in a.Labels));
  // A task may have joined another's namespace too, so those that stay get a second turn.
  const staying: string[] = [];
  for (const { Id } of over) await removeContainer(engine, Id).catch(() => staying.unshift(Id));
  for (const id of staying) await removeContainer(engine, id);
}

export function addressesOf({ NetworkSettings }: ContainerDetails): { ipv4: string; ipv6: string } {
  const [network] = Object.values(NetworkSettings.Networks ?? {});
  return { ipv4: network?.IPAddress ?? "", ipv6: network?.GlobalIPv6Address ?? "" };
}

/** False too where the engine's processes cannot be seen from here, as when it runs in a virtual machine. */
export function isProcessOf(containerId: string, pid: number): boolean {
  return pid > 1 && (readText(`/proc/${pid}/cgroup`)?.includes(containerId) ?? false);
}
