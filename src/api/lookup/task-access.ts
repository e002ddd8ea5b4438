import { Rights } from "../../model/acl/rights.ts";
import { type Allocation, hasExited } from "../../model/allocation.ts";
import { Refusal } from "../../model/refusal.ts";
import { grantsOf, taskOf, workloadOf } from "../auth/workloads.ts";
import type { Call } from "../kit/route.ts";

/** What a node may read on behalf of one task. */
export interface TaskAccess {
  readonly namespace: string;
  readonly rights: Rights;
}

/** Without a root secret there are no policies to grant anything, so a task reads its whole namespace. */
export async function taskAccessOf({ access, store }: Call, alloc: Allocation, task: string): Promise<TaskAccess> {
  const { namespace } = alloc;
  if (access.caller.kind === "local") return { namespace, rights: Rights.ALL };
  if (hasExited(alloc) || (await taskOf(store, alloc, task)) === undefined) {
    throw new Refusal(404, "this node runs no such task");
  }
  const { rights } = await grantsOf(store, await workloadOf(store, alloc, task));
  return { namespace, rights };
}
