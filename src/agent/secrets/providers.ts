import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { BUILT_IN_SECRET_PROVIDERS, providerAttribute } from "../../model/job/secrets.ts";
import type { AgentConfig } from "../config.ts";
import { log } from "../log.ts";

export const BUILT_IN_PROVIDER_ATTRIBUTES: Readonly<Record<string, string>> = Object.fromEntries(
  BUILT_IN_SECRET_PROVIDERS.map((name) => [providerAttribute(name), "1.0.0"]),
);

export function pluginFolder({ commonPluginDir, dataDir }: AgentConfig): string {
  return join(commonPluginDir ?? join(dataDir, "common_plugins"), "secrets");
}

/** The attributes that say which providers this node has. A plugin that does not work is left out, and logged. */
export async function detectSecretProviders(config: AgentConfig): Promise<Record<string, string>> {
  const attributes = { ...BUILT_IN_PROVIDER_ATTRIBUTES };
  const folder = pluginFolder(config);
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => !name.startsWith(".")) : [];
  const detect = async (name: string): Promise<void> => {
    if (BUILT_IN_SECRET_PROVIDERS.includes(name)) throw new Error("a built-in provider has its name");
    const { versionOfPlugin } = await import("./plugins.ts");
    attributes[providerAttribute(name)] = await versionOfPlugin(join(folder, name));
  };
  await Promise.all(
    names.map((name) => detect(name).catch((error) => log(`secret plugin ${name} is not used`, error))),
  );
  return attributes;
}
