import type { Allocation } from "../../model/allocation.ts";
import type { JobRef } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import type { Kind, Records } from "../../model/records.ts";
import { sameData } from "../../model/same-data.ts";
import type { Stamped } from "../../model/stamped.ts";

/** How many fields every compact allocation has. They come before any others. */
export const USUAL_ALLOCATION_FIELDS = 25;

/** The other one, if they are equal, so that memory holds a single copy. */
function shared<T>(value: T, other: T | undefined): T {
  return value === other ? (other as T) : value;
}

function sharedData<T>(value: T, other: T): T {
  return sameData(value, other) ? other : value;
}

/**
 * Gives the most numerous records a form that is equal to them and takes less memory. Records that come in a row tend
 * to be alike, so each shares what it can with the one before, and no table of strings has to be kept.
 */
export class Compactor {
  readonly #nodeOf: (id: string) => Node | undefined;
  readonly #anyOfJob: (job: JobRef) => Allocation | undefined;
  #lastAllocation: Allocation | undefined;
  #lastNode: Node | undefined;

  readonly #forms: { [K in Kind]?: (record: Records[K], previous?: Records[K]) => Records[K] } = {
    allocation: (alloc, previous) => this.#allocation(alloc, alloc, previous),
    // Only a registration brings new attributes. Any other change shares with the node's last record already.
    node: (node, previous) => (node.attributes === previous?.attributes ? node : this.#node(node)),
  };

  constructor(nodeOf: (id: string) => Node | undefined, anyOfJob: (job: JobRef) => Allocation | undefined) {
    this.#nodeOf = nodeOf;
    this.#anyOfJob = anyOfJob;
    // V8 gives each object its own copy of a time or a fraction, until it has seen that field hold something else.
    const blank = {} as Allocation;
    this.#allocation(blank, blank, blank);
  }

  compact<K extends Kind>(kind: K, record: Records[K], previous?: Records[K]): Records[K] {
    return this.#forms[kind]?.(record, previous) ?? record;
  }

  /** A compact copy with these stamps. An allocation's form is a copy anyway, and one is half the cost of writing it. */
  stamp<K extends Kind>(kind: K, fields: Records[K], stamps: Stamped, previous?: Records[K]): Records[K] {
    if (kind !== "allocation") return this.compact(kind, { ...fields, ...stamps }, previous);
    return this.#allocation(fields as Allocation, stamps, previous as Allocation | undefined) as Records[K];
  }

  /** One literal gives them all one layout, with the usual fields inside the object. That also makes them quick to read. */
  #allocation(alloc: Allocation, stamps: Stamped, previous: Allocation | undefined): Allocation {
    const last = this.#lastAllocation;
    const like = previous ?? (last?.jobId === alloc.jobId ? last : this.#anyOfJob(alloc));
    const node = previous ? undefined : this.#nodeOf(alloc.nodeId);
    const modifiedAtMs = shared(alloc.modifiedAtMs, last?.modifiedAtMs);
    const compact = {
      id: alloc.id,
      namespace: shared(alloc.namespace, like?.namespace),
      jobId: shared(alloc.jobId, like?.jobId),
      jobType: alloc.jobType,
      group: shared(alloc.group, like?.group),
      index: alloc.index,
      versionId: alloc.versionId,
      jobVersion: alloc.jobVersion,
      nodeId: shared(alloc.nodeId, node?.id),
      nodeName: shared(alloc.nodeName, node?.name),
      evalId: shared(alloc.evalId, like?.evalId),
      desired: alloc.desired,
      reported: shared(alloc.reported, last?.reported),
      revision: alloc.revision,
      score: shared(alloc.score, like?.score),
      createdAtMs: shared(alloc.createdAtMs, like?.createdAtMs),
      modifiedAtMs,
      createIndex: stamps.createIndex,
      modifyIndex: stamps.modifyIndex,
      role: alloc.role,
      deploymentId: shared(alloc.deploymentId, like?.deploymentId),
      reportSequence: alloc.reportSequence,
      startedAtMs: shared(alloc.startedAtMs, modifiedAtMs),
      health: alloc.health,
      healthAtMs: shared(alloc.healthAtMs, modifiedAtMs),
    } as Allocation;
    for (const field in alloc) {
      const value = alloc[field as keyof Allocation];
      if (value !== undefined && !(field in compact)) Reflect.set(compact, field, value);
    }
    this.#lastAllocation = compact;
    return compact;
  }

  #node(node: Node): Node {
    const like = this.#lastNode ?? node;
    const attributes = Object.entries(node.attributes).map(([key, value]) => [
      key,
      shared(value, like.attributes[key]),
    ]);
    const staticMeta = sharedData(node.staticMeta, like.staticMeta);
    this.#lastNode = {
      ...node,
      datacenter: shared(node.datacenter, like.datacenter),
      pool: shared(node.pool, like.pool),
      attributes: Object.fromEntries(attributes),
      staticMeta,
      meta: sharedData(node.meta, staticMeta),
      dynamicMeta: sharedData(node.dynamicMeta, like.dynamicMeta),
      drivers: sharedData(node.drivers, like.drivers),
      capacity: sharedData(node.capacity, like.capacity),
      reserved: sharedData(node.reserved, like.reserved),
      hostNetworks: sharedData(node.hostNetworks, like.hostNetworks),
      hostVolumes: sharedData(node.hostVolumes, like.hostVolumes),
    };
    return this.#lastNode;
  }
}
