import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Cluster, Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";

export const MS = 1_000_000;
export const NO_RESCHEDULING = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };
export const NO_RETRIES = { ...NO_RESCHEDULING, RestartPolicy: { Attempts: 0, Mode: "fail" } };

export function shellTask(name: string, script: string, fields: object = {}) {
  const config = { command: "/bin/sh", args: ["-c", script] };
  const small = { Resources: { CPU: 20, MemoryMB: 16 }, LogConfig: { MaxFiles: 1, MaxFileSizeMB: 1 } };
  return { Name: name, Driver: "raw_exec", Config: config, ...small, ...fields };
}

/** Waits for an allocation of the job to have the status, and gives it whole. */
export function allocationOnce(cluster: Cluster, job: string, status: string): Promise<Json> {
  return until(`an allocation of ${job} is ${status}`, async () => {
    const all = await cluster.allocations(job);
    const found = all.find(({ ClientStatus }) => ClientStatus === status);
    if (!found) throw new Error(JSON.stringify(all.map(({ ClientStatus, TaskStates }) => [ClientStatus, TaskStates])));
    return cluster.api(`/v1/allocation/${found.ID}`);
  });
}

/** A script that, once it is told to stop, goes on until the cluster's folder has the file `name`. */
export function lingeringUntil(cluster: Cluster, name: string) {
  return `trap 'until [ -e ${cluster.dir}/${name} ]; do sleep 0.1; done; exit' INT; sleep 600 & wait`;
}

export function eventTypes(alloc: Json, task = "main"): string[] {
  return alloc.TaskStates[task].Events.map(({ Type }: Json) => Type);
}

export function eventMessages(alloc: Json, task = "main"): string {
  return alloc.TaskStates[task].Events.map(({ DisplayMessage }: Json) => DisplayMessage).join("\n");
}

export function allocPath(cluster: Cluster, alloc: Json, ...parts: string[]) {
  return join(cluster.dir, alloc.NodeName, "alloc", alloc.ID, ...parts);
}

export function stdoutOf(cluster: Cluster, alloc: Json, task = "main") {
  return readFileSync(allocPath(cluster, alloc, `alloc/logs/${task}.stdout.0`), "utf8");
}

/** The lines that tasks have appended to a file in the cluster's folder. */
export function linesIn(cluster: Cluster, name: string) {
  const path = join(cluster.dir, name);
  return existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
}

export function stopJob(cluster: Cluster, job: string) {
  return cluster.api(`/v1/job/${job}`, undefined, "DELETE");
}
