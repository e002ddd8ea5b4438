import { sql } from "drizzle-orm";
import {
  type IndexBuilder,
  index,
  integer,
  type SQLiteColumn,
  sqliteTable,
  text,
  uniqueIndex,
} from "drizzle-orm/sqlite-core";

// A table for each kind of record. The record is the JSON in `body`; the other columns repeat what queries select by.
// Rows are keyed by `seq`, so that a burst appends to the table and touches only small indexes at random.

const identity = {
  seq: integer("seq").primaryKey(),
  key: text("key").notNull(),
};

const owner = {
  namespace: text("namespace").notNull(),
  jobId: text("job_id").notNull(),
};

// These come last in a row, so that SQLite reaches the small columns without following overflow pages.
const content = {
  body: text("body").notNull(),
  details: text("details"),
};

/** The fence: a commit lands only if it follows the last row here. */
export const commits = sqliteTable("commits", {
  index: integer("idx").primaryKey(),
  token: text("token").notNull(),
});

export const clusters = sqliteTable("clusters", { ...identity, ...content }, byKey("clusters"));
export const schedulerConfigs = sqliteTable(
  "scheduler_configs",
  { ...identity, ...content },
  byKey("scheduler_configs"),
);
export const collections = sqliteTable("collections", { ...identity, ...content }, byKey("collections"));
export const namespaces = sqliteTable("namespaces", { ...identity, ...content }, byKey("namespaces"));
export const quotas = sqliteTable("quotas", { ...identity, ...content }, byKey("quotas"));
export const pools = sqliteTable("pools", { ...identity, ...content }, byKey("pools"));
export const nodes = sqliteTable("nodes", { ...identity, ...content }, byKey("nodes"));
export const formerNodes = sqliteTable("former_nodes", { ...identity, ...content }, byKey("former_nodes"));

/** The `shelf` and `turn` of a job that is not shelved. */
export const IN_MEMORY = { shelf: "", turn: 0 } as const;

export const jobs = sqliteTable(
  "jobs",
  {
    ...identity,
    namespace: owner.namespace,
    name: text("name").notNull(),
    shelf: text("shelf").notNull().default(IN_MEMORY.shelf),
    turn: integer("turn").notNull().default(IN_MEMORY.turn),
    token: text("token"),
    ...content,
  },
  (table) => [
    ...byKey("jobs")(table),
    index("jobs_by_shelf").on(table.shelf, table.turn, table.key),
    index("jobs_by_token").on(table.token).where(sql`token IS NOT NULL`),
  ],
);

export const shelves = sqliteTable("shelves", { ...identity, ...content }, byKey("shelves"));

export const endedJobs = sqliteTable("ended_jobs", { ...identity, ...content }, byKey("ended_jobs"));

export const versions = sqliteTable(
  "versions",
  {
    ...identity,
    ...owner,
    version: integer("version").notNull(),
    submittedAtMs: integer("submitted_at_ms").notNull(),
    baseId: integer("base_id"),
    scaled: integer("scaled").notNull().default(0),
    ...content,
  },
  // The job comes first, so that a range of it finds the versions of a parent's children.
  (table) => [...byKey("versions")(table), index("versions_by_job").on(table.jobId, table.namespace)],
);

export const deployments = sqliteTable(
  "deployments",
  { ...identity, ...owner, modifiedAtMs: integer("modified_at_ms").notNull(), ...content },
  byKeyAndJob("deployments"),
);

/** Few evaluations end so, and only those are written to the index. A query must repeat the condition to use it. */
export const EVALUATION_STATUS = sql.raw("body ->> 'status'");
export const HAS_UNUSUAL_STATUS = sql.raw("body ->> 'status' IN ('failed', 'canceled')");

