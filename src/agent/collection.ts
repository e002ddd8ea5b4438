import { statfsSync } from "node:fs";
import type { AgentConfig } from "./config.ts";
import { unlinkLogs } from "./files/log-links.ts";
import { removeTree } from "./files/remove-tree.ts";
import { unmountSecrets } from "./files/tmpfs.ts";
import { log } from "./log.ts";
import type { AllocHandle } from "./runner/handles.ts";

const KEPT_FOR_MS = 72 * 60 * 60 * 1000;
const LOW_DISK_BYTES = 1024 ** 3;
const LOW_INODES = 10_000;

function isDiskLow({ dataDir, fullDiskPercent }: AgentConfig): boolean {
  const { blocks, bfree, bavail, bsize, files, ffree } = statfsSync(dataDir);
  const usedBlocks = blocks - bfree;
  if (bavail * bsize < LOW_DISK_BYTES || (100 * usedBlocks) / (usedBlocks + bavail) > fullDiskPercent.bytes)
    return true;
  return files > 0 && (ffree < LOW_INODES || (100 * (files - ffree)) / files > fullDiskPercent.inodes);
}

/** Whether the oldest of `count` finished allocations, which the region no longer needs, should go. */
export function isDueForCollection(finishedAtMs: number, count: number, config: AgentConfig): boolean {
  return count > config.keptAllocations || Date.now() - finishedAtMs > KEPT_FOR_MS || isDiskLow(config);
}

/** The saved state goes last, so that a removal that is cut short is taken up again. */
export async function removeFolders({ dir, node, assignment }: AllocHandle): Promise<void> {
  unlinkLogs(node.config.dataDir, assignment);
  try {
    await unmountSecrets(dir);
    await removeTree(dir.root);
    await removeTree(dir.state);
  } catch (error) {
    log(`cannot remove ${dir.root}`, error);
  }
}
