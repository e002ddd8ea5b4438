import { once } from "node:events";
import { chmodSync, mkdirSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { closeDataDir } from "../../agent/files/access.ts";
import { Failure } from "../failure.ts";

// Relative, because a socket's path may have only about 100 bytes.
const LOCK_SOCKET = "lock";

/** Wrangler's layout, so that `wrangler d1 execute --local --persist-to DIR` opens the same databases. */
export const STORE_FOLDER = "v3";
const CLOSED = 0o700;

/** The directory may have been made open to all, as systemd does, and may have to stay passable for an agent's tasks. */
function closeToOthers(): void {
  closeDataDir(".");
  mkdirSync(STORE_FOLDER, { recursive: true, mode: CLOSED });
  chmodSync(STORE_FOLDER, CLOSED);
}

async function isHeld(): Promise<boolean> {
  const probe = connect(LOCK_SOCKET);
  try {
    await once(probe, "connect");
    return true;
  } catch {
    return false;
  } finally {
    probe.destroy();
  }
}

/**
 * Makes `dataDir` the working directory, closes it to other users, and holds it until this process ends. The lock is a
 * listening socket: the system closes it however the process dies, so it never goes stale.
 */
export async function enterDataDirectory(dataDir: string): Promise<void> {
  try {
    mkdirSync(dataDir, { recursive: true, mode: CLOSED });
    process.chdir(dataDir);
    if (!(await isHeld())) {
      closeToOthers();
      rmSync(LOCK_SOCKET, { force: true });
      const lock = createServer((visitor) => visitor.destroy());
      await once(lock.listen(LOCK_SOCKET).unref(), "listening");
      process.once("exit", () => rmSync(LOCK_SOCKET, { force: true }));
      return;
    }
  } catch (error) {
    throw new Failure(`Cannot use the data directory ${dataDir}: ${(error as Error).message}`);
  }
  throw new Failure(`Another Drover is using the data directory ${dataDir}. Stop it, or choose another --data-dir.`);
}
