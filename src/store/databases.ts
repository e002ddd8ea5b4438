import { Refusal } from "../model/refusal.ts";

export interface RegionSetting {
  readonly name: string;
  /** The name of its D1 binding. */
  readonly database: string;
  /** As the operator wrote it. */
  readonly memory_budget_mb?: unknown;
  /** The name of its R2 binding, if it does not share `DISKS`. */
  readonly bucket?: string;
  readonly location?: DurableObjectLocationHint;
}

export interface DatabaseEnv {
  /** The first is the default. */
  readonly REGIONS: readonly RegionSetting[];
  /** Of the regions that name none. `drover deploy --location` sets it. */
  readonly LOCATION?: DurableObjectLocationHint;
}

/** The listed region of that name, or the default one. Any other name is refused. */
export function regionSetting(env: DatabaseEnv, name?: string): RegionSetting {
  const setting = name === undefined ? env.REGIONS[0] : env.REGIONS.find((region) => region.name === name);
  if (setting !== undefined) return setting;
  const known = env.REGIONS.map((region) => region.name).join(", ");
  throw new Refusal(400, `No path to region ${JSON.stringify(name)}: the regions here are ${known}`);
}

export function databaseOf(env: DatabaseEnv, regionName: string): D1Database {
  const binding = regionSetting(env, regionName).database;
  const database: D1Database | undefined = Reflect.get(env, binding);
  if (database === undefined) throw new Error(`region ${regionName} needs a D1 binding named ${binding}`);
  return database;
}

export function bucketOf(env: DatabaseEnv, regionName: string): R2Bucket {
  const binding = regionSetting(env, regionName).bucket ?? "DISKS";
  const bucket: R2Bucket | undefined = Reflect.get(env, binding);
  if (bucket === undefined) throw new Error(`region ${regionName} needs an R2 binding named ${binding}`);
  return bucket;
}
