import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { AgentConfig } from "../../src/agent/config.ts";
import { createDockerDriver } from "../../src/agent/drivers/container/docker-driver.ts";
import { createPodmanDriver } from "../../src/agent/drivers/container/podman-driver.ts";
import { type ContainerSettings, DEFAULT_CONTAINER_SETTINGS } from "../../src/agent/drivers/container/settings.ts";
import type { EventDraft, TaskProcess, TaskSpec } from "../../src/agent/drivers/driver.ts";
import { allocDir, buildAllocDir, taskDir } from "../../src/agent/files/alloc-dir.ts";
import { logFileName, logIndexes } from "../../src/agent/files/log-files.ts";
import { withDefaults } from "../../src/model/job/defaults.ts";
import { jobSchema } from "../../src/model/job/job.ts";
import type { Assignment } from "../../src/model/replies/agent.ts";
import { BUSYBOX, type Podman } from "./podman.ts";

export const never = new AbortController().signal;
export const CONSENT = { allowPrivileged: true, allowHostPaths: true };

interface Sketch {
  config?: object;
  task?: object;
  group?: object;
  ports?: Assignment["ports"];
  spec?: Partial<TaskSpec>;
  allocId?: string;
}

export function logOf({ dir, task }: TaskSpec, stream: "stdout" | "stderr" = "stdout") {
  const paths = logIndexes(dir.alloc, task.Name, stream).map((index) => logFileName(task.Name, stream, index));
  return paths.map((name) => readFileSync(join(dir.alloc.logs, name), "utf8")).join("");
}

export async function end(process: TaskProcess) {
  await process.stop("SIGKILL", 0);
  await process.destroy();
}

/** Runs tasks through one of the container drivers, with no agent around it. */
export function containerTasks(Driver: "docker" | "podman", engine: () => Podman) {
  function driverWith(changes: Partial<ContainerSettings> = {}, node = "node") {
    const settings = { ...DEFAULT_CONTAINER_SETTINGS, host: engine().host, ...changes };
    const config = { dataDir: join(engine().dir, node), drivers: [], docker: settings, podman: settings };
    return (Driver === "docker" ? createDockerDriver : createPodmanDriver)(config as unknown as AgentConfig);
  }

  /** What the agent would hand the driver for a busybox task that runs `script`. */
  function specOf(script: string, { config, task, group, ports = [], spec, allocId = randomUUID() }: Sketch = {}) {
    const Config = { image: BUSYBOX, command: "sh", args: ["-c", script], ...config };
    const Tasks = [{ Name: "main", Driver, Config, Resources: { MemoryMB: 32 }, ...task }];
    const [parsed] = withDefaults(
      jobSchema.parse({ ID: "app", TaskGroups: [{ Name: "g", Tasks, ...group }] }),
    ).TaskGroups;
    const dir = taskDir(allocDir(join(engine().dir, "node"), allocId), parsed.Tasks[0].Name);
    buildAllocDir(dir.alloc, [dir]);
    const assignment = { id: allocId, jobId: "app", group: "g", namespace: "default", ports } as Assignment;
    const events: EventDraft[] = [];
    return {
      alloc: { assignment, group: parsed, dir: dir.alloc, interpolate: (written: string) => written },
      ...{ task: parsed.Tasks[0], dir, config: Config, env: {}, mounts: [], memoryLimitMb: 32, cores: [] },
      mhzPerCore: 2000,
      devices: { files: [], gpuIds: [], gpuFiles: () => [] },
      finishes: false,
      events,
      emit: (event: EventDraft) => events.push(event),
      ...spec,
    };
  }

  const start = (spec: TaskSpec, settings?: Partial<ContainerSettings>) =>
    driverWith(settings).start(spec, () => {}, never);

  async function finish(spec: TaskSpec, settings?: Partial<ContainerSettings>) {
    const process = await start(spec, settings);
    const result = await process.wait();
    await process.destroy();
    return { ...result, stdout: logOf(spec), stderr: logOf(spec, "stderr") };
  }

  return { driverWith, specOf, start, finish };
}
