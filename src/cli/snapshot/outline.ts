import { createHash } from "node:crypto";
import { authMethodId } from "../../model/acl/auth-method.ts";
import { type Allocation, hasExited } from "../../model/allocation.ts";
import { decode } from "../../model/codec.ts";
import { intentionKey } from "../../model/intention.ts";
import type { PeriodicConfig } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { type Derivation, type JobRecord, type JobVersion, jobKey } from "../../model/job-record.ts";
import type { Kind, Records } from "../../model/records.ts";
import type { Entry } from "../../model/snapshot.ts";
import { variableKey } from "../../model/variable.ts";

// The little that a preview needs of each record. A snapshot and a region are both read into this, a record at a time.

/** `active` runs, or is about to. */
export type Progress = "active" | "finished" | "failed" | "stopped";

type WorkField = "id" | "namespace" | "jobId" | "jobType" | "group" | "index" | "nodeId" | "nodeName";

export interface Work extends Pick<Allocation, WorkField | "versionId" | "role" | "createdAtMs"> {
  readonly progress: Progress;
  readonly isSilent: boolean;
  /** It has failed, and its replacement is due. */
  readonly awaitsRetry: boolean;
}

type JobField = "namespace" | "jobId" | "type" | "stop" | "periodic" | "parameterized" | "versionId";

export type JobOutline = Pick<JobRecord, JobField | "submittedAtMs" | "launchedThroughMs">;

export interface GroupOutline {
  readonly name: string;
  readonly count: number;
  readonly isSticky: boolean;
}

export interface VersionOutline {
  readonly groups: readonly GroupOutline[];
  readonly periodic: PeriodicConfig | null;
}

interface DerivationOutline extends Pick<Derivation, "baseId" | "counts"> {
  /** Undefined if it is the base's. */
  readonly periodic: PeriodicConfig | null | undefined;
}

/** A record that people know by name. If its `digest` differs, a restore changes it. */
export interface Item {
  readonly name: string;
  readonly digest: string;
}

const ITEM_KINDS = [
  "job",
  "variable",
  "token",
  "policy",
  "role",
  "authMethod",
  "bindingRule",
  "namespace",
  "quota",
  "intention",
  "pool",
  "node",
  "volume",
] as const satisfies Kind[];
export type ItemKind = (typeof ITEM_KINDS)[number];

type Description = { key: string; name?: string; content: unknown };

const DESCRIPTIONS: { [K in ItemKind]: (record: Records[K], details: string | null) => Description } = {
  job: (job) => ({ key: jobKey(job), content: [job.versionId, job.submittedAtMs, job.stop] }),
  variable: (variable, items) => ({ key: variableKey(variable), content: items }),
  token: ({ accessorId, name, type, policies, roleIds, secretHash }) => ({
    key: accessorId,
    name: name || accessorId,
    content: [name, type, policies, roleIds, secretHash],
  }),
  policy: ({ name, description, workload }, text) => ({ key: name, content: [description, workload, text] }),
  role: ({ id, name, description, policies }) => ({ key: id, name, content: [name, description, policies] }),
  authMethod: (method) => ({ key: authMethodId(method), name: method.name, content: method.modifiedAtMs }),
  bindingRule: ({ id, method, bindType, bindName, modifiedAtMs }) => ({
    key: id,
    name: `${method} to ${bindName || bindType}`,
    content: modifiedAtMs,
  }),
  namespace: ({ createIndex, modifyIndex, ...namespace }) => ({ key: namespace.name, content: namespace }),
  quota: ({ createIndex, modifyIndex, ...quota }) => ({ key: quota.name, content: quota }),
  intention: (rule) => ({
    key: intentionKey(rule),
    name: `${rule.sourceNamespace}/${rule.source} to ${rule.namespace}/${rule.destination}`,
    content: rule.action,
  }),
  pool: ({ createIndex, modifyIndex, ...pool }) => ({ key: pool.name, content: pool }),
  volume: ({ id, namespace, name, revision }) => ({ key: id, name: `${namespace}/${name}`, content: revision }),
  // The rest of a node is its agent's to say.
  node: ({ id, name, eligible, drain, dynamicMeta }) => ({
    key: id,
    name,
    content: [eligible, drain?.startedAtMs, dynamicMeta],
  }),
};

