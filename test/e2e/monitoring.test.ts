// Real agents are scraped, the real promtool judges the examples, and the real rsyslog ships logs.
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Caller, ROOT_SECRET } from "../security/callers.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { parseExposition } from "../support/exposition.ts";
import { ROOT, run } from "../support/programs.ts";
import { until } from "../support/until.ts";

const EXAMPLES = join(ROOT, "examples/monitoring");
const SCRAPE = "/v1/metrics?format=prometheus";
const MB = 2 ** 20;

let cluster: Cluster;
let prometheus: Caller;

beforeAll(async () => {
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET, heartbeatTtl: "18s", serverArgs: ["--log-json"] });
  const config = cluster.file("agent.hcl", 'log_json = true\nlog_level = "DEBUG"\n');
  await Promise.all([
    cluster.startAgent({ name: "socket", args: ["--log-json"] }),
    cluster.startAgent({ name: "http", args: ["--transport", "http", "--config", config] }),
  ]);
  prometheus = await Caller.with(cluster, "metrics", readFileSync(join(EXAMPLES, "metrics.policy.hcl"), "utf8"));
});
afterAll(() => cluster?.stop());

async function promtool(...args: string[]) {
  const { code, output } = await run(["promtool", ...args], { cwd: EXAMPLES });
  expect(code, output).toBe(0);
  return output;
}

async function scrape(path = SCRAPE) {
  const text = await (await prometheus.request(path)).text();
  return { text, ...parseExposition(text) };
}

test("promtool accepts the configuration and the rules, and the rules pass their tests", async () => {
  expect(await promtool("check", "config", "--syntax-only", "prometheus.yml")).toContain("SUCCESS");
  expect(await promtool("check", "rules", "alerts.yml")).toMatch(/SUCCESS: \d+ rules/);
  expect(await promtool("test", "rules", "alerts.test.yml")).toContain("SUCCESS");
});

test("nodes report nothing until a scrape, which then has their real usage by either transport", async () => {
  const holdsMemory = "ballast=$(head -c 20000000 /dev/zero | tr '\\0' x); while :; do sleep 0.1; done";
  await cluster.submit({ id: "heavy", type: "system", script: holdsMemory, memory: 200, job: { Name: 'a "b" \\ c' } });
  await cluster.submit({ id: "nightly", type: "batch", job: { Periodic: { Spec: "@yearly", SpecType: "cron" } } });
  await cluster.submit({ id: "too-big", memory: 100_000 });
  await cluster.runsOn(["http", "socket"], "heavy");
  expect((await scrape(`${SCRAPE}&usage=false`)).value("drover_usage_reports_total")).toBe(0);

  const { text, value } = await until("both tasks are seen to hold their memory and use the CPU", async () => {
    const scraped = await scrape();
    const isMeasured = (host: string) =>
      (scraped.value("nomad_client_allocs_memory_rss", { host, job: 'a "b" \\ c' }) ?? 0) > 19 * MB &&
      (scraped.value("nomad_client_allocs_cpu_total_ticks_count", { host }) ?? 0) > 0;
    return ["socket", "http"].every(isMeasured) && scraped;
  });
  const totalKb = Number(/^MemTotal:\s*(\d+)/.exec(readFileSync("/proc/meminfo", "utf8"))?.[1]);
  expect(value("nomad_client_host_memory_total", { host: "http" })).toBe(totalKb * 1024);
  expect(value("drover_node_sockets")).toBe(1);
  const { output } = await run(["promtool", "check", "metrics"], { input: text });
  // Its only complaint is about a name that is Nomad's.
  expect(output).toMatch(/^(nomad_nomad_job_summary_\w+ metric name should not include type 'summary'\n){7}$/);

  const alerted = readFileSync(join(EXAMPLES, "alerts.yml"), "utf8").match(/\bdrover_\w+/g) ?? [];
  expect(alerted.length).toBeGreaterThan(9);
  expect(alerted.filter((name) => value(name) === undefined)).toEqual([]);

  const { Groups } = await cluster.api("/drover/v1/job/heavy/usage");
  expect(Groups.main).toMatchObject({ Running: 2, Current: { ReservedMemoryMB: 200 * Groups.main.Measured } });
  await cluster.api("/v1/job/heavy", undefined, "DELETE");
});

