import { jobKey } from "../../model/job-record.ts";
import type { SnapshotCopy } from "../../model/replies/transfers.ts";
import type { Entry } from "../../model/snapshot.ts";
import type { Api } from "../client/api.ts";
import { readSnapshot } from "./file-format.ts";
import { Listing } from "./listing.ts";
import { type ItemKind, Outline, type Work } from "./outline.ts";
import { pagesOf, withRegionCopy } from "./region-copy.ts";
import type { SnapshotFile } from "./snapshot-file.ts";
import { compareWork, isActive, noWorkChanges, type WorkChanges } from "./work-changes.ts";

/** By name. `Changed` are in both, and go back to what the snapshot has. */
export interface ItemChanges {
  readonly Lost: Listing<string>;
  readonly Back: Listing<string>;
  readonly Changed: Listing<string>;
}

export interface RestorePreview extends WorkChanges {
  /** What the region is to the snapshot. Only the `same` cluster knows what has become of the snapshot's work. */
  readonly Cluster: "same" | "other" | "empty";
  /** In any but the same cluster: how many allocations the snapshot has as running. */
  readonly AsInSnapshot: number;
  /** In another cluster: how many of its allocations run on, on nodes that take no orders from the snapshot's. */
  readonly Abandoned: number;
  readonly Jobs: ItemChanges;
  readonly Variables: ItemChanges;
  readonly Tokens: ItemChanges;
  readonly Policies: ItemChanges;
  readonly Roles: ItemChanges;
  readonly AuthMethods: ItemChanges;
  readonly BindingRules: ItemChanges;
  readonly Namespaces: ItemChanges;
  readonly Quotas: ItemChanges;
  readonly Intentions: ItemChanges;
  readonly Pools: ItemChanges;
  /** A restore deletes no data, and in the same cluster the nodes list again what they have. */
  readonly Volumes: ItemChanges;
  /** Those that `Joined` the same cluster since stay its members. */
  readonly Nodes: ItemChanges & { readonly Joined: Listing<string> };
}

/** Compares a file that is known to be whole with the region, and changes neither. */
export async function previewRestore(api: Api, file: SnapshotFile): Promise<RestorePreview> {
  const snapshot = await Outline.of(recordsOfFile(file), () => false);
  const matters = (retired: Work): boolean =>
    snapshot.work.has(retired.id) || (retired.progress === "finished" && snapshot.jobs.has(jobKey(retired)));
  const region = await withRegionCopy(api, (copy) => Outline.of(recordsOfRegion(api, copy), matters));
  return compareOutlines(snapshot, region, Date.now());
}

function compareOutlines(snapshot: Outline, region: Outline, nowMs: number): RestorePreview {
  const Cluster = relation(snapshot, region);
  const isSame = Cluster === "same";
  const changesOf = (kind: ItemKind): ItemChanges => compareItems(snapshot, region, kind);
  const nodes = changesOf("node");
  const volumes = changesOf("volume");
  const none = new Listing<string>();
  return {
    Cluster,
    ...(isSame ? compareWork(snapshot, region, nowMs) : noWorkChanges()),
    AsInSnapshot: isSame ? 0 : countActive(snapshot),
    Abandoned: isSame ? 0 : countActive(region),
    Jobs: changesOf("job"),
    Variables: changesOf("variable"),
    Tokens: changesOf("token"),
    Policies: changesOf("policy"),
    Roles: changesOf("role"),
    AuthMethods: changesOf("authMethod"),
    BindingRules: changesOf("bindingRule"),
    Namespaces: changesOf("namespace"),
    Quotas: changesOf("quota"),
    Intentions: changesOf("intention"),
    Pools: changesOf("pool"),
    Volumes: isSame ? { ...volumes, Lost: none, Changed: none } : volumes,
    Nodes: isSame ? { ...nodes, Lost: none, Joined: nodes.Lost } : { ...nodes, Joined: none },
  };
}

/** A snapshot from before clusters had ids leaves the region its own, and so its nodes. */
function relation(snapshot: Outline, region: Outline): RestorePreview["Cluster"] {
  if (region.jobs.size === 0 && region.items("node").size === 0) return "empty";
  return snapshot.clusterId === undefined || snapshot.clusterId === region.clusterId ? "same" : "other";
}

function countActive({ work }: Outline): number {
  return [...work.values()].filter(isActive).length;
}

function compareItems(snapshot: Outline, region: Outline, kind: ItemKind): ItemChanges {
  const changes: ItemChanges = { Lost: new Listing(), Back: new Listing(), Changed: new Listing() };
  const [saved, current] = [snapshot.items(kind), region.items(kind)];
  for (const [key, { name }] of current) if (!saved.has(key)) changes.Lost.add(name);
  for (const [key, { name, digest }] of saved) {
    if (region.shutOut.has(key)) continue;
    if (!current.has(key)) changes.Back.add(name);
    else if (current.get(key)?.digest !== digest) changes.Changed.add(name);
  }
  return changes;
}

async function* recordsOfFile(file: SnapshotFile): AsyncGenerator<Entry> {
  for await (const line of readSnapshot(file)) {
    // The disks come last.
    if ("disk" in line) return;
    if ("kind" in line) yield line;
  }
}

async function* recordsOfRegion(api: Api, copy: SnapshotCopy): AsyncGenerator<Entry> {
  for await (const { Entries } of pagesOf(api, copy)) yield* Entries;
}
