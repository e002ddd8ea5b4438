// All that the region may use of the scheduler. docs/scheduler-internals.md follows a job and a drain through it.

export { cappedReservers } from "./allocate/caps.ts";
export type { Changes } from "./allocate/draft.ts";
export { estimateStarts, waitingInOrder } from "./allocate/estimates.ts";
export { FreedRoom } from "./allocate/freed-room.ts";
export { NodeCaches } from "./allocate/node-scores.ts";
export { Queue, type WaitingJob } from "./allocate/queue.ts";
export type { ClusterView } from "./allocate/view.ts";
export { whyWaiting, withinCaps } from "./allocate/why-waiting.ts";
export { resourcesNeeded } from "./capacity/claims.ts";
export { type Demand, Demands, portCount } from "./capacity/demand.ts";
export { FairShares, type Tenant } from "./capacity/fair-shares.ts";
export { Ledger } from "./capacity/ledger.ts";
export { holdsAs } from "./capacity/node-load.ts";
export { QuotaUsage } from "./capacity/quota-usage.ts";
export { amountsOn } from "./capacity/resources.ts";
export { countsAsRunning, RunningChildren } from "./capacity/running-children.ts";
export { hasOnlyLastWork, isDrained, isStranded, stopsLast } from "./moves/drain.ts";
export { planRebalance, type Rebalance } from "./moves/rebalance.ts";
export { explainJob } from "./reconcile/explain.ts";
export { type Plan, planJob } from "./reconcile/plan.ts";
export { consequenceOf } from "./reconcile/reports.ts";
export { awaitsRepair } from "./reconcile/reschedule.ts";
export type { Verdict } from "./reconcile/verdict.ts";
export { disruptionByForce } from "./slots/budget.ts";
export { isHeld, isIrreplaceable, isWorthAwaiting } from "./slots/silence.ts";
export { conditionOf, isHealthy, isServing, slotKeyOf, wasFoundHealthy } from "./slots/slot.ts";
export { asHolder, asOriginal, dismissed, reinstated, stopped, withoutRole } from "./slots/transitions.ts";
