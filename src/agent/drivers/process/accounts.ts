import { Refusal } from "../../../model/refusal.ts";
import type { IdRange, UserRules } from "../../config.ts";
import { type Account, findAccount, groupsOf } from "../../machine/users.ts";

function isAmong(ranges: readonly IdRange[], id: number): boolean {
  return ranges.some(({ first, last }) => id >= first && id <= last);
}

/** Finds the account that a task is to run as, and refuses one that the node forbids, by whatever name. */
export async function allowedAccount(user: string, rules: UserRules): Promise<Account> {
  const account = await findAccount(user);
  const refusal = (setting: string): Refusal =>
    new Refusal(
      403,
      `this node does not let the task run as user "${account.name}"; see ${setting} in its configuration`,
    );
  const names = [user, account.name, `${account.uid}`, ...(account.uid === 0 ? ["root"] : [])];
  if (names.some((name) => rules.deniedNames.includes(name))) throw refusal("user.denylist");
  if (isAmong(rules.deniedUids, account.uid)) throw refusal("denied_host_uids");
  const groups = rules.deniedGids.length > 0 ? await groupsOf(account) : [];
  if (groups.some((gid) => isAmong(rules.deniedGids, gid))) throw refusal("denied_host_gids");
  return account;
}

export function accountVariables({ name, home }: Account): Record<string, string> {
  return { HOME: home, USER: name, LOGNAME: name };
}
