import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { Failure } from "../failure.ts";

// Relative, because a socket's path may have only about 100 bytes.
const LOCK_SOCKET = "lock";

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
 * Makes `dataDir` the working directory, and holds it until this process ends. The lock is a listening socket: the
 * system closes it however the process dies, so it never goes stale.
 */
export async function enterDataDirectory(dataDir: string): Promise<void> {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    process.chdir(dataDir);
    if (!(await isHeld())) {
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
