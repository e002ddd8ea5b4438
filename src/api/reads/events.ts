import type { Allocation } from "../../model/allocation.ts";
import type { Deployment } from "../../model/deployment.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import type { Change, ChangeOf } from "../../model/records.ts";
import type { AllocationReply } from "../../model/replies/allocation.ts";
import type { EventHead, EventPayload } from "../../model/replies/events.ts";
import { isDiscoverable } from "../../model/service-registration.ts";
import type { RecordReader } from "../../store/reader.ts";
import { allocationToWire } from "../wire/allocation.ts";
import { poolToWire } from "../wire/configuration.ts";
import { deploymentToWire } from "../wire/deployment.ts";
import { jobStub, jobToWire } from "../wire/job.ts";
import { nodeToWire } from "../wire/node.ts";
import { wireService } from "../wire/service.ts";
import { volumeToWire } from "../wire/volume.ts";
import { withWholeFacts } from "./allocations.ts";
import { presentEvaluations } from "./evaluations.ts";
import { withVersions } from "./jobs.ts";

export const TOPICS = [
  "Job",
  "Allocation",
  "Deployment",
  "Evaluation",
  "Node",
  "NodePool",
  "Service",
  "HostVolume",
] as const;

/** Null if the change is not one that Nomad would announce. */
export function headOf(change: Change): EventHead | null {
  const { kind, record, previous, deleted } = change;
  const head = (Topic: EventHead["Topic"], Type: string | null, Key: string, ...keys: string[]): EventHead | null => {
    const Namespace = "namespace" in record ? record.namespace : "";
    return Type === null ? null : { Topic, Type, Key, Namespace, FilterKeys: keys.length > 0 ? keys : null };
  };
  switch (kind) {
    case "job":
      return head("Job", deleted ? "JobDeregistered" : jobEvent(record, previous), record.jobId);
    case "allocation":
      return head("Allocation", allocationEvent(record, previous), record.id, record.jobId, record.deploymentId ?? "");
    case "deployment":
      return deleted ? null : head("Deployment", deploymentEvent(record, previous), record.id, record.jobId);
    case "evaluation":
      return deleted
        ? null
        : head("Evaluation", "EvaluationUpdated", record.id, record.jobId, record.deploymentId ?? "");
    case "node":
      return head("Node", deleted ? "NodeDeregistration" : nodeEvent(record, previous), record.id);
    case "pool":
      return head("NodePool", deleted ? "NodePoolDeleted" : "NodePoolUpserted", record.name);
    case "service":
      return head("Service", serviceEvent(change), wireService(record).ID, record.jobId, record.name);
    case "volume": {
      const type = deleted ? "HostVolumeDeleted" : "HostVolumeRegistered";
      return head("HostVolume", type, record.id, record.id, record.name, record.pluginId);
    }
    default:
      return null;
  }
}

/** An instance comes and goes as discovery sees it. */
function serviceEvent({ record, previous, deleted }: ChangeOf<"service">): string | null {
  if (!deleted && isDiscoverable(record)) return "ServiceRegistration";
  return isDiscoverable(previous ?? record) ? "ServiceDeregistration" : null;
}

function jobEvent(job: JobRecord, previous: JobRecord | undefined): string | null {
  if (job.stop && !previous?.stop) return "JobDeregistered";
  if (job.versionId !== previous?.versionId || job.stop !== previous.stop) return "JobRegistered";
  return job.status === previous.status ? null : "AllocationUpdated";
}

function allocationEvent(alloc: Allocation, previous: Allocation | undefined): string {
  if (previous === undefined || alloc.versionId !== previous.versionId) return "PlanResult";
  return alloc.desired === previous.desired ? "AllocationUpdated" : "AllocationUpdateDesiredStatus";
}

function deploymentEvent(deployment: Deployment, previous: Deployment | undefined): string {
  if (previous === undefined) return "PlanResult";
  const promoted = ({ groups }: Deployment): number => Object.values(groups).filter((group) => group.promoted).length;
  if (promoted(deployment) > promoted(previous)) return "DeploymentPromotion";
  return deployment.status === previous.status ? "DeploymentAllocHealth" : "DeploymentStatusUpdate";
}

function nodeEvent(node: Node, previous: Node | undefined): string {
  if (previous === undefined) return "NodeRegistration";
  if (node.drain?.startedAtMs !== previous.drain?.startedAtMs) return "NodeDrain";
  // An empty node's drain begins and ends in one step.
  if (node.lastDrain?.startedAtMs !== previous.lastDrain?.startedAtMs) return "NodeDrain";
  if (node.eligible !== previous.eligible) return "NodeEligibility";
  return node.status === previous.status && node.drain === null ? "NodeRegistration" : "NodeStreamEvent";
}

/** The payload of each change's event. Allocations and jobs need records that only storage has. */
export async function payloadsOf(store: RecordReader, changes: readonly Change[]): Promise<EventPayload[]> {
  const jobs = changes.filter((change) => change.kind === "job");
  const jobWires = await withVersions(
    store,
    jobs.map((change) => change.record),
    (job, version) => (version ? jobToWire(version, job) : jobStub(job)),
  );
  const allocationWires = await allocationPayloads(
    store,
    changes.filter((change) => change.kind === "allocation"),
  );
  const evaluationWires = await presentEvaluations(
    store,
    changes.filter((change) => change.kind === "evaluation").map((change) => change.record),
  );
  return changes.map((change): EventPayload => {
    switch (change.kind) {
      case "job":
        return { Job: jobWires.shift(), Deleted: change.deleted || undefined };
      case "allocation":
        return { Allocation: allocationWires.shift() };
      case "deployment":
        return { Deployment: deploymentToWire(change.record) };
      case "evaluation":
        return { Evaluation: evaluationWires.shift() };
      case "node":
        return { Node: nodeToWire(change.record) };
      case "pool":
        return { NodePool: poolToWire(change.record) };
      case "service":
        return { Service: wireService(change.record) };
      case "volume":
        return { Volume: volumeToWire(change.record) };
      default:
        throw new Error(`a change of a ${change.kind} is no event`);
    }
  });
}

async function allocationPayloads(
  store: RecordReader,
  changes: readonly ChangeOf<"allocation">[],
): Promise<AllocationReply[]> {
  const keys = changes.filter((change) => change.previous && change.details === undefined).map((change) => change.key);
  const stored = keys.length === 0 ? [] : await store.all("allocation", { keys, withDetails: true });
  const storedDetails = new Map(stored.map((row) => [row.record.id, row.details]));
  const rows = changes.map(({ record, details }) => ({
    record,
    details: details ?? storedDetails.get(record.id) ?? null,
  }));
  return withWholeFacts(store, rows, (facts) => ({ ...allocationToWire(facts), Job: null }));
}
