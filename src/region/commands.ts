import type { AuthMethod, BindingRule } from "../model/acl/auth-method.ts";
import type { Bindings } from "../model/acl/bindings.ts";
import type { JoinToken, Login, OneTimeToken, Policy, Role, Token } from "../model/acl/credentials.ts";
import type { Namespace, NodePool, SchedulerConfig } from "../model/configuration.ts";
import type { FanOut } from "../model/fan-out.ts";
import type { HistorySettings, Note } from "../model/history.ts";
import type { Intention, IntentionRef, Rule } from "../model/intention.ts";
import type { DispatchContent } from "../model/job/dispatch.ts";
import type { Job } from "../model/job/job.ts";
import type { JobRef, JobSubmission, JobVersion, VersionTag } from "../model/job-record.ts";
import type { RootKey, SealedKind } from "../model/keyring.ts";
import type { DrainSpec, FormerNode } from "../model/node.ts";
import type { Declaration } from "../model/protocol/declaration.ts";
import type { NodeFingerprint } from "../model/protocol/registration.ts";
import type { AllocationReport } from "../model/protocol/report.ts";
import type { VolumeReport } from "../model/protocol/volumes.ts";
import type { Quota } from "../model/quota.ts";
import type { RebalancePreview } from "../model/replies/previews.ts";
import type { Unstamped } from "../model/stamped.ts";
import type { LockTerms, Variable, VariableAddress } from "../model/variable.ts";
import type { HostVolume } from "../model/volume.ts";

export interface JobWritten {
  /** Empty for periodic and parameterized jobs, and when an unknown job is stopped. */
  readonly evalId: string;
  readonly jobModifyIndex: number;
}

export interface SubmittedJob {
  readonly job: Job;
  /** The groups that keep their present counts, as they were submitted with `scaling` and no count. */
  readonly uncounted?: readonly string[];
  readonly preserveCounts?: boolean;
  readonly preserveResources?: boolean;
}

/** What is a dispatched child's own. */
export interface DispatchRow extends DispatchContent {
  /** Empty for none. */
  readonly idempotencyToken: string;
  /** If no child has its token, none is made, and its child's id is empty. */
  readonly onlyFind?: boolean;
}

/** Names the parent. */
export interface DispatchOrder extends JobRef {
  readonly idPrefix: string;
  readonly priority?: number;
}

export interface Dispatched extends JobWritten {
  readonly childId: string;
  /** False if an earlier dispatch with the same idempotency token made it. */
  readonly isNew: boolean;
}

export interface DeploymentWritten {
  readonly evalId: string;
  readonly revertedToVersion: number | null;
}

export interface NodesWritten {
  readonly evalIds: readonly string[];
}

export interface DrainOrder {
  readonly nodeIds: readonly string[];
  /** Null cancels. */
  readonly spec: DrainSpec | null;
  /** Counts only on a cancel. `as-before` spares a node that is ineligible apart from its drain. */
  readonly markEligible: boolean | "as-before";
  readonly meta: Readonly<Record<string, string>> | null;
}

/** What is known of a node that registers, beside its fingerprint. */
export interface Arrival {
  /** The cluster that it has joined before, if any. */
  readonly clusterId?: string;
  /** The machine that was this node until now has been asked to poll, and has not. */
  readonly isUnanswered?: true;
  /** From storage. */
  readonly former?: FormerNode | null;
}

export interface Admission {
  readonly clusterId: string;
  /** Another machine may still be this node, and nothing was changed. */
  readonly isContested: boolean;
}

/** Narrows a question to some jobs. */
export interface JobScope {
  /** Null for every namespace. */
  readonly namespaces: readonly string[] | null;
  readonly jobId: string | null;
}

/** With an id, it changes that volume. An empty `nodeId` or `pool` is any. */
export type VolumeSpecification = Pick<
  HostVolume,
  | "id"
  | "namespace"
  | "name"
  | "pluginId"
  | "parameters"
  | "capabilities"
  | "hostPath"
  | "nodeId"
  | "pool"
  | "constraints"
> &
  Pick<HostVolume, "capacityMinBytes" | "capacityMaxBytes" | "capacityBytes">;

type Untimed<Record> = Omit<Record, "createIndex" | "modifyIndex" | "createdAtMs" | "modifiedAtMs">;

export type Nothing = Record<string, never>;

/**
 * Every write that a region accepts, as a function from its input to its result. The API checks an input's shape; the
 * region checks it against state, and refuses with a `Refusal`. Ids are whole, never prefixes.
 */
