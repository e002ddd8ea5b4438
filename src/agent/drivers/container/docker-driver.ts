import type { AgentConfig } from "../../config.ts";
import type { Driver } from "../driver.ts";
import { Engine, usualSockets } from "./engine.ts";
import { createEngineDriver } from "./engine-driver.ts";

/** It runs on Docker, or else on Podman's service of the same API. */
export function createDockerDriver({ docker: settings, dataDir }: AgentConfig): Driver {
  const hosts = settings.host === null ? usualSockets("docker.sock", "podman/podman.sock") : settings.host;
  return createEngineDriver({ driver: "docker", name: "docker", engine: new Engine(hosts), settings, dataDir });
}
