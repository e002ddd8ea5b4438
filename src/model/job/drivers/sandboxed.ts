import type * as z from "zod";
import { block, listOf } from "../blocks/fields.ts";
import { isCapability } from "./linux-capabilities.ts";
import { optionText, optionTextList, parseOptions } from "./options.ts";

/** "" leaves it to the node. */
const namespaceMode = optionText
  .refine((mode): boolean => mode === "private" || mode === "host", 'must be "private" or "host"')
  .default("");

const capabilities = listOf(optionText.refine(isCapability, 'must be a Linux capability, or "all"'));

const sandboxOptions = {
  args: optionTextList,
  pid_mode: namespaceMode,
  ipc_mode: namespaceMode,
  cap_add: capabilities,
  cap_drop: capabilities,
  /** As the task sees it, or "" for its root. */
  work_dir: optionText.refine((path) => path.startsWith("/"), "must be an absolute path").default(""),
};

export const execConfigSchema = block({ command: optionText, ...sandboxOptions });

export const javaConfigSchema = block({
  jar_path: optionText.default(""),
  class: optionText.default(""),
  class_path: optionText.default(""),
  jvm_options: optionTextList,
  ...sandboxOptions,
}).refine((config) => config.jar_path !== "" || config.class !== "", {
  path: ["jar_path"],
  message: "is required, unless class is set",
});

export type ExecConfig = z.output<typeof execConfigSchema>;

export function parseExecConfig(config: unknown): ExecConfig {
  return parseOptions("exec", execConfigSchema, config);
}

/** A `java` task is an `exec` task whose command is the node's `java`. */
export function parseJavaConfig(config: unknown, java: string): ExecConfig {
  const {
    jar_path,
    class: mainClass,
    class_path,
    jvm_options,
    ...rest
  } = parseOptions("java", javaConfigSchema, config);
  const args = [
    ...jvm_options,
    ...(class_path === "" ? [] : ["-cp", class_path]),
    ...(jar_path === "" ? [] : ["-jar", jar_path]),
    ...(mainClass === "" ? [] : [mainClass]),
    ...rest.args,
  ];
  return { ...rest, command: java, args };
}
