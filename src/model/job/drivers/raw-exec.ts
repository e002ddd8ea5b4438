import type * as z from "zod";
import { block, integer } from "../blocks/fields.ts";
import { optionNumber, optionText, optionTextList, parseOptions } from "./options.ts";

const NO_CGROUPS = "is not supported: every task has a cgroup of its own";

export const rawExecConfigSchema = block(
  {
    command: optionText,
    args: optionTextList,
    /** An absolute path, or "" for the task's folder. */
    work_dir: optionText.refine((path) => path.startsWith("/"), "must be an absolute path").default(""),
    oom_score_adj: optionNumber(integer(0, 1000)).default(0),
    denied_envvars: optionTextList,
  },
  {
    refused: {
      cgroup_v1_override: NO_CGROUPS,
      cgroup_v2_override: NO_CGROUPS,
    },
  },
);

export type RawExecConfig = z.output<typeof rawExecConfigSchema>;

/** Reads a task's interpolated `Config`, or throws a refusal that names each bad option. */
export function parseRawExecConfig(config: unknown): RawExecConfig {
  return parseOptions("raw_exec", rawExecConfigSchema, config);
}
