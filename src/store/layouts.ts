import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";
import { isOpen } from "../model/evaluation.ts";
import type { Kind, Records } from "../model/records.ts";
import * as schema from "./schema.ts";

export type SelectedColumn = "namespace" | "jobId" | "nodeId" | "version" | "scaled" | "name";

/** The columns that every table of records has, and those that some can be selected by. */
export type RecordTable = SQLiteTable &
  Record<"seq" | "key" | "body" | "details", SQLiteColumn> &
  Partial<Record<SelectedColumn, SQLiteColumn>>;

export interface Layout<K extends Kind> {
  readonly table: RecordTable;
  /** The values of the columns between `key` and `body`, in the table's order. */
  readonly columns: (record: Records[K]) => (string | number | null)[];
  /** Those columns that an update can change. Leaving out the others spares their indexes a write. */
  readonly changing?: readonly string[];
  /** Its details are a JSON array, and a write adds to those that are stored. */
  readonly appends?: true;
  /** How many rows one query reads, unless they are so large that the page is cut by bytes. */
  readonly pageRows: number;
}

export const LAYOUTS: { readonly [K in Kind]: Layout<K> } = {
  cluster: { table: schema.clusters, columns: () => [], pageRows: 1000 },
  schedulerConfig: { table: schema.schedulerConfigs, columns: () => [], pageRows: 1000 },
  collection: { table: schema.collections, columns: () => [], pageRows: 1000 },
  namespace: { table: schema.namespaces, columns: () => [], pageRows: 1000 },
  quota: { table: schema.quotas, columns: () => [], pageRows: 200 },
  pool: { table: schema.pools, columns: () => [], pageRows: 1000 },
  node: { table: schema.nodes, columns: () => [], pageRows: 500 },
  formerNode: { table: schema.formerNodes, columns: () => [], pageRows: 1000 },
  job: {
    table: schema.jobs,
    columns({ namespace, jobId, shelved }): (string | number | null)[] {
      const { shelf, turn } = shelved ?? schema.IN_MEMORY;
      return [namespace, jobId, shelf, turn, shelved?.token ?? null];
    },
    changing: ["shelf", "turn", "token"],
    pageRows: 500,
  },
  shelf: { table: schema.shelves, columns: () => [], pageRows: 1000 },
  endedJob: { table: schema.endedJobs, columns: () => [], pageRows: 1000 },
  version: {
    table: schema.versions,
    columns: (version) => [
      version.namespace,
      version.jobId,
      version.version,
      version.submittedAtMs,
      version.derivation?.baseId ?? null,
      version.scaled ? 1 : 0,
    ],
    changing: ["baseId"],
    pageRows: 500,
  },
  deployment: {
    table: schema.deployments,
    columns: (deployment) => [deployment.namespace, deployment.jobId, deployment.modifiedAtMs],
    changing: ["modifiedAtMs"],
    pageRows: 1000,
  },
  evaluation: {
    table: schema.evaluations,
    columns: (each) => [each.namespace, each.jobId, isOpen(each) ? null : each.modifiedAtMs],
    changing: ["closedAtMs"],
    pageRows: 1000,
  },
  allocation: {
    table: schema.allocations,
    columns: (alloc) => [
      alloc.namespace,
      alloc.jobId,
      alloc.nodeId,
      alloc.versionId,
      alloc.retired || alloc.shelved ? alloc.modifiedAtMs : null,
    ],
    changing: ["versionId", "retiredAtMs"],
    pageRows: 1000,
  },
  recentUse: { table: schema.recentUses, columns: () => [], pageRows: 1000 },
  reservation: { table: schema.reservations, columns: () => [], pageRows: 1000 },
  service: {
    table: schema.services,
    columns: (service) => [service.namespace, service.jobId, service.name],
    changing: ["name"],
    pageRows: 1000,
  },
  intention: { table: schema.intentions, columns: (intention) => [intention.namespace], pageRows: 1000 },
  variable: { table: schema.variables, columns: (variable) => [variable.namespace, variable.path], pageRows: 200 },
  volume: { table: schema.volumes, columns: (volume) => [volume.namespace], pageRows: 500 },
  volumeClaim: { table: schema.volumeClaims, columns: (claim) => [claim.namespace], pageRows: 1000 },
  token: { table: schema.tokens, columns: (token) => [token.secretHash], pageRows: 500 },
  policy: { table: schema.policies, columns: () => [], pageRows: 100 },
  role: { table: schema.roles, columns: () => [], pageRows: 500 },
  authMethod: { table: schema.authMethods, columns: () => [], pageRows: 200 },
  bindingRule: { table: schema.bindingRules, columns: () => [], pageRows: 500 },
  oneTimeToken: { table: schema.oneTimeTokens, columns: () => [], pageRows: 1000 },
  joinToken: { table: schema.joinTokens, columns: () => [], pageRows: 1000 },
  revokedToken: { table: schema.revokedTokens, columns: () => [], pageRows: 1000 },
  historyPage: { table: schema.historyPages, columns: () => [], appends: true, pageRows: 100 },
  revocation: { table: schema.revocations, columns: () => [], pageRows: 1000 },
};
