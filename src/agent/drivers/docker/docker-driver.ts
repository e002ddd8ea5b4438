import { existsSync } from "node:fs";
import type { AgentConfig, DockerSettings } from "../../config.ts";
import { allocDir } from "../../files/alloc-dir.ts";
import { log, messageOf } from "../../log.ts";
import type { Driver, DriverFingerprint } from "../driver.ts";
import { CONTAINER_PATHS, removeContainersOf } from "./containers.ts";
import { Engine, locateEngine } from "./engine.ts";
import type { Launcher } from "./launcher.ts";

const FINGERPRINT_TIMEOUT_MS = 10_000;

export function createDockerDriver(config: AgentConfig): Driver {
  const engine = new Engine(config.docker.host);
  // Most of the driver, and the schema library with it, is loaded only once the node has a container to run.
  let loading: Promise<Launcher> | undefined;
  const launcher = (): Promise<Launcher> => {
    loading ??= import("./launcher.ts").then((module) => new module.Launcher(engine, config));
    return loading;
  };

  /** Finished allocations whose containers could not be removed at the time. */
  const leftOver = new Set<string>();
  // An allocation may also be unknown to the agent, as after its data folder was wiped.
  const isOrphan = (allocId: string): boolean =>
    leftOver.has(allocId) || !existsSync(allocDir(config.dataDir, allocId).state);

  return {
    fingerprint: async () => {
      const found = await fingerprint(engine, config.docker);
      if (found?.healthy) {
        removeContainersOf(engine, config.dataDir, isOrphan).catch((error) =>
          log("cannot remove orphaned containers", error),
        );
      }
      return found;
    },
    paths: () => CONTAINER_PATHS,
    prepare: async (spec, signal) => (await launcher()).prepare(spec, signal),
    seesMount: async (folder, allocId) => (await launcher()).seesMount(folder, allocId),
    setUpAlloc: async (spec, signal) => (await launcher()).setUpNetwork(spec, signal),
    start: async (spec, save, signal) => (await launcher()).start(spec, save, signal),
    recover: async (spec, handle) => (await launcher()).recover(spec, handle),
    tearDownAlloc: async ({ assignment }) => {
      (await launcher()).forget(assignment.id);
      leftOver.add(assignment.id);
      await removeContainersOf(engine, config.dataDir, (allocId) => allocId === assignment.id);
      leftOver.delete(assignment.id);
    },
  };
}

async function fingerprint(engine: Engine, docker: DockerSettings): Promise<DriverFingerprint | null> {
  try {
    if (locateEngine(docker.host) === null) return null;
    const { version, isPodman } = await engine.refreshVersion(AbortSignal.timeout(FINGERPRINT_TIMEOUT_MS));
    const attributes = {
      "driver.docker.version": version,
      "driver.docker.engine": isPodman ? "podman" : "docker",
      ...(docker.allowPrivileged && { "driver.docker.privileged.enabled": "true" }),
      ...(docker.allowHostPaths && { "driver.docker.volumes.enabled": "true" }),
    };
    return { healthy: true, description: "Healthy", attributes };
  } catch (error) {
    return { healthy: false, description: `Cannot reach the engine: ${messageOf(error)}`, attributes: {} };
  }
}
