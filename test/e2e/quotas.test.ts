import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Caller, DENIED, ROOT_SECRET } from "../security/callers.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET, nodes: [{ name: "a" }] });
});
afterAll(() => cluster?.stop());

function quotaFile(name: string, limits: string, region = "global") {
  return cluster.file(
    `${name}.hcl`,
    `name = "${name}"\nlimit {\n region = "${region}"\n region_limit {\n${limits}\n }\n}`,
  );
}

async function nomad(code: number, command: string, ...rest: string[]) {
  const result = await cluster.nomad(...command.split(" "), ...rest);
  expect(result.code, `nomad ${command}\n${result.output}`).toBe(code);
  return result.output;
}

const EVERY_LIMIT = `cpu = 2000\ncores = -1\nmemory = 150\nmemory_max = 900
storage {\n variables = "2 GiB"\n host_volumes = "1 GiB"\n}\nnode_pool "default" {\n cpu = 1500\n}`;

test("Nomad's CLI applies a quota, is held by it, shows it and deletes it", async () => {
  await nomad(0, "quota apply", quotaFile("small", EVERY_LIMIT));
  await nomad(0, "namespace apply -quota small team");
  const job = cluster.jobFile({ type: "batch", count: 2, memory: 100, job: { Namespace: "team" } });
  expect(await nomad(2, "job run -json", job)).toContain(
    'Quota limit hit "memory exhausted: quota \\"small\\" allows 150 MB"',
  );
  const evaluations = await cluster.api("/v1/job/app/evaluations?namespace=team");
  expect(evaluations.find(({ Status }) => Status === "blocked").QuotaLimitReached).toBe("small");

  expect(await cluster.exits(0, "job", "explain", "--namespace", "team", "app")).toContain('quota "small" allows 150');

  expect(await nomad(0, "quota list")).toContain("small");
  for (const command of ["quota status small", "namespace status team"]) {
    expect(await nomad(0, command)).toContain("100 / 150");
  }
  expect(JSON.parse(await nomad(0, "quota inspect small")).Spec.Name).toBe("small");
  expect(await cluster.exits(0, "quota", "status", "sma")).toMatch(/Namespaces +team\n.*memory \(MB\) +- +100 +150\n/s);

  expect(await nomad(1, "quota delete small")).toContain("is in use");
  await cluster.exits(0, "namespace", "apply", "--quota", "", "team");
  await until("both are placed", async () => (await cluster.api("/v1/allocations?namespace=team")).length === 2);
  await nomad(0, "quota delete small");
});

test("both CLIs read a file alike, and what is read can be applied again", async () => {
  const file = quotaFile("same", EVERY_LIMIT);
  await nomad(0, "quota apply", file);
  const stored = await cluster.api("/v1/quota/same");
  expect(stored.Limits[0].RegionLimit).toMatchObject({
    Cores: -1,
    Storage: { VariablesMB: 2048, HostVolumesMB: 1024 },
  });
  for (const input of [file, cluster.file("same.json", JSON.stringify(stored))]) {
    await cluster.exits(0, "quota", "delete", "same");
    expect((await cluster.json("quota", "apply", input)).Limits).toEqual(stored.Limits);
  }
});

test("a file may limit secrets, which Nomad's CLI takes only in JSON", async () => {
  const { Limits } = await cluster.json("quota", "apply", quotaFile("secret", "secrets = 7"));
  expect(Limits[0].RegionLimit.SecretsMB).toBe(7);
});

test.each([[[]], [["--json"]]])("the example of `quota init %j` applies, and overwrites no file", async (flags) => {
  const file = join(cluster.file("anchor", ""), "..", `example${flags.length}`);
  await cluster.exits(0, "quota", "init", ...flags, file);
  expect(await cluster.exits(1, "quota", "init", file)).toContain("exists already");
  expect((await cluster.json("quota", "apply", file)).Limits[0].RegionLimit.MemoryMB).toBe(2048);
});

test.each([
  ['device "nvidia/gpu" {\n count = -1\n}', "global", "Count: must be a whole number from 0"],
  ['node_pool "all" {\n cpu = 5\n}', "global", "holds no nodes"],
  ["memroy = 5", "global", "memroy: is not a field"],
  ["cpu = 5", "elsewhere", 'cannot enforce a limit for "elsewhere"'],
])("a quota with %j for region %s is refused", async (limits, region, cause) => {
  expect(await cluster.exits(1, "quota", "apply", quotaFile("bad", limits, region))).toContain(cause);
});

test("a token sees its namespaces' quotas, and needs a quota rule for any other or to write", async () => {
  for (const Name of ["ours", "theirs"]) {
    await cluster.api("/v1/quota", { Name });
    await cluster.api("/v1/namespace", { Name, Quota: Name });
  }
  const tenant = await Caller.with(cluster, "tenant", 'namespace "ours" { policy = "write" }');
  const reader = await Caller.with(cluster, "reader", 'quota { policy = "read" }');
  const writer = await Caller.with(cluster, "writer", 'quota { policy = "write" }');
  for (const path of ["/v1/quotas", "/v1/quota-usages"]) {
    expect(await tenant.tries(path)).toMatch(/^200(?!.*theirs).*ours/);
    expect(await reader.tries(path)).toMatch(/^200.*ours.*theirs/);
  }
  for (const path of ["/v1/quota", "/v1/quota/usage"]) {
    expect(await tenant.tries(`${path}/ours`)).toMatch(/^200/);
    expect(await tenant.tries(`${path}/theirs`)).toMatch(DENIED);
  }
  for (const caller of [tenant, reader]) expect(await caller.tries("/v1/quota", { Name: "ours" })).toMatch(DENIED);
  expect(await writer.tries("/v1/quota", { Name: "ours" })).toMatch(/^200/);
});

test("a node pool's batch_queue is refused, with what to use instead", async () => {
  const file = cluster.file("pool.hcl", 'node_pool "batch" {\n batch_queue {\n fifo {}\n }\n}');
  expect(await cluster.exits(1, "node", "pool", "apply", file)).toMatch(/batch_queue is not supported.*max_running/);
});
