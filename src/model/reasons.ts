// The scheduler decides and stores reasons. Only those who show one to a person put it in words.

import { type AfterReason, afterInWords } from "./after-reasons.ts";

import { ALL_POOLS } from "./configuration.ts";
import { QUOTA_DIMENSIONS, type QuotaDimension } from "./quota.ts";

import { clipped } from "./record-bytes.ts";

type Counts = Readonly<Record<string, number>>;

/** Why a node does not fit a group. */
export type Misfit =
  | { readonly code: "pool" | "datacenter"; readonly has: string; readonly wants: string }
  | { readonly code: "constraint"; readonly rule: string; readonly has?: string }
  | { readonly code: "missing"; readonly what: string }
  | { readonly code: "devices"; readonly name: string; readonly needs: number; readonly has: number }
  | { readonly code: "device-constraint"; readonly name: string; readonly rule: string; readonly has?: string }
  | { readonly code: "sticky-volume"; readonly name: string; readonly node: string }
  | { readonly code: "volume-claimed"; readonly name: string }
  | { readonly code: "host-network"; readonly written: string; readonly name?: string }
  | {
      readonly code: "port-address";
      readonly written: string;
      readonly label: string;
      readonly has: string;
      readonly wants: string;
    }
  | { readonly code: "distinct"; readonly rule: string; readonly hasValue: boolean };

/** Why a node has no room for one more allocation. */
export type Shortage =
  | {
      readonly code: "amount";
      readonly dimension: string;
      readonly unit: string;
      readonly needs: number;
      readonly has: number;
    }
  | {
      readonly code: "port";
      readonly label: string;
      readonly port: number;
      readonly takenBy: keyof typeof PORT_TAKEN_BY;
    }
  | { readonly code: "volume"; readonly name: string }
  | {
      readonly code: "free-devices";
      readonly name: string;
      readonly needs: number;
      readonly has: number;
      readonly unhealthy: number;
    }
  | { readonly code: "volume-not-ready"; readonly name: string; readonly state: string }
  | { readonly code: "driver"; readonly name: string; readonly description: string };

/** What holds a job back although a node may have room for it. */
export type Cap =
  | { readonly code: "region-limit"; readonly limit: string }
  | { readonly code: "max-running"; readonly parent: string; readonly limit: number }
  | {
      readonly code: "quota";
      readonly name: string;
      readonly dimension: QuotaDimension;
      readonly pool: string;
      readonly limit: number;
    }
  | {
      readonly code: "quota";
      readonly name: string;
      readonly device: string;
      readonly pool: string;
      readonly limit: number;
    };

export type Reason =
  | Misfit
  | Shortage
  | Cap
  | AfterReason
  | { readonly code: keyof typeof PLAIN }
  | { readonly code: "overcommitted"; readonly dimension: string; readonly unit: string; readonly has: number }
  | { readonly code: "job-changed"; readonly change: string }
  | { readonly code: "count-changed"; readonly count: number }
  | { readonly code: "preempted"; readonly by: string }
  | { readonly code: "node-down" | "node-silent"; readonly node: string }
  | { readonly code: "draining"; readonly node: string; readonly noSurge?: keyof typeof NO_SURGE }
  | { readonly code: "misplaced" | "rebalance" | "no-place"; readonly cause: Reason }
  | { readonly code: "tied-by-volume"; readonly names: readonly string[]; readonly cause: Reason }
  | { readonly code: "all-at-once"; readonly group: string; readonly cause: Reason }
  | { readonly code: "no-place-for-update"; readonly change: Reason; readonly cause: Reason }
  | { readonly code: "budget"; readonly block: "update" | "migrate"; readonly maxParallel: number }
  | { readonly code: "empty-pool" | "empty-datacenter"; readonly name: string }
  | { readonly code: "nodes-ruled-out"; readonly filtered: Counts; readonly exhausted: Counts }
  /** A refusal's message, or a reason that an earlier release stored in words. */
  | { readonly code: "message"; readonly text: string };

