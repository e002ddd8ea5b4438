// All that a region shows to its users and its nodes, as one value for each record.
import { isDeepStrictEqual } from "node:util";
import type { Cluster, Json } from "../../support/cluster.ts";
import type { PacedNodes } from "./paced-nodes.ts";

/** By path. An entry of a list has its id after the list's path. */
export type Readings = Record<string, Json>;

const LISTS = {
  jobs: "job",
  allocations: "allocation",
  evaluations: "evaluation",
  deployments: "deployment",
  nodes: "node",
};

export const jobPath = (jobId: string) => `/v1/job/${encodeURIComponent(jobId)}`;

/** Undefined for what has been collected since it was listed. */
async function read(cluster: Cluster, path: string): Promise<Json> {
  const reply = await cluster.request(path);
  const text = await reply.text();
  if (reply.status === 404) return undefined;
  if (!reply.ok) throw new Error(`${path} answered ${reply.status}: ${text}`);
  return JSON.parse(text);
}

async function readJob(cluster: Cluster, jobId: string, readings: Readings) {
  const path = jobPath(jobId);
  for (const part of ["summary", "scale"]) readings[`${path}/${part}`] = await read(cluster, `${path}/${part}`);
  for (const version of (await read(cluster, `${path}/versions`))?.Versions ?? []) {
    readings[`${path}/versions ${version.Version}`] = version;
  }
}

export async function readRegion(cluster: Cluster, nodes: PacedNodes) {
  const readings: Readings = {};
  // An agent takes a new revision or version id calmly, as long as the rest is the same.
  for (const { revision, versionId, ...order } of await nodes.orders()) readings[`assignment ${order.id}`] = order;
  for (const [list, single] of Object.entries(LISTS)) {
    for (const entry of await cluster.api(`/v1/${list}`)) {
      const path = `/v1/${single}/${encodeURIComponent(entry.ID)}`;
      readings[`/v1/${list} ${entry.ID}`] = entry;
      readings[path] = await read(cluster, path);
      if (list === "jobs") await readJob(cluster, entry.ID, readings);
    }
  }
  return readings;
}

/** They say when a record was last written, and a later version may write it again. */
const STAMPS = ["ModifyIndex", "AllocModifyIndex", "SnapshotIndex", "ModifyTime"];

/** As this version would show what an earlier one read: without stamps, and in today's words. */
export function parseReadings(text: string) {
  const reworded = text.replaceAll("booked", "reserved");
  return JSON.parse(reworded, (field, value) => (STAMPS.includes(field) ? undefined : value));
}

/** What `now` must match: the record as it was stored, less the fields that have since become what a collection makes of them. */
export function lastingPart(stored: Json, collected: Json, now: Json) {
  const isCollected = (field: string) =>
    collected &&
    !isDeepStrictEqual(stored[field], collected[field]) &&
    isDeepStrictEqual(now?.[field], collected[field]);
  return Object.fromEntries(Object.entries(stored).filter(([field]) => !isCollected(field)));
}
