import { join } from "node:path";
import { capabilitiesOf, userOf } from "../../model/job/drivers/capabilities.ts";
import type { Template } from "../../model/job/job.ts";
import { usersOfRun } from "../drivers/process/run-users.ts";
import type { User } from "../files/access.ts";
import { readState, writeState } from "../files/state-file.ts";
import { findAccount } from "../machine/users.ts";
import type { TaskRecord } from "./task-record.ts";

/** Only root's tasks can be other users. A container's user needs no way in, as its engine mounts the folders. */
function mayBeOtherUsers({ task }: TaskRecord): boolean {
  return process.getuid?.() === 0 && capabilitiesOf(task.Driver).usesNodeAccounts;
}

/** Each once, and without root, whom no folder stops. */
export function distinctUsers(users: readonly User[]): User[] {
  return users.filter(({ uid }, index) => uid > 0 && users.findIndex((user) => user.uid === uid) === index);
}

function usersPath({ dir }: TaskRecord): string {
  return join(dir.state, "users.json");
}

/** Whom the task's processes ran as when its folders were closed under it. */
export function savedUsers(task: TaskRecord): User[] {
  return readState<User[]>(usersPath(task)) ?? [];
}

/** A task may start as root and then become a user that its job does not name, as nginx does. */
export function saveRunningUsers(task: TaskRecord): void {
  if (!mayBeOtherUsers(task) || task.savedHandle === null) return;
  const users = distinctUsers([...savedUsers(task), ...usersOfRun(task.savedHandle)]);
  if (users.length > 0) writeState(usersPath(task), users, true);
}

/** An account that does not exist is refused as the task starts, and a `prestart` task may add it. */
async function accountNamed(name: string): Promise<User[]> {
  const account = name === "" ? null : await findAccount(name).catch(() => null);
  return account === null ? [] : [account];
}

async function ownerOf({ Uid, Gid }: Template): Promise<User[]> {
  if (!Uid || Uid < 0) return [];
  const [account = { uid: Uid, gid: Gid && Gid > 0 ? Gid : Uid }] = await accountNamed(`${Uid}`);
  return [account];
}

/** The users of this machine, other than the agent's, who need a task's folders. Its own `user` comes first. */
export async function usersOf(record: TaskRecord): Promise<User[]> {
  if (!mayBeOtherUsers(record)) return [];
  const { task } = record;
  const users = await Promise.all([accountNamed(userOf(task)), savedUsers(record), ...task.Templates.map(ownerOf)]);
  return distinctUsers(users.flat());
}
