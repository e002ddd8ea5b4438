import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Refusal } from "../../model/refusal.ts";

export interface Account {
  readonly name: string;
  readonly uid: number;
  readonly gid: number;
  readonly home: string;
}

/** Finds a user by name or id, wherever the machine keeps its accounts. */
export async function findAccount(user: string): Promise<Account> {
  const found = await promisify(execFile)("getent", ["passwd", "--", user]).catch(() => null);
  if (found === null) throw new Refusal(400, `this node has no user "${user}"`);
  const [name = "", , uid, gid, , home = "/"] = found.stdout.split(":");
  return { name, uid: Number(uid), gid: Number(gid), home };
}

/** The ids of all the groups that an account is in. */
export async function groupsOf({ name }: Account): Promise<number[]> {
  const { stdout } = await promisify(execFile)("id", ["-G", "--", name]);
  return stdout.trim().split(" ").map(Number);
}
