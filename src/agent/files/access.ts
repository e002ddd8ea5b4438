import { execFile } from "node:child_process";
import { chmodSync, lstatSync } from "node:fs";
import { promisify } from "node:util";

const OWNER_AND_SPECIAL_BITS = 0o7700;
const OTHERS_BITS = 0o007;

/** Node.js cannot set an ACL, and most machines lack `setfacl`. `tar` sets one as it unpacks a folder over itself. */
const SET_ACL = `tar -cf - --format=posix --no-recursion . | tar -xf - --acls --pax-option="SCHILY.acl.access:=$1"`;

/** Leaves a folder to its owner alone. Anything else in its place is left as it is. */
export function closeFolder(path: string): void {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) chmodSync(path, stats.mode & OWNER_AND_SPECIAL_BITS);
}

/** Leaves a folder to its owner and to these users, who have their rights throughout. */
export async function admitOnly(path: string, uids: readonly number[], rights: "r-x" | "rwx"): Promise<void> {
  if (uids.length === 0) return closeFolder(path);
  if (!lstatSync(path).isDirectory()) throw new Error(`${path} is no longer a folder`);
  const named = [...new Set(uids)].map((uid) => `user:${uid}:${rights}`);
  const acl = ["user::rwx", ...named, "group::---", `mask::${rights}`, "other::---"].join("\n");
  const { stderr } = await promisify(execFile)("/bin/sh", ["-c", SET_ACL, "sh", acl], { cwd: path });
  // To `tar`, an ACL that it could not set is worth only a warning.
  const { mode } = lstatSync(path);
  if ((mode & OTHERS_BITS) === 0 && (mode & 0o010) !== 0) return;
  throw new Error(`a task's user needs a data directory on a file system with POSIX ACLs: ${stderr.trim()}`);
}
