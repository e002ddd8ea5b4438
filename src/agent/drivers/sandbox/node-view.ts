import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { SandboxSettings } from "../../config.ts";
import { type Bind, bindHolding } from "./binds.ts";
import { innerPrograms } from "./bubblewrap.ts";
import { agentsPaths } from "./hidden.ts";
import { type Privileges, withholdsSwitching } from "./privileges.ts";
import { type SystemView, systemBinds } from "./system-view.ts";

const LOADER_FOLDERS = ["/etc", "/lib", "/lib32", "/lib64", "/usr"];

/** The folders of what starts a task that the node does not show whole, and that would so be the task's own. */
function unshownFolders(binds: readonly Bind[]): string[] {
  const folders = new Set([...LOADER_FOLDERS, ...innerPrograms().map((program) => `/${program.split("/")[1]}`)]);
  return [...folders].filter((folder) => bindHolding(binds, folder) === undefined);
}

/** A runtime under /opt, say, is shown whole. Any other folder that holds `java` may hold much else. */
function runtimeOf(java: string): string {
  const home = dirname(dirname(java));
  return basename(dirname(java)) === "bin" && existsSync(join(home, "release")) ? home : java;
}

/** What this node's sandboxes show of it. `java` is that program's real path, for a sandbox that needs it. */
export function systemViewOf(settings: SandboxSettings, privileges: Privileges, java: string | null): SystemView {
  const hidden = agentsPaths(settings.hiddenPaths);
  const needed = [...innerPrograms(), ...(java === null ? [] : [runtimeOf(java)])];
  const binds = systemBinds(settings.shownPaths, needed, hidden);
  const sealed = withholdsSwitching(settings.allowedCapabilities) ? unshownFolders(binds) : [];
  return { binds, sealed, hidden, privileges };
}
