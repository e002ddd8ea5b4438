import type * as z from "zod";
import type { DriverName } from "./capabilities.ts";
import { dockerConfigSchema } from "./docker.ts";
import { podmanConfigSchema } from "./podman.ts";
import { rawExecConfigSchema } from "./raw-exec.ts";
import { execConfigSchema, javaConfigSchema } from "./sandboxed.ts";

/** What each driver takes in a task's `config` block. */
export const CONFIG_SCHEMAS: Record<DriverName, z.ZodType> = {
  docker: dockerConfigSchema,
  podman: podmanConfigSchema,
  raw_exec: rawExecConfigSchema,
  exec: execConfigSchema,
  java: javaConfigSchema,
};