export interface Commands {
  /** Also starts a stopped job, and reverts one: the caller reads the old specification from storage. */
  registerJob(
    input: SubmittedJob & {
      submission?: JobSubmission;
      enforceIndex?: number;
      enforcePriorVersion?: number;
      /** The version that `job` was read from. */
      revertsTo?: number;
      evalPriority?: number;
    },
  ): JobWritten;
  /** With `children`, those that wait or run are stopped too, in the time after the reply. */
  stopJob(
    input: JobRef & { purge: boolean; children?: boolean; skipShutdownDelay: boolean; evalPriority?: number },
  ): JobWritten;
  /** Leaves out a job that is no longer at that version. Unless `whole`, its slots that have succeeded stay done. */
  retryJobs(input: { runs: readonly (JobRef & { versionId: number })[]; whole: boolean }): {
    retried: (JobWritten & { jobId: string })[];
  };
  evaluateJob(input: JobRef & { forceReschedule: boolean }): JobWritten;
  /** A null count only records the event. */
  scaleJob(
    input: JobRef & {
      group: string;
      count: number | null;
      message: string;
      error: boolean;
      meta: Record<string, unknown> | null;
      enforceIndex?: number;
    },
  ): JobWritten;
  /** Both versions come from storage. `otherStable` is the job's newest stable version but for `version`. */
  setStability(input: { version: JobVersion; stable: boolean; otherStable: JobVersion | null }): Nothing;
  tagVersion(input: JobRef & Omit<VersionTag, "atMs">): { atMs: number };
  untagVersion(input: JobRef & { name: string }): Nothing;
  dispatchJob(input: DispatchOrder & DispatchRow): Dispatched;
  /** One child for each row, in order, or none at all. */
  dispatchMany(input: DispatchOrder & { rows: readonly DispatchRow[]; fanOut?: FanOut }): { children: Dispatched[] };
  forcePeriodic(input: JobRef): JobWritten;

  promoteDeployment(input: { deploymentId: string; groups: readonly string[] | "all" }): DeploymentWritten;
  failDeployment(input: { deploymentId: string }): DeploymentWritten;
  pauseDeployment(input: { deploymentId: string; pause: boolean }): DeploymentWritten;
  setAllocationHealth(input: {
    deploymentId: string;
    healthyIds: readonly string[];
    unhealthyIds: readonly string[];
  }): DeploymentWritten;

  /** Stops it at once; its slot is then filled again. */
  stopAllocation(input: JobRef & { allocId: string; skipShutdownDelay: boolean }): { evalId: string };
  reportAllocations(input: { nodeId: string; reports: readonly AllocationReport[] }): Nothing;
  declareAllocations(input: Omit<Declaration, "job"> & { nodeId: string; job: Job | null }): Nothing;
  deleteDisk(input: { allocId: string }): Nothing;
  /** It comes back with its allocation's next report. */
  deleteService(input: { key: string }): Nothing;
  rebalance(input: JobScope): RebalancePreview;

  registerNode(input: NodeFingerprint & { arrival?: Arrival }): Admission;
  setEligibility(input: { nodeIds: readonly string[]; eligible: boolean; reason: string }): NodesWritten;
  setDrain(input: DrainOrder): NodesWritten;
  applyNodeMeta(input: { nodeId: string; meta: Record<string, string | null> }): Nothing;
  evaluateNode(input: { nodeId: string }): NodesWritten;
  /** `former` is from storage. */
  purgeNode(input: { nodeId: string; former?: FormerNode | null }): NodesWritten;
  endHolds(input: Nothing): { ended: number };
  /** Null is the default length. */
  configureHolds(input: { holdMs: number | null }): Nothing;

  putNodePools(input: { pools: readonly Unstamped<NodePool>[] }): Nothing;
  deleteNodePool(input: { name: string }): Nothing;
  putNamespaces(input: { namespaces: readonly Unstamped<Namespace>[] }): Nothing;
  deleteNamespace(input: { name: string }): Nothing;
  putIntention(input: { rule: Rule }): Intention;
  deleteIntention(input: IntentionRef): Nothing;
  putQuota(input: { quota: Unstamped<Quota> }): Nothing;
  deleteQuota(input: { name: string }): Nothing;
  setSchedulerConfig(input: { config: Unstamped<SchedulerConfig>; cas?: number }): { updated: boolean };