const PLAIN = {
  // To place or keep
  "group-wants-it": "the group wants it",
  "node-matches": "the node matches the job",
  "new-version": "the job has a new version",
  "in-place": "nothing that its tasks see has changed",
  rescheduled: "it failed, and is rescheduled",
  ended: "it ended",
  spread: "to restore the spread",
  "as-wanted": "it is as its job wants it",
  "no-attempts-left": "it failed, and its reschedule policy allows no more attempts",

  // To stop
  "job-stopped": "its job was stopped",
  "job-purged": "its job was purged",
  "group-removed": "the job no longer has its group",
  operator: "an operator stopped it",
  replaced: "it was replaced",
  retried: "its job was retried",
  "canary-promoted": "its canary was promoted",
  "canary-outdated": "a newer version of the job replaces this canary",
  "deployment-failed": "its deployment failed",
  "deployment-ended": "its deployment has ended",
  "ended-before-handover": "it ended before it could take over",
  "successor-drained": "its node is draining",
  "successor-outdated": "it is unhealthy, and the job has a newer version",
  "drain-ended": "the drain that it was started for has ended",
  drained: "node is drained",
  "drain-forced": "node is drained by force",
  "drain-deadline": "the drain's deadline has passed",
  "node-gone": "its node is gone",
  "distinct-value-taken": "another node has the job's distinct value",
  "replaced-while-silent": "it was replaced while its node was silent",
  "replacement-kept": "its replacement was kept instead",
  "original-finished": "the original allocation has finished",
  "original-reconnected": "the original allocation has reconnected",
  "stopped-since-snapshot": "it was stopped after the snapshot was saved",
  "room-taken-since-snapshot": "its node had given the room to other work after the snapshot was saved",
  "not-on-record": "the region had no record of it",
  "node-taken-over": "another machine has taken its node's place",
  "node-given-up": "its node had been given up",

  // To wait
  handover: "waiting for its successor to take over",
  "rollout-failed": "the deployment has failed",
  "rollout-paused": "the deployment is paused",
  "not-promoted": "the canaries are not promoted yet",
  "update-awaits-node": "it is updated once its node takes new work again",
  "node-closed": "its node takes no new work",
  "matches-no-node": "the job's new version matches no node",
  "reschedule-delay": "it failed, and waits for its reschedule delay",
  held: "many nodes fell silent together, so their work is held",
  "may-still-run": "stop_on_client_after may not have stopped it yet",
  "replace-forbidden": "its disconnect block waits for its node",
  "reschedule-forbidden": "it may not be rescheduled, so it gets no replacement",
  "stops-last": "system jobs stop last",
  "may-finish": "it may end by itself until the deadline",
  "earlier-moves": "waiting for the moves that were reserved before it",
  "reserved-for-moves": "the room that is left is reserved for other moves",
  "reserved-for-queue": "its room is reserved for a job that is ahead in the queue",

  // For an outcome
  "nothing-to-run": "no group has a count above 0",

  // For a drain to wait
  hidden: "work in a namespace that is not shown",
  "about-to-move": "it is about to move",
  stopping: "it is stopping",
  uploading: "its disk is being uploaded",
  "silent-unreplaced": "its node is silent, and it has not been replaced yet",
};

const PORT_TAKEN_BY = {
  node: "reserved by the node",
  allocation: "in use",
  itself: "asked for twice on one address",
};
const NO_SURGE = { disk: "a sticky disk", volume: "a writable volume" };
const MAX_LIST_BYTES = 4000;

