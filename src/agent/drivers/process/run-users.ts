import type { User } from "../../files/access.ts";
import { readText } from "../../files/state-file.ts";
import { isAlive } from "../../machine/processes.ts";
import type { SavedHandle } from "../driver.ts";
import { processTree } from "./process-tree.ts";

/** Whom the processes of a run are now acting as, which need not be the user that it was started as. */
export function usersOfRun({ pid, ticks, bootId }: SavedHandle): User[] {
  const leader = { pid: Number(pid), startTicks: Number(ticks), bootId: String(bootId) };
  return isAlive(leader) ? processTree(leader.pid).flatMap((member) => userOf(member.pid)) : [];
}

/** The last id on each line is the one that counts for files. */
function userOf(pid: number): User[] {
  const [, uid, gid] = readText(`/proc/${pid}/status`)?.match(/^Uid:.*\t(\d+)\nGid:.*\t(\d+)$/m) ?? [];
  return uid === undefined ? [] : [{ uid: Number(uid), gid: Number(gid) }];
}