  /** `sealedItems` is JSON text, stored as given. The result is null if `cas` or the lock does not match. */
  putVariable(input: VariableAddress & { sealedItems: string; cas?: number; lockIdHash?: string }): Variable | null;
  deleteVariable(input: VariableAddress & { cas?: number; breaksLock?: boolean }): { conflict: boolean };
  /** With `keepsItems`, `sealedItems` are only for a variable that is new. Null if the lock is not to be had. */
  acquireLock(input: VariableAddress & { terms: LockTerms; sealedItems: string; keepsItems: boolean }): Variable | null;
  renewLock(input: VariableAddress & { idHash: string }): Variable;
  /** Null if the lock is another's. */
  releaseLock(input: VariableAddress & { idHash: string }): Variable | null;

  /** Null makes it active now. With `full`, what the other keys have sealed is to be sealed again. */
  rotateKey(input: { publishAtMs: number | null; full: boolean }): RootKey;
  /** `kid` is the name under which it is published. `force` disregards the running tasks that it has signed for. */
  removeKey(input: Pick<RootKey, "id" | "kid"> & { force: boolean }): Nothing;
  /** Each says what its record was when it was read. One that has been modified since is missed. */
  resealValues(input: {
    kind: SealedKind;
    values: readonly { key: string; modifyIndex: number; keyId: string; sealed: string }[];
  }): { missed: number };
  finishResealing(input: { keyIds: readonly string[]; unopened: number }): Nothing;

  /** These two only store an order for the volume's node. */
  putVolume(input: { volume: VolumeSpecification; region: string; deniedPools: readonly string[] }): HostVolume;
  deleteVolume(input: { id: string; namespace: string; force: boolean }): Nothing;
  reportVolume(input: { nodeId: string; report: VolumeReport }): Nothing;
  deleteVolumeClaim(input: { id: string }): Nothing;

  bootstrap(input: { secretHash: string; reset: boolean }): Token;
  createToken(
    input: Pick<Token, "secretHash" | "name" | "type" | "policies" | "roleIds" | "login" | "global"> & {
      ttlMs: number | null;
    },
  ): Token;
  updateToken(input: Pick<Token, "accessorId" | "name" | "type" | "policies" | "roleIds">): Token;
  deleteToken(input: { accessorId: string }): Nothing;
  putPolicy(input: { policy: Unstamped<Policy>; source: string }): Nothing;
  deletePolicy(input: { name: string }): Nothing;
  /** An empty id makes a new one, here and for a binding rule. */
  putRole(input: { role: Unstamped<Role> }): Role;
  deleteRole(input: { id: string }): Nothing;
  /** Without `sealedSecret`, the stored one stays. */
  putAuthMethod(input: { method: Untimed<AuthMethod>; sealedSecret?: string }): AuthMethod;
  deleteAuthMethod(input: { name: string }): Nothing;
  putBindingRule(input: { rule: Untimed<BindingRule> }): BindingRule;
  deleteBindingRule(input: { id: string }): Nothing;
  /** The caller has verified the login, by the method as it was at `methodIndex`. */
  login(input: { login: Login; methodIndex: number; name: string; bindings: Bindings; secretHash: string }): Token;
  createOneTimeToken(input: Pick<OneTimeToken, "accessorId" | "secretHash" | "sealedSecret">): OneTimeToken;
  exchangeOneTimeToken(input: { secretHash: string }): Token;
  createJoinToken(input: { secretHash: string; pool: string | null; ttlMs: number }): JoinToken;
  deleteJoinToken(input: { id: string }): Nothing;
  /** `registerNode` on a server with a root secret. The caller has checked that the id is the agent's own. */
  joinNode(input: { fingerprint: NodeFingerprint; joinTokenHash: string | null; arrival: Arrival }): Admission;

  /** Collects all retired records, dead jobs and down nodes now, whatever their age. */
  collectGarbage(input: Nothing): Nothing;
  /** Evaluates every job, which also recounts its summary. */
  evaluateAll(input: Nothing): Nothing;
  configureHistory(input: Partial<HistorySettings>): HistorySettings;
  /** For what changes no record, such as an exec session. Call it first, so that nothing is done unrecorded. */
  recordAct(input: { note: Note }): Nothing;
}

export type CommandName = keyof Commands;
export type CommandInput<Name extends CommandName> = Parameters<Commands[Name]>[0];
export type CommandResult<Name extends CommandName> = ReturnType<Commands[Name]>;
