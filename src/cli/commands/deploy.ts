import { rmSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import { MIN_ROOT_SECRET_LENGTH } from "../../model/acl/credentials.ts";
import { deploymentConfig, regionsOf } from "../deploy/deployment-config.ts";
import type { RootSecret } from "../deploy/first-access.ts";
import { LOCATIONS } from "../deploy/locations.ts";
import { type Deployment, type Step, stepsFor } from "../deploy/steps.ts";
import { Wrangler } from "../deploy/wrangler.ts";
import { Failure } from "../failure.ts";
import { packageFile } from "../package-files.ts";
import { print } from "../terminal/print.ts";
import { shellWord } from "../terminal/wording.ts";

interface DeployOptions {
  name?: string;
  config?: string;
  location?: string;
  url?: string;
  dryRun?: boolean;
}

function chosenSecret(): RootSecret | null {
  const value = process.env.DROVER_ROOT_SECRET?.trim();
  if (!value) return null;
  if (value.length >= MIN_ROOT_SECRET_LENGTH) return { value, isNew: false };
  throw new Failure(`DROVER_ROOT_SECRET could be guessed. Use ${MIN_ROOT_SECRET_LENGTH} characters or more.`);
}

/** The root secret is sent there, so it must be HTTPS, or this machine. */
function checkedAddress(url: string | undefined): string | null {
  if (url === undefined) return null;
  if (URL.canParse(url) && /^(https:\/\/|http:\/\/(127\.0\.0\.1|localhost)(:\d+)?\/?$)/.test(url)) return url;
  throw new Failure(`--url must be an address such as https://drover.example.com, not "${url}".`);
}

function printPlan(steps: readonly Step[], folder: string): void {
  for (const [position, { title, actions }] of steps.entries()) {
    print(`${position + 1}. ${title}`);
    for (const action of actions) print(`     ${action}`);
  }
  print();
  print(`Wrangler would run in ${folder}, with a configuration generated there.`);
  print("This was a dry run. Nothing was contacted or written.");
}

function printResult({ config, address, rootSecret, access }: Deployment): void {
  print();
  print(address ? `Drover is deployed at ${address}` : "Drover is deployed.");
  if (rootSecret?.isNew) {
    print();
    print("Keep this root secret. It is not shown again, and it resets a lost management token:");
    print(`  DROVER_ROOT_SECRET=${rootSecret.value}`);
  }
  const server = shellWord(address ?? "");
  for (const { region, token, joinToken } of access) {
    const isDefault = region === regionsOf(config)[0]?.name;
    print();
    print(`The management token of region ${region}, which is not shown again:`);
    print(`  export NOMAD_ADDR=${server} NOMAD_TOKEN=${token}${isDefault ? "" : ` NOMAD_REGION=${shellWord(region)}`}`);
    print("To join a node, run this on it within the hour:");
    const regionFlag = isDefault ? "" : ` --region ${shellWord(region)}`;
    print(`  DROVER_JOIN_TOKEN=${joinToken} drover agent --server ${server}${regionFlag}`);
  }
}

async function deploy(options: DeployOptions): Promise<void> {
  const configPath = resolve(options.config ?? packageFile("wrangler.toml"));
  const config = deploymentConfig(configPath, options.name, options.location);
  const folder = resolve(".drover", "deploy", config.name);
  const steps = stepsFor(config);
  const deployment: Deployment = {
    config,
    wrangler: new Wrangler(folder),
    unshownSecretPath: join(folder, "unshown-root-secret"),
    access: [],
    unplaced: new Map(
      regionsOf(config)
        .filter(({ location }) => !location)
        .map((region) => [region.database, region]),
    ),
    rootSecret: chosenSecret(),
    address: checkedAddress(options.url),
  };
  if (options.dryRun) return printPlan(steps, folder);

  deployment.wrangler.configure(config);
  for (const [position, step] of steps.entries()) {
    print(`${position + 1}. ${step.title}`);
    await step.run(deployment).catch((error: Error) => {
      throw new Failure(
        `${error.message}\nPut that right, then run the same command here again. It takes up where it left off.`,
      );
    });
  }
  printResult(deployment);
  if (deployment.rootSecret?.isNew) rmSync(deployment.unshownSecretPath);
}

export function define(command: Command): void {
  command
    .option("--name <name>", "the Worker's name, which also names its database and bucket (default: drover)")
    .option("--location <hint>", `where new regions are created, for good: ${LOCATIONS.join(", ")}`)
    .option("--config <file>", "a wrangler.toml to use in place of the package's own")
    .option("--url <url>", "where the Worker answers, if not at the address that wrangler reports")
    .option("--dry-run", "show each step, and contact nothing")
    .addHelpText(
      "after",
      `
It needs CLOUDFLARE_API_TOKEN, or an earlier "wrangler login". Run it again to upgrade.
DROVER_ROOT_SECRET chooses the root secret of a new deployment; otherwise one is made.

Examples:
  drover deploy --dry-run
  drover deploy --name staging --location weur`,
    )
    .action(deploy);
}
