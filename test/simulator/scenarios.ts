import { CAPS_THEME } from "./world/capping.ts";
import { DEVICES_THEME } from "./world/equipment.ts";
import { PIPELINE_THEME } from "./world/pipeline.ts";
import { SCALING_THEME } from "./world/traffic.ts";
import { VOLUMES_THEME } from "./world/volumes.ts";
import type { Scenario, Theme } from "./world/world.ts";

/** Each is over ten times what such a run takes. */
export const MAX_STEPS = {
  ordinary: 20_000,
  large: 2_000_000,
  queue: 100_000,
  caps: 60_000,
  "fan-out": 60_000,
  pipeline: 50_000,
  devices: 20_000,
  volumes: 20_000,
  scaling: 40_000,
};
export const THEMES: { [Name in Scenario]?: Theme } = {
  caps: CAPS_THEME,
  pipeline: PIPELINE_THEME,
  devices: DEVICES_THEME,
  volumes: VOLUMES_THEME,
  scaling: SCALING_THEME,
};
