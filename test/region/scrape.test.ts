import { expect, test } from "vitest";
import { prometheusText } from "../../src/api/metrics/formats.ts";
import { everything } from "../../src/api/metrics/scrape.ts";
import { SCRAPE_LIMITS } from "../../src/model/region-limits.ts";
import { parseExposition } from "../support/exposition.ts";
import { usageReport } from "./usage-reports.ts";
import { World } from "./world.ts";

const MB = 2 ** 20;
const HOUR_MS = 3_600_000;

async function scrape(world: World, { namespaces = null, nodes = true, usage = true, between = () => {} } = {}) {
  const asked: string[] = [];
  async function ask(name, input) {
    asked.push(name);
    if (name === "nodeRows") between();
    return structuredClone(world.ask(name, input));
  }
  let text = "";
  const tables = everything({ name: "global", ask }, { namespaces, nodes, server: false }, usage);
  for await (const chunk of prometheusText(tables)) text += chunk;
  return { text, asked, ...parseExposition(text) };
}

function measure(world: World, name: string, cores = 4) {
  world.ask("wantAllUsage");
  const { id } = world.node(name);
  const allocs = [...world.core.state.allocationsOnNode(id)];
  const tasks = allocs.map((alloc) => ({ allocId: alloc.id, cpuPercent: 25, memoryMb: 60 }));
  world.core.usage.take(id, usageReport(tasks, cores), world.nowMs);
}

test("jobs, nodes and tasks have Nomad's names and labels", async () => {
  const world = new World([{ name: "a" }]);
  world.run({ count: 2 });
  measure(world, "a");
  const { value, labels } = await scrape(world);

  const [alloc_id] = world.ids();
  const task = { alloc_id, host: "a", job: "app", namespace: "default", task: "main", task_group: "main" };
  expect(labels("nomad_client_allocs_memory_rss")).toContainEqual(task);
  const ofTask = { memory_rss: 60 * MB, memory_allocated: 100 * MB, cpu_total_percent: 25, cpu_total_ticks: 250 };
  for (const [name, expected] of Object.entries({ ...ofTask, cpu_allocated: 100, running: 1, restart: 0 })) {
    expect(value(`nomad_client_allocs_${name}`, task), name).toBe(expected);
  }

  const placed = {
    datacenter: "dc1",
    host: "a",
    node_class: "none",
    node_id: world.node("a").id,
    node_pool: "default",
  };
  const node = { ...placed, node_scheduling_eligibility: "eligible", node_status: "ready" };
  expect(labels("nomad_client_uptime")).toEqual([node]);
  const ofNode = { allocated_cpu: 200, unallocated_memory: 3800, allocations_running: 2, tasks_running: 2 };
  for (const [name, expected] of Object.entries({ ...ofNode, host_memory_used: 1000 * MB })) {
    expect(value(`nomad_client_${name}`, node), name).toBe(expected);
  }
  expect(value("nomad_client_host_cpu_total_ticks", { cpu: "cpu3" })).toBe(500);
  expect(value("nomad_client_host_disk_used_percent", { disk: "/dev/sda1" })).toBe(25);

  const group = { host: "global", job: "app", namespace: "default", task_group: "main" };
  expect(labels("nomad_nomad_job_summary_running")).toEqual([group]);
  expect([value("nomad_nomad_job_summary_running"), value("nomad_nomad_job_status_running")]).toEqual([2, 1]);
});

