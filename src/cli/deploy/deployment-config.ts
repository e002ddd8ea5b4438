import { dirname, resolve } from "node:path";
import { Failure } from "../failure.ts";
import { readToml, type WranglerFile } from "../local-server/wrangler-config.ts";
import { packageFile } from "../package-files.ts";
import { checkLocation, type RegionPlan } from "./locations.ts";

/** What a Worker's name and a bucket's name both allow, with room for a suffix. */
const NAME = /^[a-z0-9][a-z0-9-]{1,40}[a-z0-9]$/;
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export interface DatabaseConfig {
  readonly binding: string;
  readonly database_name: string;
  /** Absent until Cloudflare has given it one. */
  database_id?: string;
}

export interface BucketConfig {
  readonly binding: string;
  readonly bucket_name: string;
}

/** A wrangler.toml as wrangler is given it. Whatever else the file says is passed on as it is. */
export interface DeploymentConfig extends Omit<WranglerFile, "d1_databases" | "r2_buckets"> {
  readonly name: string;
  readonly d1_databases: readonly DatabaseConfig[];
  readonly r2_buckets: readonly BucketConfig[];
}

/** Points the file at the built Worker, as a package has no sources, and names the databases and bucket after the Worker. */
export function deploymentConfig(path: string, chosenName: string | undefined, location?: string): DeploymentConfig {
  const file = readToml(path);
  const stem = file.name ?? "drover";
  const name = chosenName ?? stem;
  if (!NAME.test(name)) {
    throw new Failure(`"${name}" cannot name a Worker and its bucket. Use 3 to 42 small letters, digits and hyphens.`);
  }
  if (!file.d1_databases?.length) throw new Failure(`${path} has no [[d1_databases]]. Each region needs one.`);

  const renamed = (resource: string): string => {
    if (name === stem) return resource;
    return resource.startsWith(stem) ? name + resource.slice(stem.length) : `${name}-${resource}`;
  };
  const inFolder = (relative: string): string => resolve(dirname(path), relative);
  const built = { main: packageFile("dist/worker/worker.js"), no_bundle: true, build: undefined };
  const d1_databases = file.d1_databases.map((database) => ({
    ...database,
    database_name: renamed(database.database_name ?? database.binding),
    // Anything but a UUID only names the local copy.
    database_id: name === stem && UUID.test(database.database_id ?? "") ? database.database_id : undefined,
    migrations_dir: inFolder(database.migrations_dir ?? "migrations"),
  }));
  const r2_buckets = (file.r2_buckets ?? []).map((bucket) => ({
    ...bucket,
    bucket_name: renamed(bucket.bucket_name ?? bucket.binding.toLowerCase()),
  }));
  const assets = file.assets && { ...file.assets, directory: inFolder(file.assets.directory) };
  // A copy of an older file lacks these, and wrangler would turn the log off.
  const { observability, limits } = readToml(packageFile("wrangler.toml"));
  const config = { observability, limits, ...file, ...built, name, d1_databases, r2_buckets, assets };
  return withLocation(config, location);
}

/** It becomes a variable of the Worker, which later deploys keep. */
function withLocation(config: DeploymentConfig, location: string | undefined): DeploymentConfig {
  checkLocation(location, "--location");
  const regions = regionsOf(config);
  for (const region of regions) {
    checkLocation(region.location, `The location of region ${region.name}`);
    if (!config.r2_buckets.some(({ binding }) => binding === region.bucket)) {
      throw new Failure(`Region ${region.name} needs [[r2_buckets]] with the binding ${region.bucket}.`);
    }
  }
  if (location === undefined || regions.every((region) => region.location === location)) return config;
  if (regions.every((region) => region.location !== undefined)) {
    throw new Failure("--location is for regions that have no location in the configuration, and all have one.");
  }
  return { ...config, vars: { ...config.vars, LOCATION: location } };
}

export function regionsOf({ vars }: DeploymentConfig): RegionPlan[] {
  const regions = vars?.REGIONS;
  if (!Array.isArray(regions) || regions.length === 0)
    throw new Failure("The configuration lists no REGIONS in [vars].");
  return regions.map((region) => ({ bucket: "DISKS", location: vars?.LOCATION, ...(region as object) }) as RegionPlan);
}
