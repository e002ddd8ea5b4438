import type { AuthMethod, BindingRule } from "./acl/auth-method.ts";
import type { JoinToken, OneTimeToken, Policy, Revocation, RevokedToken, Role, Token } from "./acl/credentials.ts";
import type { EndedJob } from "./after.ts";
import type { Allocation } from "./allocation.ts";
import type { Cluster } from "./cluster.ts";
import type { CollectionSchedule, Namespace, NodePool, SchedulerConfig } from "./configuration.ts";
import type { Deployment } from "./deployment.ts";
import type { Evaluation } from "./evaluation.ts";
import type { HistoryPage } from "./history.ts";
import { type Intention, intentionKey } from "./intention.ts";
import { type JobRecord, type JobVersion, jobKey } from "./job-record.ts";
import type { FormerNode, Node } from "./node.ts";
import type { Quota } from "./quota.ts";
import { type RecentUse, recentUseKey } from "./recent-use.ts";
import type { Reservation } from "./reservation.ts";
import type { ServiceRegistration } from "./service-registration.ts";
import type { Shelf } from "./shelf.ts";
import type { Unstamped } from "./stamped.ts";
import { type Variable, variableKey } from "./variable.ts";
import type { HostVolume, VolumeClaim } from "./volume.ts";

/** Everything a region stores, by kind. Records are immutable: a change makes a new one. */
export interface Records {
  cluster: Cluster;
  schedulerConfig: SchedulerConfig;
  collection: CollectionSchedule;
  namespace: Namespace;
  quota: Quota;
  pool: NodePool;
  node: Node;
  formerNode: FormerNode;
  version: JobVersion;
  job: JobRecord;
  endedJob: EndedJob;
  deployment: Deployment;
  evaluation: Evaluation;
  allocation: Allocation;
  reservation: Reservation;
  recentUse: RecentUse;
  shelf: Shelf;
  service: ServiceRegistration;
  intention: Intention;
  variable: Variable;
  volume: HostVolume;
  volumeClaim: VolumeClaim;
  token: Token;
  policy: Policy;
  role: Role;
  authMethod: AuthMethod;
  bindingRule: BindingRule;
  oneTimeToken: OneTimeToken;
  joinToken: JoinToken;
  revocation: Revocation;
  revokedToken: RevokedToken;
  historyPage: HistoryPage;
}

export type Kind = keyof Records;

/** The key of a kind that has one record. */
export const SINGLETON = "region";

const KEYS: { [K in Kind]: (record: Unstamped<Records[K]>) => string } = {
  cluster: () => SINGLETON,
  schedulerConfig: () => SINGLETON,
  collection: () => SINGLETON,
  namespace: ({ name }) => name,
  quota: ({ name }) => name,
  pool: ({ name }) => name,
  node: ({ id }) => id,
  formerNode: ({ id }) => id,
  version: ({ id }) => String(id),
  job: jobKey,
  endedJob: jobKey,
  deployment: ({ id }) => id,
  evaluation: ({ id }) => id,
  allocation: ({ id }) => id,
  reservation: ({ turn }) => String(turn),
  recentUse: recentUseKey,
  shelf: ({ name }) => name,
  intention: intentionKey,
  variable: variableKey,
  volume: ({ id }) => id,
  volumeClaim: ({ id }) => id,
  token: ({ accessorId }) => accessorId,
  policy: ({ name }) => name,
  role: ({ id }) => id,
  authMethod: ({ name }) => name,
  bindingRule: ({ id }) => id,
  oneTimeToken: ({ secretHash }) => secretHash,
  joinToken: ({ secretHash }) => secretHash,
  revocation: ({ nodeId }) => nodeId,
  revokedToken: ({ id }) => id,
  historyPage: ({ id }) => id,
  // With its name in the key, a renamed service is seen to go by those who watch the old name.
  service: ({ allocId, id, name }) => `${allocId}/${id}/${name}`,
};

export const KINDS = Object.keys(KEYS) as Kind[];

export function keyOf<K extends Kind>(kind: K, record: Records[K] | Unstamped<Records[K]>): string {
  return KEYS[kind](record as Unstamped<Records[K]>);
}

export interface ChangeOf<K extends Kind> {
  readonly kind: K;
  readonly key: string;
  /** The record as it now is or, if `deleted`, as it last was. */
  readonly record: Records[K];
  /** The record as of the previous commit, if the region held it then. */
  readonly previous: Records[K] | undefined;
  readonly deleted: boolean;
  /**
   * JSON text kept beside the record in storage only: an allocation's details, a version's submission, a variable's
   * sealed items, a policy's text. If undefined, what is stored stays. A history page's are added to what is stored.
   */
  readonly details: string | undefined;
}

export type Change = { [K in Kind]: ChangeOf<K> }[Kind];