test("stale usage is left out, and a node that is down says only that", async () => {
  const world = new World([{ name: "a" }, { name: "b" }, { name: "c" }]);
  world.run({ type: "system" });
  measure(world, "a");
  world.pass(25_000);
  expect((await scrape(world)).value("drover_node_usage_age_seconds", { host: "a" })).toBe(25);
  world.pass(1);
  const stale = await scrape(world);
  expect(stale.text).not.toMatch(/memory_rss|host_cpu|usage_age/);
  expect(stale.value("nomad_client_allocs_memory_allocated", { host: "a" })).toBe(100 * MB);

  world.lose("a");
  const { text, value } = await scrape(world);
  expect(text.match(/^\w+(?=\{.*host="a")/gm)).toEqual(["drover_node_up"]);
  expect([value("drover_node_up", { host: "a" }), value("drover_node_up", { host: "b" })]).toEqual([0, 1]);
});

test("users' text stays within its label", async () => {
  const [Name, host] = ['é", other="\\', 'a\tb"} 1\ninjected{a="'];
  const world = new World([{ name: host }]);
  world.run({ job: { Name } });
  const { labels, text } = await scrape(world);
  expect(labels("nomad_client_allocs_cpu_allocated")).toMatchObject([{ job: Name, host }]);
  expect(text).not.toMatch(/^injected/m);
});

test("a token is shown only its namespaces, and nodes only if it reads them", async () => {
  const world = new World([{ name: "a" }]);
  world.do("putNamespaces", { namespaces: [{ ...world.core.state.namespace("default"), name: "hidden" }] });
  world.run({ id: "mine" });
  world.run({ id: "hidden", job: { Namespace: "hidden" } });
  world.run({ id: "hidden-too", memory: 9000, job: { Namespace: "hidden" } });
  measure(world, "a");
  expect((await scrape(world)).text).toContain('job="hidden"');

  const own = await scrape(world, { namespaces: ["default"], nodes: false });
  expect(own.value("nomad_client_allocs_memory_rss", { job: "mine" })).toBe(60 * MB);
  expect(own.text).not.toMatch(/hidden|node_id|drover_jobs|blocked_evals/);
  const nodesOnly = await scrape(world, { namespaces: [] });
  expect(nodesOnly.value("nomad_client_allocations_running")).toBe(2);
  expect(nodesOnly.text).not.toMatch(/hidden|mine|namespace/);
});

test("the queue, a service that is short or stopped, and kept disks", async () => {
  const world = new World([{ name: "a" }]);
  const sinceMs = world.nowMs;
  world.run({ count: 3, memory: 3000, group: { EphemeralDisk: { Sticky: true } } });
  world.pass(60_000);
  const short = await scrape(world, { usage: false });
  const waiting = { queue_jobs: 1, queue_allocations: 2, queue_oldest_timestamp_seconds: sinceMs / 1000 };
  for (const [name, expected] of Object.entries({ ...waiting, job_missing_allocations: 2, job_stopped: 0 })) {
    expect(short.value(`drover_${name}`, { namespace: "default" }), name).toBe(expected);
  }
  expect(short.value("nomad_nomad_blocked_evals_memory", { datacenter: "dc1", node_pool: "default" })).toBe(6000);
  expect(short.value("nomad_nomad_blocked_evals_job_cpu", { job: "app" })).toBe(200);
  expect(short.text).not.toContain("nomad_client_allocs_");

  const [alloc] = world.active();
  world.do("stopJob", { ...world.ref(), purge: false });
  world.report(alloc, { status: "complete", diskBytes: 4096 });
  const { value } = await scrape(world);
  const after = { queue_jobs: 0, job_missing_allocations: 0, job_stopped: 1, kept_disks: 1, kept_disk_bytes: 4096 };
  for (const [name, expected] of Object.entries(after)) expect(value(`drover_${name}`), name).toBe(expected);
});

test("a periodic job's last success and last outcome outlive collection and a restart", async () => {
  const world = new World([{ name: "a" }]);
  const beganMs = world.nowMs;
  const group = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };
  world.run({ id: "nightly", type: "batch", group, job: { Periodic: { Spec: "0 * * * *", SpecType: "cron" } } });
  const first = await scrape(world);
  expect(first.labels("drover_job_last_success_timestamp_seconds")).toEqual([]);
  expect(first.value("drover_job_success_due_timestamp_seconds")).toBe((beganMs + HOUR_MS) / 1000);

  for (const status of ["complete", "failed"]) {
    world.pass(HOUR_MS);
    world.settle();
    const child = `nightly/periodic-${world.nowMs / 1000}`;
    const running = (await scrape(world)).labels("nomad_client_allocs_cpu_allocated");
    expect(running).toMatchObject([{ job: child, parent_id: "nightly", periodic_id: `${world.nowMs / 1000}` }]);
    world.report(world.active(child)[0], { status });
  }
  world.do("collectGarbage");
  world.restart();

  const { value } = await scrape(world);
  const job = { job: "nightly", type: "periodic" };
  expect(value("drover_job_last_success_timestamp_seconds", job)).toBe((beganMs + HOUR_MS) / 1000);
  expect(value("drover_job_success_due_timestamp_seconds", job)).toBe((beganMs + 2 * HOUR_MS) / 1000);
  const each = (name: string) => ["succeeded", "failed"].map((outcome) => value(name, { ...job, outcome }));
  expect([each("drover_job_last_outcome"), each("drover_job_child_outcomes")]).toEqual([
    [0, 1],
    [1, 1],
  ]);
});

test("a large region is read in pages, and each series comes once though nodes change meanwhile", async () => {
  const names = Array.from({ length: 8 }, (_, index) => `n${index}`);
  const world = new World(names.map((name) => ({ name })));
  world.run({ type: "system" });
  // A node of so many cores weighs over a sixth of a page.
  for (const name of names) measure(world, name, Math.floor(SCRAPE_LIMITS.pageWeight * 0.8));
  let joined = 0;
  const { asked, labels } = await scrape(world, { between: () => world.join({ name: `late${joined++}` }) });
  expect(asked.filter((name) => name === "nodeRows").length).toBeGreaterThan(1);
  for (const metric of ["nomad_client_uptime", "nomad_client_allocs_memory_rss"]) {
    expect(labels(metric).map(({ host }) => host)).toEqual(names);
  }
});
