// The real wrangler, run from a package that has no sources, against a mock of Cloudflare on this machine.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROOT, run, temporaryFolder } from "../support/programs.ts";
import { MockCloudflare } from "./mock-cloudflare.ts";

/** Each run starts wrangler up to nine times. */
const PATIENCE = { timeout: 600_000 };
const dir = temporaryFolder();
const home = join(dir, "home");
let cloudflare: MockCloudflare;
let token: string;

beforeAll(async () => {
  cloudflare = await MockCloudflare.start();
  const { files } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  for (const file of ["package.json", ...files])
    cpSync(join(ROOT, file), join(dir, "package", file), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
  mkdirSync(home);
});
afterAll(async () => {
  await cloudflare?.stop();
  rmSync(dir, { recursive: true, force: true });
});

function deploy(args: string[], rootSecret = "") {
  const env = {
    CLOUDFLARE_API_BASE_URL: cloudflare.apiUrl,
    CLOUDFLARE_API_TOKEN: "mock",
    CLOUDFLARE_ACCOUNT_ID: "mock",
    CLOUDFLARE_CF_FETCH_ENABLED: "false",
    DROVER_ROOT_SECRET: rootSecret,
    // Where wrangler would look for its own update, if it crashed.
    npm_registry: cloudflare.apiUrl,
    HOME: home,
    XDG_CONFIG_HOME: home,
    WRANGLER_CACHE_DIR: home,
    // Wrangler would send its calls to the mock through a proxy too.
    ...{ https_proxy: "", HTTPS_PROXY: "", http_proxy: "", HTTP_PROXY: "" },
  };
  const drover = [process.execPath, join(dir, "package/dist/cli/main.js")];
  return run([...drover, "deploy", "--name", "staging", ...args], { cwd: home, env });
}

function request(path: string, secret: string, body?: object) {
  const init = body && { method: "PUT", body: JSON.stringify(body) };
  return fetch(cloudflare.workerUrl + path, { headers: { "X-Nomad-Token": secret, Connection: "close" }, ...init });
}

test("a dry run shows each step, and neither contacts nor writes anything", async () => {
  const { code, stdout } = await deploy(["--dry-run"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /d1 create staging .*bucket create staging-disks .*migrations apply DB --remote.*secret put ROOT_SECRET.*wrangler deploy.*bootstrap/s,
  );
  expect(stdout).toContain("create it near this machine, as it has no location");
  expect(cloudflare.calls).toEqual([]);
  expect(existsSync(join(home, ".drover"))).toBe(false);
});

function twoRegions(location: string) {
  const eu = `{ name = "eu", database = "DB_EU", bucket = "DISKS_EU", location = "${location}" }`;
  const config = `${readFileSync(join(ROOT, "wrangler.toml"), "utf8").replace('database = "DB" }', `$&, ${eu}`)}
    [[d1_databases]]\nbinding = "DB_EU"\ndatabase_name = "drover-eu"
    [[r2_buckets]]\nbinding = "DISKS_EU"\nbucket_name = "drover-disks-eu"`;
  writeFileSync(join(dir, "package/two.toml"), config);
  return ["--config", join(dir, "package/two.toml")];
}

test("a region's own location goes before the flag's", async () => {
  const { stdout } = await deploy(["--dry-run", "--location", "enam", ...twoRegions("weur")]);
  expect(stdout.match(/(?<=wrangler (d1|r2 bucket) create ).*(?= {3})/g)).toEqual([
    "staging --location enam",
    "staging-eu --location weur",
    "staging-disks --location enam",
    "staging-disks-eu --location weur",
  ]);
});

test("bad settings are refused before anything is contacted", async () => {
  expect((await deploy(["--name", "--Bad name"])).stderr).toMatch(/cannot name a Worker/);
  expect((await deploy(["--url", "http://example.com"])).stderr).toMatch(/--url must be/);
  expect((await deploy(["--location", "eu"])).stderr).toMatch(/--location must be one of .*weur/);
  expect((await deploy(twoRegions("mars"))).stderr).toMatch(/location of region eu must be one of/);
  expect((await deploy([], "short")).stderr).toMatch(/could be guessed/);
  expect(cloudflare.calls).toEqual([]);
});

test("a region with no location is not created without a warning", PATIENCE, async () => {
  cloudflare.refuses = /^POST \/d1\/database$/;
  const { stderr } = await deploy([]);
  expect(stderr).toMatch(/Warning: Region global has no location.*--location.*d1 create staging failed/s);
});

test(
  "a deploy that fails part-way is run again, and ends in a closed Worker and working tokens",
  PATIENCE,
  async () => {
    cloudflare.refuses = /^POST .*\/subdomain$/;
    const failed = await deploy(["--url", cloudflare.workerUrl, "--location", "weur"]);
    expect(failed.code).toBe(1);
    expect(failed.stderr).toMatch(/wrangler deploy --keep-vars failed.*The mock refuses.*run the same command/s);
    const rootSecret = cloudflare.secrets.get("ROOT_SECRET");

    cloudflare.refuses = null;
    const { code, output } = await deploy(["--url", cloudflare.workerUrl, "--location", "weur"]);
    expect(code, output).toBe(0);
    expect(output).toContain(`DROVER_ROOT_SECRET=${rootSecret}\n`);
    expect(output).toMatch(/DROVER_JOIN_TOKEN=drover-join-\w+ drover agent --server http:\S+\n/);
    expect(existsSync(join(home, ".drover/deploy/staging/unshown-root-secret"))).toBe(false);
    expect(cloudflare.databases).toMatchObject([{ name: "staging", location: "weur" }]);
    expect([...cloudflare.buckets]).toEqual([["staging-disks", "weur"]]);
    expect(cloudflare.uploads.at(-1).metadata).toMatchObject({
      bindings: expect.arrayContaining([{ name: "LOCATION", type: "plain_text", text: "weur" }]),
      observability: { enabled: true, logs: { invocation_logs: false } },
      limits: { cpu_ms: 300_000, subrequests: 10_000_000 },
    });

    const [placeholder, ...real] = cloudflare.uploads;
    expect(placeholder.script).toBe("export default { fetch() {} }");
    expect(real.map(({ secrets }) => secrets)).toEqual([["ROOT_SECRET"], ["ROOT_SECRET"]]);
    [, token] = output.match(/NOMAD_TOKEN=(\S+)/);
    expect((await request("/v1/jobs", "")).status).toBe(403);
    expect((await request("/v1/var/kept", token, { Items: { through: "upgrades" } })).status).toBe(200);
  },
);

test(
  "running it again upgrades, on the Free plan too, and keeps the secret, the tokens and the data",
  PATIENCE,
  async () => {
    const before = { secrets: [...cloudflare.secrets], uploads: cloudflare.uploads.length };
    cloudflare.isFreePlan = true;
    const { code, output } = await deploy([]);
    expect(code, output).toBe(0);
    expect(output).toContain("The Free plan's limits cannot be raised");
    expect(output).not.toContain("Warning");
    // Which keeps the location.
    expect(cloudflare.uploads.at(-1).metadata.keep_bindings).toContain("plain_text");
    expect(output).toContain("deployed at https://staging.example.workers.dev\n");
    expect(output).not.toMatch(/NOMAD_TOKEN|drover-root-/);
    expect([...cloudflare.secrets]).toEqual(before.secrets);
    expect(cloudflare.uploads).toHaveLength(before.uploads + 1);
    expect((await (await request("/v1/var/kept", token)).json()).Items).toEqual({ through: "upgrades" });
    expect(cloudflare.unknownCalls).toEqual([]);
  },
);

test("a secret is not replaced when Cloudflare fails to list it", PATIENCE, async () => {
  const secrets = [...cloudflare.secrets];
  cloudflare.refuses = /^GET .*\/secrets$/;
  const { code, stderr } = await deploy(["--url", cloudflare.workerUrl], "another-root-secret-value");
  expect(code).toBe(1);
  expect(stderr).toMatch(/wrangler secret list .* failed/);
  expect([...cloudflare.secrets]).toEqual(secrets);
});
