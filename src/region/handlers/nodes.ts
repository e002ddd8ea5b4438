import { type JobRecord, jobKey } from "../../model/job-record.ts";
import { type DrainRecord, type DrainSpec, isIneligibleByDrainAlone, type Node } from "../../model/node.ts";
import { Refusal } from "../../model/refusal.ts";
import type { DrainOrder, NodesWritten, Nothing } from "../commands.ts";
import { type Context, requireNode } from "../core/context.ts";
import { requestEvaluation } from "../core/evaluations.ts";
import { removeNode, saveNode } from "../core/nodes.ts";
import type { Handler } from "./handler.ts";

/** In characters of JSON, for each of a node's fingerprint, its dynamic metadata and its drain's metadata. */
const MAX_NODE_DATA_LENGTH = 64 * 1024;

export function checkSize(what: string, data: unknown): void {
  if (JSON.stringify(data).length <= MAX_NODE_DATA_LENGTH) return;
  throw new Refusal(413, `${what} is over the limit of ${MAX_NODE_DATA_LENGTH} characters`);
}

export function effectiveMeta(staticMeta: Node["staticMeta"], dynamicMeta: Node["dynamicMeta"]): Node["meta"] {
  const entries = Object.entries({ ...staticMeta, ...dynamicMeta });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
}

/** One evaluation for each job that has live allocations on these nodes. */
function evaluateResidents(
  context: Context,
  nodeIds: readonly string[],
  trigger: "node-update" | "node-drain",
): NodesWritten {
  const { state } = context;
  const jobs = new Map<string, { job: JobRecord; nodeId: string }>();
  for (const nodeId of nodeIds) {
    for (const alloc of state.allocationsOnNode(nodeId)) {
      const job = state.job(alloc);
      if (job && job.status !== "dead") jobs.set(jobKey(job), { job, nodeId });
    }
  }
  // In a stable order, so that the same state gives the same ids.
  const residents = [...jobs.values()].sort((a, b) => a.job.createIndex - b.job.createIndex);
  return { evalIds: residents.map(({ job, nodeId }) => requestEvaluation(context, job, trigger, { nodeId })) };
}

export const setEligibility: Handler<"setEligibility"> = (context, { nodeIds, eligible, reason }): NodesWritten => {
  const changed: string[] = [];
  const ineligibleReason = eligible ? "" : reason;
  checkSize("Reason", reason);
  for (const node of nodeIds.map((id) => requireNode(context, id))) {
    if (eligible && node.drain) {
      throw new Refusal(
        400,
        `can not set node's scheduling eligibility to eligible while it is draining: ${node.name}`,
      );
    }
    const isSoAlready = node.eligible === eligible && !isIneligibleByDrainAlone(node);
    if (isSoAlready && (!reason || node.ineligibleReason === ineligibleReason)) continue;
    const lastDrain =
      node.lastDrain && !eligible ? { ...node.lastDrain, wasIneligible: true as const } : node.lastDrain;
    const message = `Node marked as ${eligible ? "eligible" : "ineligible"} for scheduling`;
    saveNode(
      context,
      { ...node, eligible, ineligibleReason, lastDrain },
      ineligibleReason ? `${message}: ${reason}` : message,
    );
    changed.push(node.id);
  }
  return eligible ? evaluateResidents(context, changed, "node-update") : { evalIds: [] };
};

function startDrain(context: Context, node: Node, spec: DrainSpec, meta: DrainOrder["meta"]): void {
  const { nowMs } = context;
  const startedAtMs = node.drain?.startedAtMs ?? nowMs;
  const deadlineAtMs = spec.deadlineMs === 0 ? null : nowMs + Math.max(0, spec.deadlineMs);
  const drain = { ...spec, startedAtMs, deadlineAtMs };
  const keptMeta = node.drain ? node.lastDrain?.meta : undefined;
  const wasIneligible = node.drain ? node.lastDrain?.wasIneligible : !node.eligible;
  const lastDrain: DrainRecord = {
    status: "draining",
    startedAtMs,
    updatedAtMs: nowMs,
    meta: meta ?? keptMeta ?? {},
    ...(wasIneligible && { wasIneligible }),
  };
  const message = node.drain ? "Node drain strategy updated" : "Node drain strategy set";
  saveNode(context, { ...node, eligible: false, drain, lastDrain }, message, "Drain");
}

function cancelDrain(context: Context, node: Node, { markEligible, meta }: DrainOrder): void {
  const reopens = markEligible === "as-before" ? isIneligibleByDrainAlone(node) : markEligible;
  const eligibility = reopens ? { eligible: true, ineligibleReason: "" } : {};
  if (node.drain && node.lastDrain) {
    const lastDrain = {
      ...node.lastDrain,
      status: "canceled",
      updatedAtMs: context.nowMs,
      meta: meta ?? node.lastDrain.meta,
    } as const;
    saveNode(
      context,
      { ...node, ...eligibility, drain: null, drainWaits: undefined, lastDrain },
      "Node drain disabled",
      "Drain",
    );
  } else if (reopens && !node.eligible) {
    saveNode(context, { ...node, ...eligibility }, "Node marked as eligible for scheduling");
  }
}

/** The whole set becomes ineligible before any job is evaluated, so nothing moves twice. */
export const setDrain: Handler<"setDrain"> = (context, order): NodesWritten => {
  checkSize("Meta", order.meta);
  for (const id of new Set(order.nodeIds)) {
    const node = requireNode(context, id);
    if (order.spec) startDrain(context, node, order.spec, order.meta);
    else cancelDrain(context, node, order);
  }
  return evaluateResidents(context, order.nodeIds, "node-drain");
};

export const applyNodeMeta: Handler<"applyNodeMeta"> = (context, { nodeId, meta }): Nothing => {
  const node = requireNode(context, nodeId);
  // A null is kept only while it has a static key to hide.
  const entries = Object.entries({ ...node.dynamicMeta, ...meta });
  const dynamicMeta = Object.fromEntries(
    entries.filter(([key, value]) => value !== null || Object.hasOwn(node.staticMeta, key)),
  );
  checkSize("Meta", dynamicMeta);
  saveNode(
    context,
    { ...node, dynamicMeta, meta: effectiveMeta(node.staticMeta, dynamicMeta) },
    "Node metadata updated",
  );
  return {};
};

export const evaluateNode: Handler<"evaluateNode"> = (context, { nodeId }): NodesWritten => {
  requireNode(context, nodeId);
  return evaluateResidents(context, [nodeId], "node-update");
};

export const purgeNode: Handler<"purgeNode"> = (context, { nodeId, former }): NodesWritten => {
  const node = former && !context.state.node(nodeId) ? former : requireNode(context, nodeId);
  removeNode(context, node, { purged: true });
  return evaluateResidents(context, [nodeId], "node-update");
};
