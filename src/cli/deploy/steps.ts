import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { newSecret } from "../../model/acl/secrets.ts";
import { Failure } from "../failure.ts";
import { print } from "../terminal/print.ts";
import { type BucketConfig, type DatabaseConfig, type DeploymentConfig, regionsOf } from "./deployment-config.ts";
import { type FirstAccess, firstAccess, type RootSecret } from "./first-access.ts";
import { acceptNearHere, type RegionPlan } from "./locations.ts";
import { type Wrangler, WranglerFailure } from "./wrangler.ts";

/** One run's settings, and what its steps have found out so far. */
export interface Deployment {
  readonly config: DeploymentConfig;
  readonly wrangler: Wrangler;
  /** Holds a new root secret until it has been shown, so that a run which fails loses nothing. */
  readonly unshownSecretPath: string;
  readonly access: FirstAccess[];
  /** By database binding: the regions that have no location, until the user has been told so. */
  readonly unplaced: Map<string, RegionPlan>;
  /** Null if the Worker has one that this run does not know. */
  rootSecret: RootSecret | null;
  address: string | null;
}

/** Each finds out what is there before it acts, so all can be run again. */
export interface Step {
  readonly title: string;
  /** What it runs, for a dry run to show. */
  readonly actions: readonly string[];
  run(deployment: Deployment): Promise<void>;
}

const SECRET_NAME = "ROOT_SECRET";

function shown(args: readonly string[], note?: string): string {
  return `wrangler ${args.join(" ")}${note ? `   (${note})` : ""}`;
}

function locationArgs(region: RegionPlan | undefined): string[] {
  return region?.location ? ["--location", region.location] : [];
}

function whereabouts(region: RegionPlan | undefined): string {
  return region?.location ? `in ${region.location}` : "near this machine, as it has no location";
}

async function beforeCreating({ unplaced }: Deployment, databaseBinding: string): Promise<void> {
  const region = unplaced.get(databaseBinding);
  unplaced.delete(databaseBinding);
  if (region) await acceptNearHere(region);
}

function databaseStep(database: DatabaseConfig, region: RegionPlan | undefined): Step {
  const list = ["d1", "list", "--json"];
  const create = ["d1", "create", database.database_name, ...locationArgs(region)];
  return {
    title: `Find the D1 database ${database.database_name}, or create it ${whereabouts(region)}`,
    actions: [shown(list), shown(create, "unless it is listed")],
    async run(deployment): Promise<void> {
      const { wrangler, config } = deployment;
      const find = async (): Promise<string | undefined> => {
        const listed = await wrangler.list<{ name: string; uuid: string }>(list);
        return listed.find(({ name }) => name === database.database_name)?.uuid;
      };
      database.database_id = await find();
      if (database.database_id) print("  It exists, and stays where it is.");
      else await beforeCreating(deployment, database.binding);
      database.database_id ??= await wrangler.run(create).then(find);
      if (!database.database_id) throw new Failure(`Cloudflare does not list ${database.database_name} yet.`);
      wrangler.configure(config);
    },
  };
}

/** Regions that share a bucket have it where the first of them is. */
function bucketStep({ bucket_name: name }: BucketConfig, region: RegionPlan | undefined): Step {
  // `bucket list` gives only its first page, and `bucket info` needs leave to read analytics.
  const probe = ["r2", "bucket", "lifecycle", "list", name];
  const create = ["r2", "bucket", "create", name, ...locationArgs(region)];
  return {
    title: `Find the R2 bucket ${name}, or create it ${whereabouts(region)}`,
    actions: [shown(probe), shown(create, "unless it was found")],
    async run({ wrangler }): Promise<void> {
      await wrangler.run(probe).catch(() => wrangler.run(create));
    },
  };
}

function migrationStep({ binding, database_name }: DatabaseConfig): Step {
  const apply = ["d1", "migrations", "apply", binding, "--remote"];
  return {
    title: `Migrate ${database_name}`,
    actions: [shown(apply)],
    async run({ wrangler }): Promise<void> {
      await wrangler.run(apply);
    },
  };
}

const LIST_SECRETS = ["secret", "list", "--format", "json"];
const PUT_SECRET = ["secret", "put", SECRET_NAME];

