// The fields of the API's replies that commands read. `--json` prints replies whole. Times are nanoseconds.
import type { PlannedVerdict } from "../../model/previews.ts";

export type TextMap = Record<string, string>;

export interface GroupSummary {
  Queued: number;
  Starting: number;
  Running: number;
  Failed: number;
  Complete: number;
  Lost: number;
  Unknown: number;
}

export interface JobSummary {
  Summary: Record<string, GroupSummary> | null;
}

interface JobHead {
  ID: string;
  Namespace: string;
  ParentID: string;
  Type: string;
  Priority: number;
  NodePool: string;
  Datacenters: string[];
  Status: string;
  Stop: boolean;
  SubmitTime: number;
}

export interface JobStub extends JobHead {
  Periodic: boolean;
  ParameterizedJob: boolean;
  JobSummary: JobSummary;
}

export interface Job extends JobHead {
  Version: number;
  Stable: boolean;
  VersionTag: { Name: string; Description: string } | null;
  JobModifyIndex: number;
  Dispatched: boolean;
  Periodic: { Spec?: string; Specs?: string[] | null; TimeZone?: string } | null;
  ParameterizedJob: object | null;
  TaskGroups: { Name: string; Count: number; Tasks: { Name: string; Lifecycle: object | null }[] }[];
}

export interface Submission {
  Source: string;
  Format: string;
  VariableFlags: TextMap | null;
  Variables: string;
}

export interface Written {
  EvalID: string;
  Warnings?: string;
}

export interface Diff {
  Type: "None" | "Added" | "Deleted" | "Edited";
  Name?: string;
  ID?: string;
  Old?: string;
  New?: string;
  Annotations?: string[] | null;
  Fields?: Diff[] | null;
  Objects?: Diff[] | null;
  TaskGroups?: Diff[] | null;
  Tasks?: Diff[] | null;
}

export interface PlacementFailure {
  NodesEvaluated: number;
  NodesInPool: number;
  NodesExhausted: number;
  NodePool?: string;
  NodesAvailable: Record<string, number> | null;
  ConstraintFiltered: Record<string, number> | null;
  DimensionExhausted: Record<string, number> | null;
  CoalescedFailures: number;
}

export type PlacementFailures = Record<string, PlacementFailure> | null;

export interface Plan {
  JobModifyIndex: number;
  Diff: Diff;
  Annotations: { PreemptedAllocs: AllocationStub[] | null } | null;
  Verdicts?: PlannedVerdict[];
  FailedTGAllocs: PlacementFailures;
  NextPeriodicLaunch: string | null;
  Warnings: string;
}

export interface Evaluation {
  ID: string;
  Namespace: string;
  JobID: string;
  Priority: number;
  Type: string;
  TriggeredBy: string;
  Status: string;
  StatusDescription?: string;
  DeploymentID?: string;
  FailedTGAllocs?: PlacementFailures;
  CreateTime: number;
}

export interface DeploymentGroup {
  AutoPromote?: boolean;
  Promoted: boolean;
  DesiredCanaries: number;
  DesiredTotal: number;
  PlacedAllocs: number;
  HealthyAllocs: number;
  UnhealthyAllocs: number;
}

export interface Deployment {
  ID: string;
  Namespace: string;
  JobID: string;
  JobVersion: number;
  Status: string;
  StatusDescription: string;
  TaskGroups: Record<string, DeploymentGroup>;
  CreateIndex: number;
  CreateTime: number;
}

export interface TaskState {
  State: string;
  Failed: boolean;
  Restarts: number;
  Events: { Type: string; Time: number; DisplayMessage: string }[] | null;
}

export interface AllocationStub {
  ID: string;
  Namespace: string;
  Name: string;
  NodeID: string;
  NodeName: string;
  JobID: string;
  JobVersion: number;
  TaskGroup: string;
  DesiredStatus: string;
  DesiredDescription?: string;
  ClientStatus: string;
  ClientDescription?: string;
  DeploymentStatus?: { Healthy: boolean | null; Canary: boolean } | null;
  TaskStates: Record<string, TaskState> | null;
  PreviousAllocation?: string;
  NextAllocation?: string;
  Misplaced?: string;
  Outdated?: boolean;
  PlaceReason?: string;
  CreateTime: number;
  ModifyTime: number;
}

export interface Allocation extends AllocationStub {
  /** Null once its version has been collected. */
  Job: Job | null;
  Resources: { CPU: number; MemoryMB: number; DiskMB: number };
  AllocatedResources: { Shared: { Ports: { Label: string; Value: number; To: number; HostIP: string }[] | null } };
}

export interface NodeStub {
  ID: string;
  Name: string;
  Datacenter: string;
  NodePool: string;
  NodeClass: string;
  Status: string;
  SchedulingEligibility: string;
  IneligibleReason?: string;
  Drain: boolean;
}

export interface Node extends NodeStub {
  Attributes: TextMap;
  Meta: TextMap | null;
  Drivers: Record<string, { Healthy: boolean }> | null;
  DrainStrategy: { Deadline: number; ForceDeadline: string | null; WaitingFor?: string[] | null } | null;
  LastDrain: { Status: string; Meta: TextMap | null } | null;
  NodeResources: { Cpu: { CpuShares: number }; Memory: { MemoryMB: number }; Disk: { DiskMB: number } };
  Events: { Message: string; Timestamp: string }[] | null;
}

export interface NodePool {
  Name: string;
  Description: string;
  Meta: TextMap | null;
  SchedulerConfiguration: { SchedulerAlgorithm?: string } | null;
}

export interface Namespace {
  Name: string;
  Description: string;
  Meta: TextMap | null;
  Capabilities: { EnabledTaskDrivers: string[] | null; DisabledTaskDrivers: string[] | null } | null;
}

export interface Variable {
  Namespace: string;
  Path: string;
  ModifyIndex: number;
  ModifyTime: number;
  Items?: TextMap | null;
}

export interface ServiceRegistration {
  ID: string;
  JobID: string;
  AllocID: string;
  Datacenter: string;
  Address: string;
  Port: number;
  Tags: string[] | null;
}

export interface FileInfo {
  Name: string;
  IsDir: boolean;
  Size: number;
  FileMode: string;
  ModTime: string;
}

export interface SchedulerConfig {
  SchedulerAlgorithm: string;
  MemoryOversubscriptionEnabled: boolean;
  RejectJobRegistration: boolean;
  PauseEvalBroker: boolean;
  PreemptionConfig: Record<`${"Service" | "Batch" | "System" | "SysBatch"}SchedulerEnabled`, boolean>;
  ModifyIndex: number;
}
