import { existsSync } from "node:fs";
import { messageOf } from "../../../model/error-message.ts";
import { allocDir } from "../../files/alloc-dir.ts";
import { log } from "../../log.ts";
import type { Driver, DriverFingerprint } from "../driver.ts";
import { CONTAINER_PATHS, removeContainersOf } from "./containers.ts";
import type { Launcher } from "./launcher.ts";
import { PulledImages } from "./pulled-images.ts";
import type { Site } from "./site.ts";

const FINGERPRINT_TIMEOUT_MS = 10_000;

type EngineSteps = "prepare" | "seesMount" | "setUpAlloc" | "tearDownAlloc";

export interface EngineDriver extends Omit<Driver, EngineSteps>, Required<Pick<Driver, EngineSteps>> {
  fingerprint(): Promise<DriverFingerprint | null>;
}

/** Runs tasks as containers on one engine. */
export function createEngineDriver(site: Site): EngineDriver {
  const { engine, dataDir } = site;
  const images = new PulledImages(site);
  // Most of the driver, and the schema library with it, is loaded only once the node has a container to run.
  let loading: Promise<Launcher> | undefined;
  const launcher = (): Promise<Launcher> => {
    loading ??= import("./launcher.ts").then((module) => new module.Launcher(site, images));
    return loading;
  };

  /** Finished allocations whose containers could not be removed at the time. */
  const leftOver = new Set<string>();
  // An allocation may also be unknown to the agent, as after its data folder was wiped.
  const isOrphan = (allocId: string): boolean => leftOver.has(allocId) || !existsSync(allocDir(dataDir, allocId).state);

  return {
    fingerprint: async () => {
      const found = await fingerprint(site);
      if (found?.healthy) {
        removeContainersOf(engine, dataDir, isOrphan).catch((error) => log("cannot remove orphaned containers", error));
        images.collect(isOrphan).catch((error) => log("cannot remove unused images", error));
      }
      return found;
    },
    paths: () => CONTAINER_PATHS,
    prepare: async (spec, signal) => (await launcher()).prepare(spec, signal),
    seesMount: async (folder, allocId) => (await launcher()).seesMount(folder, allocId),
    setUpAlloc: async (spec, signal) => (await launcher()).setUp(spec, signal),
    start: async (spec, save, signal) => (await launcher()).start(spec, save, signal),
    recover: async (spec, handle) => (await launcher()).recover(spec, handle),
    tearDownAlloc: async ({ assignment }) => {
      (await launcher()).forget(assignment.id);
      leftOver.add(assignment.id);
      await removeContainersOf(engine, dataDir, (allocId) => allocId === assignment.id);
      images.release((allocId) => allocId === assignment.id);
      leftOver.delete(assignment.id);
    },
  };
}

async function fingerprint({ driver, engine, settings }: Site): Promise<DriverFingerprint | null> {
  try {
    if (!engine.isPresent()) return null;
    const { version, isPodman } = await engine.refreshVersion(AbortSignal.timeout(FINGERPRINT_TIMEOUT_MS));
    if (driver === "podman" && !isPodman) {
      return { healthy: false, description: "The engine at its socket is not Podman", attributes: {} };
    }
    const attributes = {
      [`driver.${driver}.version`]: version,
      ...(driver === "docker" && { "driver.docker.engine": isPodman ? "podman" : "docker" }),
      ...(settings.allowPrivileged && { [`driver.${driver}.privileged.enabled`]: "true" }),
      ...(settings.allowHostPaths && { [`driver.${driver}.volumes.enabled`]: "true" }),
    };
    return { healthy: true, description: "Healthy", attributes };
  } catch (error) {
    return { healthy: false, description: `Cannot reach the engine: ${messageOf(error)}`, attributes: {} };
  }
}
