import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { lingeringUntil } from "../agent/sketches.ts";
import { Cluster } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
beforeAll(async () => {
  const nodes = [
    { name: "a", meta: { image: "old", tier: "web" } },
    { name: "b", meta: { image: "old" } },
    { name: "c", datacenter: "dc2" },
  ];
  cluster = await Cluster.start({ nodes });
});
afterEach(async () => {
  await cluster.exits(0, "job", "stop", "--purge", "app");
  await cluster.api("/drover/v1/nodes/drain", { Selector: { Pool: "default" }, DrainSpec: null, MarkEligible: true });
  await cluster.runsOn([]);
});
afterAll(() => cluster.stop());

const ON_WEB_TIER = { Constraints: [{ LTarget: "${meta.tier}", Operand: "=", RTarget: "web" }] };

async function runOnA(sketch = {}) {
  await cluster.exits(0, "node", "eligibility", "-disable", "b", "c");
  await cluster.exits(0, "job", "run", cluster.jobFile(sketch));
  await cluster.exits(0, "node", "eligibility", "-enable", "b", "c");
  return cluster.runsOn(["a"]);
}

test("a reason for ineligibility is shown, with its control characters escaped", async () => {
  await runOnA();
  await cluster.exits(0, "node", "eligibility", "--disable", "--reason", "bad\u001b[2J\u009bdisk\nnow", "a");
  const { ID } = await cluster.node("a");
  for (const args of [[], ["a"], [ID.slice(0, 7)], ["--json"]]) {
    const output = await cluster.exits(0, "node", "status", ...args);
    expect(output).toContain("bad\\u001b[2J\\u009bdisk\\nnow");
    expect(output.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
  }
  expect(await cluster.exits(0, "node", "status", "a")).toMatch(
    /Memory +32 of 8192 MB[\s\S]*app\.main\[0\] +a +0 +running/,
  );
  expect(await cluster.exits(1, "node", "status", "zebra")).toContain('No node matches "zebra"');
});

test("a drain of chosen nodes is previewed, needs consent, and moves nothing twice", async () => {
  // The command tells only what it sees happen, so the move must not be over before its first look.
  await runOnA({ script: lingeringUntil(cluster, "seen"), task: { KillTimeout: 60e9 } });
  const chosen = ["node", "drain", "--node-meta", "image=old", "--datacenter", "dc1"];
  const preview = await cluster.json(...chosen, "--dry-run");
  expect(preview.Nodes.map(({ Name }) => Name).sort()).toEqual(["a", "b"]);
  expect(preview.Moves).toMatchObject([{ JobID: "app", From: "a", To: "c" }]);
  expect(await cluster.exits(1, ...chosen)).toMatch(/a -> c[\s\S]*Add --yes/);
  expect((await cluster.node("a")).SchedulingEligibility).toBe("eligible");

  const before = cluster.started().length;
  const drain = cluster.launch([...DROVER, ...chosen, "--yes", "--surge"]);
  await drain.says(/on c: /);
  cluster.file("seen", "");
  const { code, output } = await drain.ended;
  expect(code, output).toBe(0);
  expect(output).toMatch(/on c: [\s\S]*on a: stopped[\s\S]*Drained 2 nodes/);
  expect(cluster.running().map(({ node }) => node)).toEqual(["c"]);
  expect(cluster.started()).toHaveLength(before + 1);
});

test("a stranded allocation holds up the drain, which says so and exits 1 when cancelled", async () => {
  const running = await runOnA({ job: ON_WEB_TIER });
  expect(await cluster.exits(0, "node", "drain", "--dry-run", "a")).toMatch(
    /Stranded[\s\S]*app\.main\[0\] +a .*meta\.tier/,
  );
  const drain = cluster.launch([...DROVER, "node", "drain", "-enable", "-no-deadline", "-m", "why", "a"]);
  await drain.says(/a waits for .*app/);
  expect(await cluster.node("a")).toMatchObject({
    DrainStrategy: { Deadline: 0 },
    LastDrain: { Meta: { message: "why" } },
  });
  await cluster.exits(0, "node", "drain", "--disable", "--keep-ineligible", "a");
  expect(await drain.ended).toMatchObject({ code: 1, stdout: expect.stringContaining("cancelled") });
  expect((await cluster.node("a")).SchedulingEligibility).toBe("ineligible");
  expect(cluster.running()).toEqual(running);
});

test("--disable leaves a node ineligible that was so before its drain", async () => {
  await runOnA();
  await cluster.exits(0, "node", "eligibility", "--disable", "a");
  await cluster.exits(0, "node", "drain", "--detach", "--wait-for", "service", "a", "b");
  expect(await cluster.exits(0, "node", "drain", "--disable", "a", "b")).toMatch(/Still ineligible.*: node a\./);
  expect((await cluster.node("a")).SchedulingEligibility).toBe("ineligible");
  expect((await cluster.node("b")).SchedulingEligibility).toBe("eligible");
});

test("--wait-for lets a service stay, until a forced drain moves it", async () => {
  await runOnA();
  const { Waits, Moves } = await cluster.json("node", "drain", "--dry-run", "--wait-for", "batch,service", "a");
  expect({ Waits, Moves }).toMatchObject({ Waits: [{ JobID: "app" }], Moves: [] });
  await cluster.exits(0, "node", "drain", "--force", "a");
  expect(cluster.running().map(({ node }) => node)).not.toContain("a");
});

test("audit exits 2 on misplaced work, which rebalance previews and then moves", async () => {
  await runOnA({ job: ON_WEB_TIER });
  await cluster.exits(0, "audit");
  await cluster.exits(0, "node", "meta", "apply", "b", "tier=web");
  await cluster.exits(0, "node", "meta", "apply", "-unset", "tier", "-node-id", "a");
  expect(await cluster.exits(0, "node", "meta", "read", "b")).toMatch(/tier +web/);
  expect(await cluster.exits(2, "audit")).toMatch(/app\.main\[0\] +a .*meta\.tier/);
  await until("status shows it", async () => (await cluster.exits(0, "job", "allocs", "app")).includes("misplaced: "));

  expect(await cluster.exits(1, "rebalance")).toMatch(/a -> b[\s\S]*Add --yes/);
  await cluster.exits(0, "rebalance", "--job", "app", "--yes");
  await cluster.runsOn(["b"]);
  await cluster.exits(0, "audit");
  expect((await cluster.json("rebalance", "--yes")).Moves).toEqual([]);
});
