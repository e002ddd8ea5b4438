import { realpathSync } from "node:fs";
import { findSystemProgram } from "../process/launch.ts";

export function findJava(): string | undefined {
  const found = findSystemProgram("java");
  return found && realpathSync(found);
}

/** Reads what `java -version` prints: the version, the runtime and the virtual machine, on a line each. */
export function javaAttributes(printed: string): Record<string, string> {
  const lines = printed.split("\n").map((line) => line.trim());
  const [first = "", runtime = "", vm = ""] = lines.slice(
    Math.max(
      0,
      lines.findIndex((line) => / version /.test(line)),
    ),
  );
  const version = /version "?([^"\s]+)/.exec(first)?.[1] ?? "";
  return { "driver.java.version": version, "driver.java.runtime": runtime, "driver.java.vm": vm };
}
