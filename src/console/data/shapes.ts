import type { ClientStatus } from "../../model/allocation.ts";
import type { JobDiff } from "../../model/job/diff.ts";
import type { Job as JobSpec } from "../../model/job/job.ts";
import type { PlannedVerdict } from "../../model/previews.ts";

// The parts of the API's replies that the console reads. Times that are numbers are nanoseconds.

export type GroupCounts = Record<
  "Queued" | "Starting" | "Running" | "Complete" | "Failed" | "Lost" | "Unknown",
  number
>;

export interface JobSummary {
  Summary: Record<string, GroupCounts>;
  Children: Record<"Pending" | "Running" | "Dead", number>;
}

export interface JobStub {
  ID: string;
  Namespace: string;
  Type: string;
  NodePool: string;
  Status: string;
  Stop: boolean;
  Periodic: boolean;
  ParameterizedJob: boolean;
  SubmitTime: number;
  JobSummary: JobSummary;
}

export type Job = JobSpec & {
  Status: string;
  Version: number;
  Stable: boolean;
  SubmitTime: number;
  JobModifyIndex: number;
};

export interface JobScale {
  TaskGroups: Record<string, Record<"Desired" | "Placed" | "Running" | "Healthy" | "Unhealthy", number>>;
}

export interface JobVersions {
  Versions: Job[];
  Diffs: JobDiff[] | null;
}

export interface JobPlan {
  JobModifyIndex: number;
  Diff: JobDiff;
  FailedTGAllocs: Record<string, { Summary: string; CoalescedFailures: number }> | null;
  Annotations: { PreemptedAllocs: AllocationStub[] | null };
  NextPeriodicLaunch: string | null;
  Warnings: string;
  Verdicts: PlannedVerdict[];
}

export interface DeploymentGroup {
  Promoted: boolean;
  DesiredTotal: number;
  DesiredCanaries: number;
  PlacedCanaries: string[] | null;
  PlacedAllocs: number;
  HealthyAllocs: number;
  UnhealthyAllocs: number;
}

export interface Deployment {
  ID: string;
  JobVersion: number;
  Status: string;
  StatusDescription: string;
  TaskGroups: Record<string, DeploymentGroup>;
}

export interface TaskState {
  State: string;
  Failed: boolean;
  Restarts: number;
  Events: { Type: string; Time: number; DisplayMessage: string; FailsTask: boolean }[];
}

export interface AllocationStub {
  ID: string;
  Name: string;
  Namespace: string;
  JobID: string;
  JobVersion: number;
  TaskGroup: string;
  NodeID: string;
  NodeName: string;
  DesiredStatus: string;
  DesiredDescription: string;
  ClientStatus: ClientStatus;
  ClientDescription: string;
  DeploymentStatus: { Healthy: boolean | null; Canary: boolean } | null;
  TaskStates: Record<string, TaskState> | null;
  PreviousAllocation: string;
  NextAllocation: string;
  Misplaced: string;
  Outdated: boolean;
  PlaceReason: string;
  CreateTime: number;
}

export interface Allocation extends AllocationStub {
  AllocatedResources: {
    Tasks: Record<string, { Cpu: { CpuShares: number }; Memory: { MemoryMB: number } }>;
    Shared: { Ports: { Label: string; Value: number; HostIP: string }[] | null };
  };
}

export interface AllocationUsage {
  Tasks: Record<string, { ResourceUsage: { CpuStats: { TotalTicks: number }; MemoryStats: MemoryUsage } }>;
}

interface MemoryUsage {
  RSS: number;
  Usage: number;
}

export interface CheckResult {
  ID: string;
  Check: string;
  Service: string;
  Status: string;
  Output: string;
}

export interface FileInfo {
  Name: string;
  IsDir: boolean;
  Size: number;
  FileMode: string;
  ModTime: string;
  ContentType?: string;
}

export interface NodeDetails {
  ID: string;
  Name: string;
  Address: string;
  Datacenter: string;
  NodePool: string;
  NodeClass: string;
  Status: "ready" | "down" | "disconnected";
  SchedulingEligibility: string;
  IneligibleReason: string;
  DrainStrategy: { WaitingFor: string[] } | null;
  NodeResources: { Cpu: { CpuShares: number }; Memory: { MemoryMB: number } };
  Drivers: Record<string, { Healthy: boolean }>;
  Attributes: Record<string, string>;
  Meta: Record<string, string>;
  Events: { Message: string; Timestamp: string }[];
}
