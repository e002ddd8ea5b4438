import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Owner } from "./install.ts";

/** Reads a task's `user`. A container's is often a number, or `uid:gid`, that this machine has no account for. */
export async function ownerOf(user: string): Promise<Owner | null> {
  if (user === "") return null;
  const [, uid, gid = uid] = /^(\d+)(?::(\d+))?$/.exec(user) ?? [];
  if (uid !== undefined) return { uid: Number(uid), gid: Number(gid) };
  const id = async (flag: string): Promise<number> =>
    Number((await promisify(execFile)("id", [flag, "--", user])).stdout);
  return { uid: await id("-u"), gid: await id("-g") };
}
