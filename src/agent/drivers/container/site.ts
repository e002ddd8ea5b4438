import type { Engine } from "./engine.ts";
import type { ContainerSettings } from "./settings.ts";

/** One engine, as one of the agent's drivers uses it. */
export interface Site {
  readonly driver: "docker" | "podman";
  /** Tells it from the agent's other sites, also after a restart. */
  readonly name: string;
  readonly engine: Engine;
  readonly settings: ContainerSettings;
  readonly dataDir: string;
}
