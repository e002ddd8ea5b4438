import { existsSync, readFileSync } from "node:fs";
import { totalmem } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

const MB = 1024 * 1024;
let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }] });
});
afterAll(() => cluster?.stop());

async function start(id: string, script: string, sketch = {}) {
  await cluster.submit({ id, script, ...sketch });
  const { allocId } = await until(`${id} starts`, () => cluster.started(id)[0]);
  return { allocId, route: `/v1/client/allocation/${allocId}` };
}

async function refusal(path: string, body?: object) {
  const reply = await cluster.request(path, body);
  return `${reply.status} ${await reply.text()}`;
}

test("a task is signalled and restarted in place", async () => {
  const seen = join(cluster.dir, "seen");
  const { allocId, route } = await start(
    "app",
    `trap 'echo HUP >> ${seen}' HUP; : >> ${seen}; while :; do sleep 0.1; done`,
  );
  await until("its trap is set", () => existsSync(seen));
  await cluster.api(`${route}/signal`, { Signal: "hup" });
  await until("the signal arrives", () => readFileSync(seen, "utf8") === "HUP\n");
  expect(await refusal(`${route}/signal`, { Signal: "NOPE" })).toMatch(/^400 .*NOPE/);
  expect(await refusal(`${route}/restart`, { TaskName: "x" })).toBe('400 unknown task name "x"');
  expect(await refusal(`${route}/restart`, { TaskName: "main", AllTasks: true })).toMatch(/^400 /);

  for (const [round, body] of [{}, { TaskName: "main" }, { AllTasks: true }].entries()) {
    await cluster.api(`${route}/restart`, body);
    await until("it runs again", () => cluster.started().length === round + 2);
  }
  expect(cluster.running()).toMatchObject([{ allocId }]);
});

test("an allocation's statistics count its task's children", async () => {
  const busy = "const kept = Buffer.alloc(100 * 2 ** 20, 1); for (;;) kept[0]++";
  const { route } = await start("busy", `'${process.execPath}' -e '${busy}' & wait`, { memory: 400 });
  const stats = await until("the child shows", async () => {
    const sample = await cluster.api(`${route}/stats`);
    const { MemoryStats, CpuStats } = sample.ResourceUsage;
    return MemoryStats.RSS > 100 * MB && CpuStats.Percent > 5 && sample;
  });
  await cluster.api("/v1/job/busy", undefined, "DELETE");
  const { MemoryStats, CpuStats } = stats.ResourceUsage;
  expect(MemoryStats.RSS).toBeLessThan(300 * MB);
  // A cgroup, where the agent may make one, gives more.
  expect(MemoryStats.Measured).toEqual(expect.arrayContaining(["RSS", "Swap"]));
  expect(CpuStats.Measured).toEqual(expect.arrayContaining(["System Mode", "User Mode", "Percent"]));
  const cores = Number((await cluster.node("a")).Attributes["cpu.numcores"]);
  expect(CpuStats.TotalTicks).toBeCloseTo((CpuStats.Percent / 100) * (4000 / cores));
  expect(stats.Tasks.main.ResourceUsage).toEqual(stats.ResourceUsage);
});

test("a node's statistics are its machine's", async () => {
  const stats = await cluster.api(`/v1/client/stats?node_id=${(await cluster.node("a")).ID}`);
  expect(stats.Memory.Total).toBe(totalmem());
  expect(stats.Memory.Used).toBeGreaterThan(0);
  expect(stats.CPU[0].TotalPercent + stats.CPU[0].Idle).toBeCloseTo(100);
  expect(stats.AllocDirStats.Size).toBeGreaterThan(stats.AllocDirStats.Available);
  expect(await refusal("/v1/client/stats")).toMatch(/^400 .*node_id/);
  expect(await refusal("/v1/client/stats?node_id=nope")).toBe("404 node not found");
});

test("only a finished allocation's folder is collected on request", async () => {
  const running = await start("running", "exec sleep 600");
  const [first, second] = [await start("first", "", { type: "batch" }), await start("second", "", { type: "batch" })];
  const kept = () => [running, first, second].map(({ allocId }) => existsSync(join(cluster.dir, "a/alloc", allocId)));
  expect(await refusal(`${running.route}/gc`)).toMatch(/^409 /);
  await until("one is collected", () => cluster.api(`${first.route}/gc`));
  expect(kept()).toEqual([true, false, true]);
  expect(await refusal(`/v1/client/fs/ls/${first.allocId}`)).toMatch(/^404 .*collected/);

  const everything = `/v1/client/gc?node_id=${(await cluster.node("a")).ID}`;
  await until("the other is collected", async () => (await cluster.api(everything)) && !kept()[2]);
  expect(kept()).toEqual([true, false, false]);
});
