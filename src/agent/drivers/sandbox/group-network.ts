// The network of a group in `bridge` or `none` mode that has no containers. A mount keeps it alive without a process.
import { execFile } from "node:child_process";
import { existsSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { BridgeSettings } from "../../config.ts";
import { readState, writeState } from "../../files/state-file.ts";
import { log } from "../../log.ts";
import type { AllocNetwork, AllocSpec } from "../driver.ts";
import { type Attachment, attach, bridgePlugins, type CniResult, detach } from "./cni.ts";

const NAMESPACE_FILE_SYSTEM = 0x6e736673;

interface SavedNetwork {
  readonly attachment: Attachment;
  /** Absent until every plugin has done its part. */
  readonly result?: CniResult;
}

const run = promisify(execFile);

/** The plugins trip over one another as they make the firewall chains that all groups share. */
let queue: Promise<unknown> = Promise.resolve();

function inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
  const done = queue.then(work);
  queue = done.catch(() => {});
  return done;
}

function savedPath({ dir }: AllocSpec): string {
  return join(dir.state, "network.json");
}

function isNamespace(path: string): boolean {
  return existsSync(path) && statfsSync(path).type === NAMESPACE_FILE_SYSTEM;
}

async function remove(spec: AllocSpec): Promise<void> {
  const saved = readState<SavedNetwork>(savedPath(spec));
  if (saved === null) return;
  const { namespacePath } = saved.attachment;
  const isThere = isNamespace(namespacePath);
  try {
    // After a reboot there is only the address to give back.
    await detach({ ...saved.attachment, namespacePath: isThere ? namespacePath : "" }, saved.result);
  } finally {
    if (isThere) await run("umount", ["-l", namespacePath]);
    for (const path of [namespacePath, savedPath(spec)]) rmSync(path, { force: true });
  }
}

async function create(spec: AllocSpec, settings: BridgeSettings): Promise<SavedNetwork> {
  const { assignment, group, dir } = spec;
  await remove(spec).catch((error) => log(`cannot remove the former network of ${assignment.id}`, error));
  const attachment = {
    allocId: assignment.id,
    namespacePath: join(dir.state, "network-namespace"),
    networkName: settings.name,
    pluginFolders: settings.pluginFolders,
    plugins: group.Networks[0]?.Mode === "bridge" ? bridgePlugins(settings, assignment.ports) : [],
  };
  writeState(savedPath(spec), { attachment });
  writeFileSync(attachment.namespacePath, "");
  await run("unshare", [`--net=${attachment.namespacePath}`, "true"]);
  const saved = { attachment, result: await attach(attachment) };
  writeState(savedPath(spec), saved);
  return saved;
}

export async function setUpGroupNetwork(spec: AllocSpec, settings: BridgeSettings): Promise<AllocNetwork> {
  const found = readState<SavedNetwork>(savedPath(spec));
  const isWhole = found?.result !== undefined && isNamespace(found.attachment.namespacePath);
  const { attachment, result } = isWhole ? found : await inTurn(() => create(spec, settings));
  return {
    address: result?.ips?.[0]?.address.split("/")[0] ?? null,
    namespacePath: async () => attachment.namespacePath,
  };
}

export function tearDownGroupNetwork(spec: AllocSpec): Promise<void> {
  return inTurn(() => remove(spec));
}
