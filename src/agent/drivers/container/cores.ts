import { text } from "node:stream/consumers";
import type { ContainerConfig } from "../../../model/job/drivers/container.ts";
import { allowedCores, coreList } from "../../machine/cores.ts";
import { sharedCores } from "../../machine/shared-cores.ts";
import type { TaskProcess, TaskSpec } from "../driver.ts";
import type { Engine } from "./engine.ts";

/** The task that has reserved the cores waits for this. */
const UPDATE_TIMEOUT_MS = 15_000;

/** What a container is made with. While no core is reserved it names none, which an engine without root needs. */
export function cpusetOf(spec: TaskSpec, config: ContainerConfig, shared: readonly number[]): string {
  if (config.cpuset_cpus !== "" || spec.cores.length > 0) return config.cpuset_cpus || coreList(spec.cores);
  return shared.length < allowedCores().length ? coreList(shared) : "";
}

async function moveTo(engine: Engine, id: string, cpus: string): Promise<void> {
  // Podman 4 has only its own route for this, and answers it with plain text.
  const { path, body } = (await engine.version()).isPodman
    ? { path: `/libpod/containers/${id}/update`, body: { cpu: { cpus } } }
    : { path: `/containers/${id}/update`, body: { CpusetCpus: cpus } };
  await text(await engine.stream("POST", path, { body, signal: AbortSignal.timeout(UPDATE_TIMEOUT_MS) }));
}

interface Running {
  readonly id: string;
  readonly process: TaskProcess;
  /** The shared cores that it was made with, where those are known. */
  readonly shared: readonly number[] | null;
}

export function keepOffReservedCores(engine: Engine, spec: TaskSpec, { id, process, shared }: Running): void {
  if (spec.cores.length > 0 || spec.task.Config.cpuset_cpus || !process.wasRunning) return;
  sharedCores.follow(shared, (cores) => moveTo(engine, id, coreList(cores)), process.wait());
}
