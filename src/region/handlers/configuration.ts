import { ALL_POOLS, DEFAULT_NAMESPACE, DEFAULT_POOL } from "../../model/configuration.ts";
import { intentionKey } from "../../model/intention.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Tail } from "../../model/shelf.ts";
import type { CommandResult, Nothing } from "../commands.ts";
import { collect, finishedShelves, ripen } from "../core/collection.ts";
import { markDirty, refOf } from "../core/context.ts";
import { disownDisks } from "../core/kept-disks.ts";
import { forgetUse } from "../core/recent-use.ts";
import { tailsOf } from "../core/shelves.ts";
import { cancelDeployment } from "../core/versions.ts";
import type { Handler } from "./handler.ts";

function checkNotBuiltIn(pool: string, verb: string): void {
  if (pool === DEFAULT_POOL || pool === ALL_POOLS) throw new Refusal(400, `${verb} node pool "${pool}" is not allowed`);
}

function checkNoLiveJobs(jobs: readonly JobRecord[], owner: string): void {
  const live = jobs.find((job) => job.status !== "dead");
  if (live) throw new Refusal(400, `${owner} has non-terminal jobs, such as "${live.jobId}"`);
}

function checkNoTail(tail: Tail | undefined, owner: string): void {
  if (tail) throw new Refusal(400, `${owner} has non-terminal jobs, such as the children of "${tail.parentId}"`);
}

export const putNodePools: Handler<"putNodePools"> = ({ state }, { pools }): Nothing => {
  for (const pool of pools) {
    checkNotBuiltIn(pool.name, "modifying");
    state.put("pool", pool);
  }
  return {};
};

export const deleteNodePool: Handler<"deleteNodePool"> = (context, { name }): Nothing => {
  const { state } = context;
  checkNotBuiltIn(name, "deleting");
  if (!state.pool(name)) throw new Refusal(404, "node pool not found");
  const member = [...state.all("node")].find((node) => node.pool === name);
  if (member) throw new Refusal(400, `node pool "${name}" has nodes, such as "${member.name}"`);
  const jobs = [...state.all("job")].filter((job) => job.pool === name);
  checkNoLiveJobs(jobs, `node pool "${name}"`);
  forgetUse(context, ({ pool }) => pool === name);
  checkNoTail(
    tailsOf(state).find(({ pool }) => pool === name),
    `node pool "${name}"`,
  );
  state.delete("pool", name);
  return {};
};

export const putNamespaces: Handler<"putNamespaces"> = ({ state }, { namespaces }): Nothing => {
  for (const namespace of namespaces) {
    const { name, quota } = namespace;
    if (quota !== undefined && !state.get("quota", quota)) {
      throw new Refusal(400, `Quota: namespace "${name}" names nonexistent quota "${quota}"`);
    }
    // The nomad CLI knows no weight, and must not reset one.
    const weight = namespace.weight ?? state.namespace(namespace.name)?.weight;
    state.put("namespace", { ...namespace, weight });
  }
  return {};
};

/** Its dead jobs go with it, so that a later namespace of the same name starts empty. */
export const deleteNamespace: Handler<"deleteNamespace"> = (context, { name }): Nothing => {
  const { state } = context;
  if (name === DEFAULT_NAMESPACE) throw new Refusal(400, "can not delete default namespace");
  if (!state.get("namespace", name)) throw new Refusal(404, "Namespace not found");
  const jobs = [...state.all("job")].filter((job) => job.namespace === name);
  checkNoLiveJobs(jobs, `namespace "${name}"`);
  checkNoTail(
    tailsOf(state).find(({ namespace }) => namespace === name),
    `namespace "${name}"`,
  );
  const variable = [...state.all("variable")].find(({ namespace }) => namespace === name);
  if (variable) throw new Refusal(400, `namespace "${name}" has variables, such as "${variable.path}"`);
  const volume = [...state.all("volume")].find(({ namespace }) => namespace === name);
  if (volume) throw new Refusal(400, `namespace "${name}" has host volumes, such as "${volume.name}"`);

  for (const job of jobs) {
    cancelDeployment(context, job, "Cancelled because job is stopped");
    state.delete("job", jobKey(job));
    markDirty(context, job, "job-deregister");
  }
  for (const job of Array.from(state.indexes.allocationsOfJob.keys(), refOf)) {
    if (job.namespace === name) disownDisks(context, job);
  }
  for (const ended of [...state.all("endedJob")]) {
    if (ended.namespace === name) state.delete("endedJob", jobKey(ended));
  }
  for (const rule of [...state.all("intention")]) {
    if (rule.namespace === name || rule.sourceNamespace === name) state.delete("intention", intentionKey(rule));
  }
  forgetUse(context, ({ namespace }) => namespace === name);
  for (const shelf of finishedShelves(state)) if (shelf.namespace === name) ripen(state, shelf, context.nowMs);
  state.delete("namespace", name);
  return {};
};

export const setSchedulerConfig: Handler<"setSchedulerConfig"> = (
  { state },
  { config, cas },
): CommandResult<"setSchedulerConfig"> => {
  const updated = cas === undefined || cas === state.config().modifyIndex;
  if (updated) state.put("schedulerConfig", config);
  return { updated };
};

export const collectGarbage: Handler<"collectGarbage"> = (context): Nothing => {
  collect(context, true);
  return {};
};

export const evaluateAll: Handler<"evaluateAll"> = (context): Nothing => {
  for (const job of context.state.all("job")) markDirty(context, job, "scheduled");
  return {};
};