export function inWords(reason: Reason): string {
  switch (reason.code) {
    case "pool":
      return `node pool is ${reason.has}, job wants ${reason.wants}`;
    case "datacenter":
      return `datacenter is ${reason.has}, job wants ${reason.wants}`;
    case "constraint":
      return `constraint ${reason.rule}: node has ${reason.has === undefined ? "no value" : `"${reason.has}"`}`;
    case "missing":
      return `node has no ${reason.what}`;
    case "devices":
      if (reason.has === 0) return `node has no device ${reason.name}`;
      return `device ${reason.name}: needs ${reason.needs}, node has ${reason.has} of one model`;
    case "device-constraint":
      return `device ${reason.name}: constraint ${reason.rule}: it has ${reason.has === undefined ? "no value" : `"${reason.has}"`}`;
    case "free-devices": {
      const unhealthy = reason.unhealthy > 0 ? `, and ${reason.unhealthy} unhealthy` : "";
      return `device ${reason.name}: needs ${reason.needs}, has ${reason.has} free${unhealthy}`;
    }
    case "host-network":
      if (reason.name === undefined) return `host network ${reason.written}: node has no value`;
      return `node has no host network ${reason.name}${reason.name === reason.written ? "" : ` (from ${reason.written})`}`;
    case "port-address":
      return `port ${reason.label} is on ${reason.has}, host network ${reason.written} is ${reason.wants}`;
    case "distinct":
      return `${reason.rule}: ${reason.hasValue ? "taken by another allocation of the job" : "node has no value"}`;
    case "amount":
      return `${reason.dimension}: needs ${reason.needs}${reason.unit && ` ${reason.unit}`}, has ${reason.has}`;
    case "overcommitted": {
      const has = `${reason.has}${reason.unit && ` ${reason.unit}`}`;
      return `node is overcommitted: its allocations hold more ${reason.dimension} than the ${has} that it has`;
    }
    case "port":
      return `port ${reason.port} is ${PORT_TAKEN_BY[reason.takenBy]}`;
    case "volume":
      return `volume ${reason.name} has a writer already`;
    case "volume-not-ready":
      return `volume ${reason.name} is ${reason.state}`;
    case "sticky-volume":
      return `its sticky volume ${reason.name} is on node ${reason.node}`;
    case "volume-claimed":
      return `sticky volume ${reason.name} is another allocation's`;
    case "tied-by-volume":
      return `volume ${reason.names.join(", ")} ties it to its node; ${inWords(reason.cause)}`;
    case "driver":
      return `driver ${reason.name} is unhealthy: ${reason.description}`;
    case "region-limit":
      return reason.limit;
    case "max-running":
      return `max_running of job "${reason.parent}" is ${reason.limit}`;
    case "quota": {
      const { label, unit } =
        "device" in reason ? { label: `device ${reason.device}`, unit: "" } : QUOTA_DIMENSIONS[reason.dimension];
      const where = reason.pool === ALL_POOLS ? "" : ` in node pool ${reason.pool}`;
      return `${label} exhausted: quota "${reason.name}" allows ${reason.limit}${unit && ` ${unit}`}${where}`;
    }
    case "job-changed":
      return reason.change;
    case "count-changed":
      return `the group's count is now ${reason.count}`;
    case "preempted":
      return `Preempted by alloc ID ${reason.by}`;
    case "node-down":
      return `node ${reason.node} is down`;
    case "node-silent":
      return `node ${reason.node} is silent`;
    case "draining":
      return `node ${reason.node} is draining${reason.noSurge ? `; no surge, as the group has ${NO_SURGE[reason.noSurge]}` : ""}`;
    case "misplaced":
    case "rebalance":
      return `${reason.code}: ${inWords(reason.cause)}`;
    case "no-place":
      return `no place for it: ${inWords(reason.cause)}`;
    case "all-at-once":
      return `all_at_once, and group "${reason.group}" has no place for all of its allocations: ${inWords(reason.cause)}`;
    case "no-place-for-update":
      return `${inWords(reason.change)}, and there is no place for it: ${inWords(reason.cause)}`;
    case "budget": {
      const setting = `${reason.block}.max_parallel is ${reason.maxParallel}`;
      return reason.maxParallel === 0 ? setting : `waiting for other allocations to be healthy, as ${setting}`;
    }
    case "empty-pool":
      return `no ready and eligible node in pool ${reason.name}`;
    case "empty-datacenter":
      return `no ready and eligible node in datacenter ${reason.name}`;
    case "nodes-ruled-out":
      return listRuledOut(reason.filtered, reason.exhausted);
    case "after":
    case "after-cannot-hold":
      return afterInWords(reason);
    case "message":
      return reason.text;
    default:
      return PLAIN[reason.code];
  }
}

function listRuledOut(filtered: Counts, exhausted: Counts): string {
  const nodes = (count: number): string => (count === 1 ? "1 node" : `${count} nodes`);
  const causes = [
    ...Object.entries(filtered).map(([rule, count]) => `${rule} excludes ${nodes(count)}`),
    ...Object.entries(exhausted).map(([what, count]) => `${what} exhausted on ${nodes(count)}`),
  ];
  return clipped(causes.join("; "), MAX_LIST_BYTES) || "no other node can take it";
}
