import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
});
afterAll(() => cluster.stop());

test("a variable takes items from arguments, files and input, and is never overwritten by accident", async () => {
  const args = ["var", "put", "db/main", "url=a=b", `key=@${cluster.file("key", "k\n")}`, "password=-", "__proto__=x"];
  expect((await cluster.launch([...DROVER, ...args], { input: "s3cret" }).ended).code).toBe(0);
  const { Items, ModifyIndex } = await cluster.json("var", "get", "db/main");
  expect(Object.entries(Items).sort()).toEqual([
    ["__proto__", "x"],
    ["key", "k\n"],
    ["password", "s3cret"],
    ["url", "a=b"],
  ]);
  expect(await cluster.exits(0, "var", "get", "-item", "password", "db/main")).toBe("s3cret");
  expect(await cluster.exits(1, "var", "get", "-item", "constructor", "db/main")).toContain("no item");

  expect(await cluster.exits(1, "var", "put", "db/main", "a=1")).toContain(`--check-index ${ModifyIndex}`);
  await cluster.exits(0, "var", "put", "--check-index", `${ModifyIndex}`, "db/main", "a=1");
  expect(await cluster.exits(1, "var", "purge", "--check-index", `${ModifyIndex}`, "db/main")).toContain(
    "nothing has changed",
  );
  await cluster.exits(
    0,
    "var",
    "put",
    "--force",
    `@${cluster.file("v.hcl", 'path = "db/main"\nitems {\n max_size = 2\n}')}`,
  );
  expect(await cluster.exits(0, "var", "get", "db/main")).toMatch(/Items\nmax_size +2\n$/);

  expect(await cluster.exits(0, "var", "list", "db")).toContain("db/main");
  await cluster.exits(0, "var", "purge", "db/main");
  expect(await cluster.exits(1, "var", "get", "db/main")).toContain("no variable");
});

test("a namespace comes from a file or flags, and a job's own namespace wins", async () => {
  const file = cluster.file(
    "prod.hcl",
    'name = "prod"\nmeta {\n cost_centre = "7"\n}\ncapabilities {\n disabled_task_drivers = ["docker"]\n}',
  );
  await cluster.exits(0, "namespace", "apply", file);
  await cluster.exits(0, "namespace", "apply", "-description", "Live", "prod");
  expect(await cluster.exits(0, "namespace", "status", "pr")).toMatch(/Live[\s\S]*docker[\s\S]*cost_centre +7/);

  await cluster.exits(
    0,
    "job",
    "run",
    "-detach",
    "-namespace=default",
    cluster.jobFile({ id: "own", job: { Namespace: "prod" } }),
  );
  await cluster.launch([...DROVER, "job", "run", "-detach", cluster.jobFile({ id: "other" })], {
    env: { NOMAD_NAMESPACE: "prod" },
  }).ended;
  expect(await cluster.json("job", "status")).toEqual([]);
  expect(await cluster.exits(0, "job", "status", "--namespace", "*")).toMatch(/other +prod[\s\S]*own +prod/);
  expect(await cluster.exits(1, "job", "status", "--namespace", "prod", "o")).toContain("matches 2 jobs");

  await cluster.exits(1, "namespace", "delete", "prod");
  await cluster.exits(0, "job", "stop", "--purge", "--namespace", "*", "own", "other");
  await cluster.exits(0, "namespace", "delete", "prod");
  expect(await cluster.exits(0, "namespace", "list")).not.toContain("prod");
});

test("a node pool comes from Nomad's file or from flags", async () => {
  const file = cluster.file(
    "gpu.hcl",
    'node_pool "gpu" {\n scheduler_config {\n scheduler_algorithm = "spread"\n }\n}',
  );
  await cluster.exits(0, "node", "pool", "apply", file);
  await cluster.exits(0, "node", "pool", "apply", "--description", "Fast", "gpu");
  expect(await cluster.exits(0, "node", "pool", "list")).toMatch(/gpu +spread +Fast/);
  expect(await cluster.json("node", "pool", "nodes", "gpu")).toEqual([]);
  const typo = cluster.file("typo.hcl", 'node_pool "gpu" {\n descripton = "x"\n}');
  expect(await cluster.exits(1, "node", "pool", "apply", typo)).toMatch(/descripton/i);
  await cluster.exits(0, "node", "pool", "delete", "gpu");
  await cluster.exits(1, "node", "pool", "info", "gpu");
});

