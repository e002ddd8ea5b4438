import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Json, WorkerOptions } from "miniflare";
import { parse } from "smol-toml";
import { issuerUrlOf } from "../../model/issuer-url.ts";
import { memoryBudgetBytes } from "../../model/region-limits.ts";
import { Failure } from "../failure.ts";

/** The part of wrangler.toml that matters locally. Wrangler itself takes seconds to load, so it is not asked. */
export interface WranglerFile {
  name?: string;
  compatibility_date?: string;
  compatibility_flags?: string[];
  vars?: Record<string, Json>;
  durable_objects?: { bindings?: { name: string; class_name: string }[] };
  migrations?: { new_sqlite_classes?: string[] }[];
  d1_databases?: {
    binding: string;
    database_name?: string;
    database_id?: string;
    migrations_dir?: string;
    migrations_table?: string;
  }[];
  r2_buckets?: { binding: string; bucket_name?: string }[];
  assets?: { directory: string };
  observability?: Json;
  limits?: Json;
}

export interface Database {
  binding: string;
  id: string;
  migrationsDir: string;
  migrationsTable: string;
}

export interface WorkerConfig {
  databases: Database[];
  vars: Record<string, Json>;
  options: Partial<WorkerOptions>;
}

function checkVars({ vars }: WranglerFile): void {
  issuerUrlOf(vars?.OIDC_ISSUER);
  const regions = Array.isArray(vars?.REGIONS) ? (vars.REGIONS as { memory_budget_mb?: Json }[]) : [];
  for (const region of regions) memoryBudgetBytes(region.memory_budget_mb);
}

export function readToml(path: string): WranglerFile {
  try {
    const file = parse(new TextDecoder().decode(readFileSync(path))) as WranglerFile;
    checkVars(file);
    return file;
  } catch (error) {
    throw new Failure(`Cannot read the configuration ${path}: ${(error as Error).message}`);
  }
}

/** Reads a wrangler.toml into Miniflare's terms. Paths in it are relative to the file, as for wrangler. */
export function readWorkerConfig(path: string): WorkerConfig {
  const file = readToml(path);
  const folder = dirname(path);
  const databases = (file.d1_databases ?? []).map((database) => ({
    binding: database.binding,
    id: database.database_id ?? database.binding,
    migrationsDir: resolve(folder, database.migrations_dir ?? "migrations"),
    migrationsTable: database.migrations_table ?? "d1_migrations",
  }));
  if (databases.length === 0) throw new Failure(`${path} has no [[d1_databases]]. Each region needs one.`);

  const sqliteClasses = (file.migrations ?? []).flatMap((step) => step.new_sqlite_classes ?? []);
  const objects = (file.durable_objects?.bindings ?? []).map(({ name, class_name }) => [
    name,
    { className: class_name, useSQLite: sqliteClasses.includes(class_name) },
  ]);
  const buckets = (file.r2_buckets ?? []).map(({ binding, bucket_name }) => [binding, bucket_name ?? binding]);
  return {
    databases,
    vars: file.vars ?? {},
    options: {
      name: file.name ?? "drover",
      compatibilityDate: file.compatibility_date,
      compatibilityFlags: file.compatibility_flags,
      durableObjects: Object.fromEntries(objects),
      d1Databases: Object.fromEntries(databases.map(({ binding, id }) => [binding, id])),
      r2Buckets: Object.fromEntries(buckets),
    },
  };
}
