import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import { NODE_CREDENTIAL_PREFIX, newSecret } from "../../model/acl/secrets.ts";
import { log } from "../log.ts";
import { identify, isAlive, type ProcessIdentity } from "../machine/processes.ts";
import type { AllocProgress } from "../runner/progress.ts";
import { closeDataDir, closeFolder, PASSABLE } from "./access.ts";
import { allocDir } from "./alloc-dir.ts";
import { readState, writeState } from "./state-file.ts";
import { unmountSecretsNow } from "./tmpfs.ts";

/** What a node must know of itself to restart its tasks while the control plane is unreachable. */
export interface SavedNode {
  readonly region: string;
  readonly meta: Readonly<Record<string, string>>;
}

/** Makes the data directory, locks it for this process, and gives its real path. */
export function openDataDir(path: string): string {
  // Nomad has an `alloc` folder too. Taking it would shut Nomad's tasks out of it, and unmount their secrets.
  if (existsSync(join(path, "client", "client-id")) && !existsSync(join(path, "credential.json"))) {
    throw new Error(`${path} is the data directory of a Nomad client; give Drover its own with --data-dir`);
  }
  mkdirSync(join(path, "alloc"), { recursive: true });
  mkdirSync(join(path, "state"), { recursive: true, mode: 0o700 });
  const dataDir = realpathSync(path);
  lock(dataDir);
  close(dataDir);
  return dataDir;
}

/** A task's user can pass through to its own allocation, and nobody can list or read anything on the way. */
function close(dataDir: string): void {
  closeDataDir(dataDir);
  chmodSync(join(dataDir, "alloc"), PASSABLE);
  closeFolder(join(dataDir, "state"));
  for (const id of readdirSync(join(dataDir, "alloc"))) {
    const stage = stageOf(dataDir, id);
    // Version 0.1.0 left every allocation open. The runners of unfinished ones close theirs, knowing whom to let in.
    if (stage !== "running") closeFolder(join(dataDir, "alloc", id));
    if (stage === "unknown" || stage === "finished") releaseSecrets(dataDir, id);
  }
}

/** Tasks may still run in an allocation whose saved state is damaged, which is told when it is loaded. */
function stageOf(dataDir: string, allocId: string): "unknown" | "damaged" | "waiting" | "running" | "finished" {
  try {
    const progress = readState<AllocProgress>(join(dataDir, "state", allocId, "progress.json"));
    if (progress === null) return "unknown";
    if (progress.finishedAtMs !== null) return "finished";
    return progress.begun ? "running" : "waiting";
  } catch {
    return "damaged";
  }
}

/** Mounts are all that is left when a data directory is deleted, and no runner would ever unmount those. */
function releaseSecrets(dataDir: string, allocId: string): void {
  try {
    unmountSecretsNow(allocDir(dataDir, allocId));
  } catch (error) {
    log(`cannot unmount the secrets of ${allocId}`, error);
  }
}

function lockHolder(path: string): ProcessIdentity | null {
  try {
    const [pid, startTicks, bootId = ""] = readlinkSync(path).split(":");
    const holder = { pid: Number(pid), startTicks: Number(startTicks), bootId };
    return isAlive(holder) ? holder : null;
  } catch {
    return null; // Another agent has just removed it.
  }
}

/** The lock is a link that names its holder: it appears whole, and needs no room on a full disk. */
function lock(dataDir: string): void {
  const path = join(dataDir, "agent.lock");
  const own = identify(process.pid);
  if (own === null) throw new Error("the agent needs /proc");
  for (;;) {
    try {
      symlinkSync(`${own.pid}:${own.startTicks}:${own.bootId}`, path);
      return;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
    const holder = lockHolder(path);
    if (holder) throw new Error(`another agent (pid ${holder.pid}) uses ${dataDir}; give each its own --data-dir`);
    rmSync(path, { force: true });
  }
}

/** The node's id follows from its credential, so a data directory without one makes a new node. */
export function loadCredential(dataDir: string): string {
  const path = join(dataDir, "credential.json");
  const credential = readState<string>(path);
  if (credential !== null) return credential;
  const made = newSecret(NODE_CREDENTIAL_PREFIX);
  writeState(path, made, true);
  return made;
}

export function loadNode(dataDir: string): SavedNode {
  return readState<SavedNode>(join(dataDir, "node.json")) ?? { region: "global", meta: {} };
}

export function saveNode(dataDir: string, node: SavedNode): void {
  writeState(join(dataDir, "node.json"), node, true);
}
