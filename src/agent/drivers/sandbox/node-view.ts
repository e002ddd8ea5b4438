import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { SandboxSettings } from "../../config.ts";
import { innerPrograms } from "./bubblewrap.ts";
import { agentsPaths } from "./hidden.ts";
import type { Privileges } from "./privileges.ts";
import { type SystemView, systemBinds } from "./system-view.ts";

/** A runtime under /opt, say, is shown whole. Any other folder that holds `java` may hold much else. */
function runtimeOf(java: string): string {
  const home = dirname(dirname(java));
  return basename(dirname(java)) === "bin" && existsSync(join(home, "release")) ? home : java;
}

/** What this node's sandboxes show of it. `java` is that program's real path, for a sandbox that needs it. */
export function systemViewOf(settings: SandboxSettings, privileges: Privileges, java: string | null): SystemView {
  const hidden = agentsPaths(settings.hiddenPaths);
  const needed = [...innerPrograms(), ...(java === null ? [] : [runtimeOf(java)])];
  return { binds: systemBinds(settings.shownPaths, needed, hidden), hidden, privileges };
}