export class Outline {
  /** Absent from what was stored before clusters had ids. */
  clusterId: string | undefined;
  readonly jobs = new Map<string, JobOutline>();
  readonly versions = new Map<number, VersionOutline>();
  readonly work = new Map<string, Work>();
  /** The ids of what was revoked and of the nodes that were purged, which no restore brings back. */
  readonly shutOut = new Set<string>();
  /** By version id. A base may come later than what is derived from it. */
  readonly #derivations = new Map<number, DerivationOutline>();
  readonly #items = new Map<ItemKind, Map<string, Item>>();

  /** Of the allocations that are retired, it takes only those that `matter`. */
  static async of(entries: AsyncIterable<Entry>, matters: (retired: Work) => boolean): Promise<Outline> {
    const outline = new Outline();
    for await (const entry of entries) outline.#add(entry, matters);
    for (const [id, derivation] of outline.#derivations) {
      const base = outline.versions.get(derivation.baseId);
      if (base) outline.versions.set(id, derivedOutline(base, derivation));
    }
    return outline;
  }

  items(kind: ItemKind): Map<string, Item> {
    const items = this.#items.get(kind) ?? new Map();
    this.#items.set(kind, items);
    return items;
  }

  group(versionId: number, name: string): GroupOutline | undefined {
    return this.versions.get(versionId)?.groups.find((group) => group.name === name);
  }

  #add({ kind, body, details }: Entry, matters: (retired: Work) => boolean): void {
    if (kind === "cluster") this.clusterId = decode(kind, body).id;
    else if (kind === "revokedToken") this.shutOut.add(decode(kind, body).id);
    else if (kind === "formerNode") {
      const node = decode(kind, body);
      if (node.purged) this.shutOut.add(node.id);
    } else if (kind === "job") {
      const job = decode(kind, body);
      this.jobs.set(jobKey(job), jobOutline(job));
    } else if (kind === "version") {
      const version = decode(kind, body);
      if (version.derivation) this.#derivations.set(version.id, derivationOutline(version.derivation));
      else this.versions.set(version.id, versionOutline(version));
    } else if (kind === "allocation") {
      const alloc = decode(kind, body);
      const work = workOf(alloc);
      if (!alloc.retired || matters(work)) this.work.set(work.id, work);
    }

    const itemKind = ITEM_KINDS.find((each) => each === kind);
    if (itemKind) this.#addItem(itemKind, body, details);
  }

  #addItem<K extends ItemKind>(kind: K, body: string, details: string | null): void {
    const { key, name = key, content } = DESCRIPTIONS[kind](decode(kind, body), details);
    this.items(kind).set(key, {
      name,
      digest: createHash("sha256").update(JSON.stringify(content)).digest("base64"),
    });
  }
}

function jobOutline(job: JobRecord): JobOutline {
  const { namespace, jobId, type, stop, periodic, parameterized, versionId, submittedAtMs, launchedThroughMs } = job;
  return { namespace, jobId, type, stop, periodic, parameterized, versionId, submittedAtMs, launchedThroughMs };
}

function versionOutline({ spec }: JobVersion): VersionOutline {
  const groups = spec.TaskGroups.map(({ Name, Count, EphemeralDisk }) => {
    return { name: Name, count: Count, isSticky: EphemeralDisk.Sticky || EphemeralDisk.Migrate };
  });
  return { groups, periodic: spec.Periodic };
}

function derivationOutline({ baseId, counts, fields }: Derivation): DerivationOutline {
  return { baseId, counts, periodic: fields.Periodic };
}

function derivedOutline(base: VersionOutline, { counts, periodic = base.periodic }: DerivationOutline): VersionOutline {
  const groups = counts && base.groups.map((group, position) => ({ ...group, count: counts[position] ?? group.count }));
  return { groups: groups ?? base.groups, periodic };
}

function workOf(alloc: Allocation): Work {
  const { id, namespace, jobId, jobType, group, index, nodeId, nodeName, versionId, role, createdAtMs } = alloc;
  const progress = progressOf(alloc);
  const isSilent = alloc.absence !== undefined;
  const awaitsRetry = alloc.rescheduleAtMs !== undefined;
  const place = { id, namespace, jobId, jobType, group, index, nodeId, nodeName };
  return { ...place, versionId, role, createdAtMs, progress, isSilent, awaitsRetry };
}

function progressOf(alloc: Allocation): Progress {
  if (alloc.cutShort) return "finished";
  if (alloc.reported === "failed") return "failed";
  if (alloc.desired !== "run") return "stopped";
  if (!hasExited(alloc)) return "active";
  return JOB_TYPES[alloc.jobType].runsToCompletion ? "finished" : "stopped";
}