test("a scrape shows how the task of an allocation that has exited ended", async () => {
  const group = { RestartPolicy: { Attempts: 0, Mode: "fail" }, ReschedulePolicy: { Attempts: 0, Unlimited: false } };
  await cluster.submit({ id: "doomed", type: "batch", script: "exit 3", group });
  await until("it has failed", async () => (await cluster.allocations("doomed"))[0]?.ClientStatus === "failed");
  await until("a scrape has that", async () => {
    return (await scrape()).value("nomad_client_allocs_failed", { job: "doomed" }) === 1;
  });
});

test("a token that may read no metric is refused, in both formats", async () => {
  const caller = await Caller.with(cluster, "no-metrics", 'namespace "*" { capabilities = ["list-jobs"] }');
  for (const path of [SCRAPE, "/v1/metrics"]) expect(await caller.tries(path)).toMatch(/^403 .*read-job.*node: read/);
});

test("the example ships each line with its job, task and allocation", async () => {
  const lines: Json[] = [];
  const collector = createServer((socket) => {
    createInterface(socket).on("line", (line) => lines.push(JSON.parse(line)));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void collector.close());
  await once(collector, "listening");
  const { port } = collector.address() as AddressInfo;
  const variables = ["--var", "collector=127.0.0.1", "--var", `port=${port}`];
  await cluster.exits(0, "namespace", "apply", "logging");
  await cluster.exits(0, "job", "run", "--detach", ...variables, join(EXAMPLES, "ship-logs.nomad.hcl"));

  // It ends at once, has odd names, and leaves a link to a file that is no log of its own.
  const link = `ln -s ${cluster.file("private", "not a log\n")} $NOMAD_ALLOC_DIR/logs/a.stdout.0`;
  const script = `${link}; echo 'said "hello"'; echo failing >&2`;
  await cluster.submit({
    id: "report",
    group: { Name: ".50% of [it]" },
    type: "batch",
    script,
    job: { ParameterizedJob: {} },
  });
  const { DispatchedJobID: job } = await cluster.api("/v1/job/report/dispatch", {});
  const shipped = () => lines.filter((line) => line.job === job).sort((a, b) => a.stream.localeCompare(b.stream));
  await until("both lines have come", () => shipped().length >= 2);
  const [{ ID, NodeName }] = await cluster.allocations(job);
  const whose = { namespace: "default", group: ".50% of [it]", task: "main", alloc_id: ID, node: NodeName };
  expect(shipped()).toMatchObject([
    { ...whose, stream: "stderr", message: "failing" },
    { ...whose, stream: "stdout", message: 'said "hello"' },
  ]);

  const shippers: Json[] = await cluster.api("/v1/job/ship-logs/allocations?namespace=logging");
  const shipper = shippers.find((alloc) => alloc.NodeName === NodeName);
  const developer = await Caller.with(cluster, "developer", 'namespace "default" { policy = "write" }');
  expect(await developer.tries(`/v1/client/fs/ls/${shipper.ID}?path=rsyslog/local/logs`)).toMatch(/^40[34]/);
  const folders = ["task-logs", `alloc/${shipper.ID}/rsyslog/local/logs`].map((top) =>
    join(cluster.dir, NodeName, top, "default", job.replace("/", "%2F")),
  );
  expect(folders.map(existsSync)).toEqual([true, true]);
  await until("the links go with the allocation", async () => {
    await cluster.api("/v1/system/gc", {});
    return !folders.some(existsSync);
  });
  expect(shipped()).toHaveLength(2);
});

test("the server and the agents log nothing but JSON, failures included", async () => {
  const entriesOf = (output: string) =>
    output
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
  const second = await cluster.drover("server", "--log-json", "--port", new URL(cluster.url).port);
  expect([second.code, entriesOf(second.output)]).toMatchObject([1, [{ "@level": "error", "@module": "server" }]]);

  await cluster.kill("server");
  await cluster.program("socket").says(/cannot reach.*\n/);
  const [server, socket, http] = ["server", "socket", "http"].map((name) => entriesOf(cluster.program(name).output));
  expect(server).toContainEqual({
    "@timestamp": expect.stringMatching(/^\d{4}-.*Z$/),
    "@level": "info",
    "@module": "server",
    "@message": expect.stringContaining(cluster.url),
  });
  expect(socket).toContainEqual(expect.objectContaining({ "@level": "error", error: expect.any(String) }));
  expect(http[0]).toMatchObject({
    "@level": "warn",
    "@module": "agent",
    "@message": expect.stringMatching(/log_level/),
  });
});
