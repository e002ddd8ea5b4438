import { execFile } from "node:child_process";
import { chmodSync, chownSync, lstatSync, statSync } from "node:fs";
import { promisify } from "node:util";

const OWNER_AND_SPECIAL_BITS = 0o7700;
const STICKY_BIT = 0o1000;
const OTHERS_MAY_LIST = 0o004;
const OPEN_TO_GROUP = 0o750;
/** Others can reach what they know the name of, and can list nothing. */
export const PASSABLE = 0o711;

export interface User {
  readonly uid: number;
  readonly gid: number;
}

/** Leaves a folder to its owner alone. Anything else in its place is left as it is. */
export function closeFolder(path: string): void {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) chmodSync(path, stats.mode & OWNER_AND_SPECIAL_BITS);
}

/** Tasks' users may have to pass through a data directory. One that others own or share, such as /tmp, is left alone. */
export function closeDataDir(path: string): void {
  const { mode, uid } = statSync(path);
  if (uid === process.getuid?.() && (mode & STICKY_BIT) === 0) chmodSync(path, mode & PASSABLE);
}

export function isOpenToAll(path: string): boolean {
  return (lstatSync(path).mode & OTHERS_MAY_LIST) !== 0;
}

/** Makes a user the owner of a folder, and closes it to everyone else. */
export function handOver(path: string, { uid }: User): void {
  if (!lstatSync(path).isDirectory()) throw new Error(`${path} is no longer a folder`);
  chownSync(path, uid, -1);
  closeFolder(path);
}

/** Leaves a folder to its owner and these users. False, with nothing changed, without `setfacl` or POSIX ACLs. */
export function admitByAcl(path: string, users: readonly User[], rights: "r-x" | "rwx"): Promise<boolean> {
  const named = users.map(({ uid }) => `user:${uid}:${rights}`);
  const acl = ["user::rwx", ...named, "group::---", "other::---"].join(",");
  return promisify(execFile)("setfacl", ["--physical", "--set", acl, path]).then(Boolean, () => false);
}

/** Lets these users into a folder by their group. If they have none in common, everyone may pass and it gives false. */
export function admitByGroup(path: string, users: readonly User[]): boolean {
  const [gid = -1, ...otherGids] = new Set(users.map((user) => user.gid));
  chownSync(path, -1, gid);
  chmodSync(path, otherGids.length === 0 ? OPEN_TO_GROUP : PASSABLE);
  return otherGids.length === 0;
}
