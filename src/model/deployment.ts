import type { JobRef } from "./job-record.ts";
import type { Stamped } from "./stamped.ts";

export interface DeploymentGroup {
  readonly autoRevert: boolean;
  readonly autoPromote: boolean;
  readonly promoted: boolean;
  readonly desiredTotal: number;
  readonly desiredCanaries: number;
  readonly canaryIds: readonly string[];
  readonly placed: number;
  readonly healthy: number;
  readonly unhealthy: number;
  readonly progressDeadlineMs: number;
  /** Null until the first placement, and while only an operator can move it on. */
  readonly progressByMs: number | null;
}

export interface Deployment extends Stamped, JobRef {
  readonly id: string;
  readonly versionId: number;
  readonly jobVersion: number;
  readonly jobCreateIndex: number;
  readonly status: "running" | "paused" | "successful" | "failed" | "cancelled";
  readonly description: string;
  readonly groups: Readonly<Record<string, DeploymentGroup>>;
  readonly createdAtMs: number;
  readonly modifiedAtMs: number;
}

export function isUnderWay(deployment: Deployment): boolean {
  return deployment.status === "running" || deployment.status === "paused";
}

export function awaitsPromotion(group: DeploymentGroup): boolean {
  return group.desiredCanaries > 0 && !group.promoted;
}
