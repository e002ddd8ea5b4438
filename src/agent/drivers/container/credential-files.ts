import { homedir } from "node:os";
import { join } from "node:path";
import type { Site } from "./site.ts";

/** Where logins may be kept: the files that the agent's environment names, and those of its user. */
export function credentialFiles(driver: Site["driver"]): { named: string[]; incidental: string[] } {
  const { DOCKER_CONFIG, REGISTRY_AUTH_FILE, XDG_RUNTIME_DIR, XDG_CONFIG_HOME } = process.env;
  const named = [driver === "podman" && REGISTRY_AUTH_FILE, DOCKER_CONFIG && join(DOCKER_CONFIG, "config.json")];
  const podmans = [
    XDG_RUNTIME_DIR ? `${XDG_RUNTIME_DIR}/containers/auth.json` : `/run/containers/${process.getuid?.()}/auth.json`,
    join(XDG_CONFIG_HOME || join(homedir(), ".config"), "containers/auth.json"),
  ];
  const incidental = [
    ...(driver === "podman" ? podmans : []),
    !DOCKER_CONFIG && join(homedir(), ".docker/config.json"),
  ];
  const given = (paths: unknown[]): string[] => paths.filter((path) => typeof path === "string").filter(Boolean);
  return { named: given(named), incidental: given(incidental) };
}
