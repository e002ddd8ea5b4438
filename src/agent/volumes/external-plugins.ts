// Programs in the plugin folder, called as Nomad calls them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import * as z from "zod";
import { hostPathSchema, PLUGIN_TIMEOUT_MS, pluginIdSchema } from "../../model/protocol/volumes.ts";
import { MKDIR_PLUGIN } from "../../model/volume.ts";
import type { AgentConfig } from "../config.ts";
import { PASSABLE } from "../files/access.ts";
import { log } from "../log.ts";
import { parseQuietly } from "../parse-quietly.ts";
import { pause } from "../pause.ts";
import type { MadeVolume, VolumePlugin, VolumeTerms } from "./plugin.ts";

const FINGERPRINT_TIMEOUT_MS = 5000;
/** A daemon that a plugin starts, as for a FUSE mount, may keep its output open for ever. */
const LAST_OUTPUT_MS = 200;
const MAX_OUTPUT_LENGTH = 65_536;
const ANY_EXECUTE_BIT = 0o111;

const fingerprintSchema = z.object({ version: z.string().min(1).max(128) });
const createdSchema = z.object({ path: hostPathSchema.min(1), bytes: z.int().min(0).default(0) });
const failureSchema = z.object({ error: z.string().min(1) });

type Variables = Readonly<Record<string, string | number>>;

function gather(stream: Readable): () => string {
  let text = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    text = (text + chunk).slice(-MAX_OUTPUT_LENGTH);
  });
  return () => text.trim();
}

/** Gives its output. No shell comes between, and of the agent's environment it sees only `PATH`. */
async function call(program: string, operation: string, variables: Variables, timeoutMs: number): Promise<string> {
  const named = Object.entries({ OPERATION: operation, ...variables }).map(([name, value]) => [
    `DHV_${name}`,
    `${value}`,
  ]);
  const env = { PATH: process.env.PATH, ...Object.fromEntries(named) };
  const child = spawn(program, [operation], { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const [output, errors] = [gather(child.stdout), gather(child.stderr)];
  const closed = new Promise((resolve) => child.on("close", resolve));
  const timeout = AbortSignal.timeout(timeoutMs);
  try {
    const [code, signal] = await once(child, "exit", { signal: timeout });
    await Promise.race([closed, pause(LAST_OUTPUT_MS)]);
    if (code === 0) return output();
    const cause = parseQuietly(failureSchema, output())?.error ?? (errors() || output()).split("\n").at(-1);
    throw new Error(`its plugin ended with ${signal ?? `exit code ${code}`}${cause ? `: ${cause}` : ""}`);
  } catch (error) {
    if (!timeout.aborted || child.pid === undefined || child.exitCode !== null) throw error;
    process.kill(-child.pid, "SIGKILL");
    throw new Error(`its plugin did not finish within ${timeoutMs / 1000} s`);
  }
}

function externalPlugin(program: string, version: string, config: AgentConfig, nodeId: string): VolumePlugin {
  const variablesOf = (volume: VolumeTerms): Variables => ({
    VOLUMES_DIR: config.hostVolumesDir,
    PLUGIN_DIR: config.hostVolumePluginDir,
    NAMESPACE: volume.namespace,
    VOLUME_NAME: volume.name,
    VOLUME_ID: volume.id,
    NODE_ID: nodeId,
    NODE_POOL: config.pool,
    PARAMETERS: JSON.stringify(volume.parameters),
  });

  const create = async (volume: VolumeTerms): Promise<MadeVolume> => {
    await mkdir(config.hostVolumesDir, { recursive: true, mode: PASSABLE });
    const capacity = { CAPACITY_MIN_BYTES: volume.capacityMinBytes, CAPACITY_MAX_BYTES: volume.capacityMaxBytes };
    const output = await call(program, "create", { ...variablesOf(volume), ...capacity }, PLUGIN_TIMEOUT_MS);
    const created = parseQuietly(createdSchema, output);
    if (!created)
      throw new Error('its plugin did not print JSON with an absolute "path" and a whole number of "bytes"');
    return { hostPath: created.path, capacityBytes: created.bytes };
  };

  return {
    version,
    create,
    restore: create,
    async delete(volume): Promise<void> {
      await call(program, "delete", { ...variablesOf(volume), CREATED_PATH: volume.hostPath }, PLUGIN_TIMEOUT_MS);
    },
  };
}

/** By name. One that does not give its version is left out, and the log says why. */
export async function findExternalPlugins(config: AgentConfig, nodeId: string): Promise<Map<string, VolumePlugin>> {
  const plugins = new Map<string, VolumePlugin>();
  const examine = async (name: string): Promise<void> => {
    const program = join(config.hostVolumePluginDir, name);
    const stats = await stat(program);
    if (!stats.isFile() || (stats.mode & ANY_EXECUTE_BIT) === 0) return;
    if (name === MKDIR_PLUGIN || !pluginIdSchema.safeParse(name).success) throw new Error("it needs another name");
    const found = parseQuietly(fingerprintSchema, await call(program, "fingerprint", {}, FINGERPRINT_TIMEOUT_MS));
    if (!found) throw new Error('its fingerprint is not JSON with a "version"');
    plugins.set(name, externalPlugin(program, found.version, config, nodeId));
  };
  const names = await readdir(config.hostVolumePluginDir);
  await Promise.all(
    names.map((name) => examine(name).catch((error) => log(`cannot use volume plugin ${name}`, error))),
  );
  return new Map([...plugins].sort(([a], [b]) => (a < b ? -1 : 1)));
}