/** Only a plain "no" counts: after any other failure, a secret that is there must not be overwritten. */
async function hasSecret({ wrangler, config }: Deployment): Promise<boolean> {
  try {
    return (await wrangler.list<{ name: string }>(LIST_SECRETS)).some(({ name }) => name === SECRET_NAME);
  } catch (error) {
    if (error instanceof WranglerFailure && error.message.includes(`Worker "${config.name}" not found`)) return false;
    throw error;
  }
}

/** Before the code, so that it never runs without one. For a new name, wrangler makes an empty Worker to hold it. */
const secretStep: Step = {
  title: "Set the root secret, unless the Worker has one",
  actions: [shown(LIST_SECRETS), shown(PUT_SECRET, "unless it is listed; the value goes to standard input")],
  async run(deployment): Promise<void> {
    const { wrangler, unshownSecretPath } = deployment;
    if (deployment.rootSecret === null && existsSync(unshownSecretPath)) {
      deployment.rootSecret = { value: readFileSync(unshownSecretPath, "utf8"), isNew: true };
    }
    if (await hasSecret(deployment)) return print("  It has one, which is kept.");
    // The Worker is new, and so are its objects, even if their databases were made by hand.
    for (const binding of deployment.unplaced.keys()) await beforeCreating(deployment, binding);
    if (deployment.rootSecret === null) {
      deployment.rootSecret = { value: newSecret("drover-root-"), isNew: true };
      writeFileSync(unshownSecretPath, deployment.rootSecret.value, { mode: 0o600, flush: true });
    }
    await wrangler.run(PUT_SECRET, deployment.rootSecret.value);
  },
};

/** With `--keep-vars`, wrangler asks outright for the Worker's secrets to be kept. */
const DEPLOY = ["deploy", "--keep-vars"];

/** Cloudflare's code for `[limits]` on the Free plan. */
const LIMITS_NEED_PAID_PLAN = /\b100328\b/;

const workerStep: Step = {
  title: "Deploy the Worker",
  actions: [shown(DEPLOY)],
  async run(deployment): Promise<void> {
    const { wrangler, config } = deployment;
    await wrangler.run(DEPLOY).catch((error: Error) => {
      if (!LIMITS_NEED_PAID_PLAN.test(error.message)) throw error;
      print("  The Free plan's limits cannot be raised, so long lists and event streams will break off.");
      wrangler.configure({ ...config, limits: undefined });
      return wrangler.run(DEPLOY);
    });
    const targets = wrangler.deployedTargets();
    const domain = targets.map((target) => /^(\S+) \(custom domain/.exec(target)?.[1]).find(Boolean);
    deployment.address ??= domain ? `https://${domain}` : (targets.find((url) => url.startsWith("https://")) ?? null);
  },
};

function accessStep(region: string): Step {
  return {
    title: `Make the first tokens of region ${region}, unless it has them`,
    actions: ["PUT /v1/acl/bootstrap   (with the root secret, if this run knows it)", "POST /drover/v1/join-tokens"],
    async run({ address, rootSecret, access }): Promise<void> {
      if (rootSecret === null) return print("  Skipped, as that needs the root secret in DROVER_ROOT_SECRET.");
      if (address === null) throw new Failure("wrangler named no address for the Worker. Give it with --url.");
      const made = await firstAccess(address, region, rootSecret);
      if (made) access.push(made);
      else print("  It has a management token, which is kept.");
    },
  };
}

export function stepsFor(config: DeploymentConfig): Step[] {
  const regions = regionsOf(config);
  const firstWith = (resource: "database" | "bucket", binding: string): RegionPlan | undefined =>
    regions.find((region) => region[resource] === binding);
  return [
    ...config.d1_databases
      .filter((database) => !database.database_id)
      .map((database) => databaseStep(database, firstWith("database", database.binding))),
    ...config.r2_buckets.map((bucket) => bucketStep(bucket, firstWith("bucket", bucket.binding))),
    ...config.d1_databases.map(migrationStep),
    secretStep,
    workerStep,
    ...regions.map(({ name }) => accessStep(name)),
  ];
}
