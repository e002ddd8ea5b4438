import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { newSecret } from "../../model/acl/secrets.ts";
import { Failure } from "../failure.ts";
import { print } from "../terminal/print.ts";
import { type DatabaseConfig, type DeploymentConfig, regionsOf } from "./deployment-config.ts";
import { type FirstAccess, firstAccess, type RootSecret } from "./first-access.ts";
import { type Wrangler, WranglerFailure } from "./wrangler.ts";

/** One run's settings, and what its steps have found out so far. */
export interface Deployment {
  readonly config: DeploymentConfig;
  readonly wrangler: Wrangler;
  /** Holds a new root secret until it has been shown, so that a run which fails loses nothing. */
  readonly unshownSecretPath: string;
  readonly access: FirstAccess[];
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

function databaseStep(database: DatabaseConfig): Step {
  const list = ["d1", "list", "--json"];
  const create = ["d1", "create", database.database_name];
  return {
    title: `Find or create the D1 database ${database.database_name}`,
    actions: [shown(list), shown(create, "unless it is listed")],
    async run({ wrangler, config }): Promise<void> {
      const find = async (): Promise<string | undefined> => {
        const listed = await wrangler.list<{ name: string; uuid: string }>(list);
        return listed.find(({ name }) => name === database.database_name)?.uuid;
      };
      database.database_id = (await find()) ?? (await wrangler.run(create).then(find));
      if (!database.database_id) throw new Failure(`Cloudflare does not list ${database.database_name} yet.`);
      wrangler.configure(config);
    },
  };
}

function bucketStep(name: string): Step {
  // `bucket list` gives only its first page, and `bucket info` needs leave to read analytics.
  const probe = ["r2", "bucket", "lifecycle", "list", name];
  const create = ["r2", "bucket", "create", name];
  return {
    title: `Find or create the R2 bucket ${name}`,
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
    if (deployment.rootSecret === null) {
      deployment.rootSecret = { value: newSecret("drover-root-"), isNew: true };
      writeFileSync(unshownSecretPath, deployment.rootSecret.value, { mode: 0o600, flush: true });
    }
    await wrangler.run(PUT_SECRET, deployment.rootSecret.value);
  },
};

/** With `--keep-vars`, wrangler asks outright for the Worker's secrets to be kept. */
const DEPLOY = ["deploy", "--keep-vars"];

const workerStep: Step = {
  title: "Deploy the Worker",
  actions: [shown(DEPLOY)],
  async run(deployment): Promise<void> {
    await deployment.wrangler.run(DEPLOY);
    const targets = deployment.wrangler.deployedTargets();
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
  return [
    ...config.d1_databases.filter((database) => !database.database_id).map(databaseStep),
    ...config.r2_buckets.map((bucket) => bucketStep(bucket.bucket_name)),
    ...config.d1_databases.map(migrationStep),
    secretStep,
    workerStep,
    ...regionsOf(config).map(accessStep),
  ];
}
