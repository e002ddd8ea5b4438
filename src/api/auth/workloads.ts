import { covers, type Policy, type Workload } from "../../model/acl/credentials.ts";
import { Rights } from "../../model/acl/rights.ts";
import { type Allocation, isOnlyDeclared } from "../../model/allocation.ts";
import type { Task, TaskGroup } from "../../model/job/job.ts";
import { jobKey } from "../../model/job-record.ts";
import type { RecordReader } from "../../store/reader.ts";

/** A dispatched or periodic instance counts as its parent. */
export async function workloadOf(store: RecordReader, alloc: Allocation, task: string): Promise<Workload> {
  const job = await store.get("job", jobKey(alloc));
  return { namespace: alloc.namespace, jobId: job?.parentId || alloc.jobId, group: alloc.group, task };
}

export async function groupOf(store: RecordReader, alloc: Allocation): Promise<TaskGroup | undefined> {
  if (isOnlyDeclared(alloc)) return undefined;
  const version = await store.get("version", String(alloc.versionId));
  return version?.spec.TaskGroups.find(({ Name }) => Name === alloc.group);
}

export async function taskOf(store: RecordReader, alloc: Allocation, name: string): Promise<Task | undefined> {
  return (await groupOf(store, alloc))?.Tasks.find(({ Name }) => Name === name);
}

/** The policies that are attached to a task, and what they and its own variables add up to. */
export async function grantsOf(store: RecordReader, task: Workload): Promise<{ policies: Policy[]; rights: Rights }> {
  const rows = await store.all("policy", { fields: { "$.workload.namespace": task.namespace } });
  const policies = rows.map(({ record }) => record).filter(({ workload }) => workload && covers(workload, task));
  const rules = policies.map((policy) => policy.rules);
  return { policies, rights: new Rights(rules, task) };
}
