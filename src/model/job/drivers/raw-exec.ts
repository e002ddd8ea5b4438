import type { z } from "zod";
import { block } from "../blocks/fields.ts";
import { optionText, optionTextList, parseOptions } from "./options.ts";

const NO_CGROUPS = "is not supported: every task has a cgroup of its own";

export const rawExecConfigSchema = block(
  {
    command: optionText,
    args: optionTextList,
    /** An absolute path, or "" for the task's folder. */
    work_dir: optionText.refine((path) => path.startsWith("/"), "must be an absolute path").default(""),
  },
  {
    refused: {
      cgroup_v1_override: NO_CGROUPS,
      cgroup_v2_override: NO_CGROUPS,
      oom_score_adj: "is not supported",
      denied_envvars: "is not supported: a task never sees the agent's environment",
    },
  },
);

export type RawExecConfig = z.output<typeof rawExecConfigSchema>;

/** Reads a task's interpolated `Config`, or throws a refusal that names each bad option. */
export function parseRawExecConfig(config: unknown): RawExecConfig {
  return parseOptions("raw_exec", rawExecConfigSchema, config);
}
