import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, chownSync, closeSync, constants, fstatSync, openSync, renameSync } from "node:fs";
import type { Server } from "node:net";
import { basename, dirname, join } from "node:path";
import type { User } from "../files/access.ts";
import { O_PATH, pinnedPath, withFolderInside } from "../files/confine.ts";
import { changeIn } from "../files/read-only.ts";

/** The task can put a link in the socket's place at any moment, so it is pinned first. */
function admit(path: string, owner: User | null): void {
  const fd = openSync(path, O_PATH | constants.O_NOFOLLOW);
  try {
    const stats = fstatSync(fd);
    if (!stats.isSocket() || stats.nlink !== 1) throw new Error("something else has taken the socket's place");
    if (owner !== null) chownSync(pinnedPath({ fd }), owner.uid, owner.gid);
    chmodSync(pinnedPath({ fd }), owner === null ? 0o666 : 0o600);
  } finally {
    closeSync(fd);
  }
}

/**
 * Listens at a path of any length, in place of whatever is there. With no owner, whoever can reach the folder may connect.
 * Closing a server deletes the name that it was bound to, which by then may mean another task's folder. So that name is unique.
 */
export function listenInside(server: Server, root: string, path: string, owner: User | null): Promise<void> {
  return withFolderInside(root, dirname(path), async (folder) => {
    const draft = join(folder, `.${randomUUID()}`);
    await once(server.listen(draft), "listening");
    admit(draft, owner);
    changeIn(folder, () => renameSync(draft, join(folder, basename(path))));
  });
}