test("an unknown region is refused", async () => {
  expect(await cluster.exits(1, "job", "status", "-region", "mars")).toMatch(/region/);
});

test("the scheduler's settings change one at a time, and not from a stale index", async () => {
  const set = ["operator", "scheduler", "set-config"];
  const { SchedulerConfig: first } = await cluster.json(...set, "-preempt-batch-scheduler=true");
  await cluster.exits(0, ...set, "--scheduler-algorithm", "spread", "--preempt-system-scheduler=false");
  const stale = ["--check-index", `${first.ModifyIndex}`, "--scheduler-algorithm", "binpack"];
  expect(await cluster.exits(1, ...set, ...stale)).toContain("nothing has changed");
  expect((await cluster.json("operator", "scheduler", "get-config")).SchedulerConfig).toMatchObject({
    SchedulerAlgorithm: "spread",
    PreemptionConfig: { BatchSchedulerEnabled: true, SystemSchedulerEnabled: false, ServiceSchedulerEnabled: false },
  });
});

test("a job is disturbed by a prefix only with consent, scaled only at its index, and collected once stopped", async () => {
  const { JobModifyIndex } = await cluster.submit({ id: "brief" });
  expect(await cluster.exits(1, "job", "restart", "bri")).toContain("Restart it? Nothing has changed");
  await cluster.exits(0, "job", "restart", "-yes", "bri");
  await cluster.exits(1, "job", "scale", "-detach", "-check-index", `${JobModifyIndex + 1}`, "brief", "2");
  await cluster.exits(0, "job", "scale", "-detach", "-check-index", `${JobModifyIndex}`, "brief", "2");
  expect(await cluster.json("job", "deployments", "--latest", "brief")).toMatchObject({ JobVersion: 1 });
  const { EvalID } = await cluster.json("stop", "--detach", "--eval-priority", "77", "brief");
  expect(await cluster.api(`/v1/evaluation/${EvalID}`)).toMatchObject({ Priority: 77 });
  await cluster.exits(0, "system", "gc");
  expect(await cluster.json("status")).toEqual([]);
});

test("a tagged version outlives collection, and can be compared with and reverted to", async () => {
  await cluster.submit({ id: "kept", script: "golden" });
  await cluster.exits(0, "job", "tag", "apply", "--name", "known good", "--description", "it works", "kept");
  for (let edit = 0; edit < 8; edit++) await cluster.submit({ id: "kept", script: `edit ${edit}` });
  expect(await cluster.exits(1, "job", "tag", "apply", "--name", "known good", "kept")).toContain("already exists");
  await cluster.api("/v1/job/kept", undefined, "DELETE");
  await cluster.api("/v1/system/gc", undefined, "PUT");

  const { Versions, Diffs } = await cluster.api("/v1/job/kept/versions?diffs=true&diff_tag=known%20good");
  expect(Versions.map(({ Version }) => Version)).toEqual([9, 8, 7, 6, 5, 4, 0]);
  expect(Versions.at(-1).VersionTag).toMatchObject({ Name: "known good", Description: "it works" });
  expect(Diffs.at(-1).Type).toBe("None");
  await cluster.exits(0, "job", "revert", "--detach", "kept", "known good");
  expect(JSON.stringify((await cluster.api("/v1/job/kept")).TaskGroups)).toContain("golden");

  await cluster.exits(0, "job", "tag", "unset", "--name", "known good", "kept");
  await cluster.api("/v1/system/gc", undefined, "PUT");
  expect((await cluster.api("/v1/job/kept/versions")).Versions.at(-1).Version).toBe(5);
});