export const evaluations = sqliteTable(
  "evaluations",
  { ...identity, ...owner, closedAtMs: integer("closed_at_ms"), ...content },
  (table) => [
    ...byKeyAndJob("evaluations")(table),
    index("evaluations_open").on(table.closedAtMs).where(sql`closed_at_ms IS NULL`),
    index("evaluations_unusual").on(EVALUATION_STATUS).where(HAS_UNUSUAL_STATUS),
  ],
);

/**
 * Allocations are indexed by node within runs of this many rows. A large job has one on every node, so in a plain index
 * each of its commits would rewrite every page, and take the longer the more allocations there are.
 */
export const RUN_LENGTH = sql.raw("8192");

export const allocations = sqliteTable(
  "allocations",
  {
    ...identity,
    ...owner,
    nodeId: text("node_id").notNull(),
    versionId: integer("version_id").notNull(),
    retiredAtMs: integer("retired_at_ms"),
    ...content,
  },
  (table) => [
    ...byKeyAndJob("allocations")(table),
    index("allocations_by_run_and_node").on(sql`seq / ${RUN_LENGTH}`, table.nodeId),
    index("allocations_live").on(table.retiredAtMs).where(sql`retired_at_ms IS NULL`),
  ],
);

export const recentUses = sqliteTable("recent_uses", { ...identity, ...content }, byKey("recent_uses"));

export const reservations = sqliteTable("reservations", { ...identity, ...content }, byKey("reservations"));

export const services = sqliteTable(
  "services",
  { ...identity, ...owner, name: text("name").notNull(), ...content },
  (table) => [...byKey("services")(table), index("services_by_name").on(table.name, table.namespace)],
);

export const variables = sqliteTable(
  "variables",
  { ...identity, namespace: owner.namespace, name: text("name").notNull(), ...content },
  byKey("variables"),
);

export const volumes = sqliteTable(
  "volumes",
  { ...identity, namespace: owner.namespace, ...content },
  byKey("volumes"),
);

export const intentions = sqliteTable(
  "intentions",
  { ...identity, namespace: owner.namespace, ...content },
  byKey("intentions"),
);

export const volumeClaims = sqliteTable(
  "volume_claims",
  { ...identity, namespace: owner.namespace, ...content },
  byKey("volume_claims"),
);

/** `name` is the hash of the secret, by which a request finds its token. */
export const tokens = sqliteTable("tokens", { ...identity, name: text("name").notNull(), ...content }, (table) => [
  ...byKey("tokens")(table),
  index("tokens_by_name").on(table.name),
]);
export const policies = sqliteTable("policies", { ...identity, ...content }, byKey("policies"));
export const roles = sqliteTable("roles", { ...identity, ...content }, byKey("roles"));
export const authMethods = sqliteTable("auth_methods", { ...identity, ...content }, byKey("auth_methods"));
export const bindingRules = sqliteTable("binding_rules", { ...identity, ...content }, byKey("binding_rules"));
export const oneTimeTokens = sqliteTable("one_time_tokens", { ...identity, ...content }, byKey("one_time_tokens"));
export const joinTokens = sqliteTable("join_tokens", { ...identity, ...content }, byKey("join_tokens"));
export const revocations = sqliteTable("revocations", { ...identity, ...content }, byKey("revocations"));

export const historyPages = sqliteTable("history_pages", { ...identity, ...content }, byKey("history_pages"));

type Indexes<Columns extends string> = (table: Record<Columns, SQLiteColumn>) => IndexBuilder[];

function byKey(name: string): Indexes<"key"> {
  return (table) => [uniqueIndex(`${name}_by_key`).on(table.key)];
}

/** The namespace comes first, so that one index finds a job's rows and those of a small namespace. */
function byKeyAndJob(name: string): Indexes<"key" | "jobId" | "namespace"> {
  return (table) => [...byKey(name)(table), index(`${name}_by_namespace_and_job`).on(table.namespace, table.jobId)];
}
export const revokedTokens = sqliteTable("revoked_tokens", { ...identity, ...content }, byKey("revoked_tokens"));
