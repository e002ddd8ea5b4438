// One night's trouble, on a closed server with real agents, and what the history and Prometheus say of it afterwards.
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Caller, ROOT_SECRET } from "../security/callers.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { freePort } from "../support/free-port.ts";
import { DROVER, ROOT } from "../support/programs.ts";
import { until } from "../support/until.ts";

const PASSWORD = "correct-horse-battery";
const ON_SURVIVOR = { Constraints: [{ LTarget: `\${node.unique.name}`, Operand: "=", RTarget: "survivor" }] };
const NIGHTLY = {
  id: "nightly",
  type: "batch",
  script: `seq 5000 >&2; echo "cannot log in with $PASSWORD or $NOMAD_TOKEN" >&2; exit 42`,
  job: { Periodic: { Spec: "0 0 0 1 1 * 2090", SpecType: "cron" }, ...ON_SURVIVOR },
  group: {
    RestartPolicy: { Attempts: 1, Delay: 1e6, Interval: 3600e9, Mode: "fail" },
    ReschedulePolicy: { Attempts: 0, Unlimited: false },
  },
  task: {
    Identity: { Env: true },
    Templates: [
      {
        EmbeddedTmpl: '{{ with nomadVar "nomad/jobs/nightly" }}PASSWORD={{ .password }}{{ end }}',
        DestPath: "secrets/env",
        Envvars: true,
      },
    ],
  },
} as const;

let cluster: Cluster;
let ops: Caller;
let prometheusUrl: string;
let web: Json;
let doomed: Json;
let indexAtDusk: string;
let dusk: string;

async function startPrometheus() {
  const scraper = await Caller.with(cluster, "metrics", 'node { policy = "read" }\nnamespace "*" { policy = "read" }');
  const scrape = {
    job_name: "drover",
    metrics_path: "/v1/metrics",
    params: { format: ["prometheus"], usage: ["false"] },
    authorization: { credentials: scraper.secret },
    static_configs: [{ targets: [new URL(cluster.url).host] }],
  };
  const config = {
    global: { scrape_interval: "3s", evaluation_interval: "1s" },
    rule_files: [join(ROOT, "examples/monitoring/alerts.yml")],
    scrape_configs: [scrape],
  };
  const address = `127.0.0.1:${await freePort()}`;
  cluster.launch([
    "prometheus",
    `--config.file=${cluster.file("prometheus.yml", JSON.stringify(config))}`,
    `--storage.tsdb.path=${join(cluster.dir, "prometheus")}`,
    `--web.listen-address=${address}`,
  ]);
  prometheusUrl = `http://${address}`;
}

async function query(expression: string, api = "query"): Promise<Json> {
  const reply = await fetch(`${prometheusUrl}/api/v1/${api}?${new URLSearchParams({ query: expression })}`);
  return ((await reply.json()) as Json).data;
}

const as = ({ secret }: Caller, ...args: string[]) =>
  cluster.launch([...DROVER, ...args], { env: { NOMAD_TOKEN: secret } }).ended;

async function entries(filter: string, caller = new Caller(cluster, cluster.token)): Promise<Json[]> {
  return (await caller.gets(`/drover/v1/history?per_page=1000&${filter}`)).Entries.reverse();
}

const lines = (some: Json[]) => some.map(({ Author, Message }) => `${Author.Name}: ${Message}`);

beforeAll(async () => {
  const nodes = [{ name: "survivor" }, { name: "doomed" }];
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET, heartbeatTtl: "20s", nodes });
  await startPrometheus();
  const rules = 'namespace "default" {\npolicy = "write"\ncapabilities = ["alloc-node-exec"]\n}';
  ops = await Caller.with(cluster, "ops", rules);
  await cluster.api("/v1/var/nomad/jobs/nightly", { Items: { password: PASSWORD } });
  await cluster.submit(NIGHTLY);
  await cluster.submit({ id: "web", job: ON_SURVIVOR });
  await cluster.runsOn(["survivor"], "web");
  web = await until("web runs", async () =>
    (await cluster.allocations("web")).find((a) => a.ClientStatus === "running"),
  );
  doomed = await cluster.node("doomed");
  indexAtDusk = (await cluster.request("/v1/jobs")).headers.get("X-Nomad-Index");
  dusk = new Date().toISOString();

  await cluster.kill("doomed");
  await cluster.api("/v1/job/nightly/periodic/force", {});
  expect(await as(ops, "alloc", "exec", web.ID, "echo", PASSWORD)).toMatchObject({ code: 0 });
  await ops.gets(`/v1/client/allocation/${web.ID}/restart`, {});
  await until("web has started again", () => cluster.started("web").length === 2);
  await ops.gets("/v1/job/web", undefined, "DELETE");
  await until("Prometheus has seen all three", async () => {
    const seen = ["drover_node_up == 0", 'drover_job_last_outcome{outcome="failed"} == 1', "drover_job_stopped == 1"];
    return (await Promise.all(seen.map((each) => query(each)))).every(({ result }) => result.length > 0);
  });

  await cluster.restart("server");
  await until("all traces are collected", async () => {
    await cluster.api("/v1/system/gc", {});
    const [jobs, nodes, allocations] = await Promise.all(
      ["jobs", "nodes", "allocations"].map((kind) => cluster.api(`/v1/${kind}`)),
    );
    return jobs.length === 1 && allocations.length === 0 && nodes.every(({ Name }) => Name !== "doomed");
  });
}, 240_000);
afterAll(() => cluster?.stop());

test("why the periodic job failed, each time, with its exit code and the end of its stderr", async () => {
  const text = await cluster.exits(0, "history", "--job", "nightly");
  expect(text).toMatch(
    /\d\d:\d\d:\d\d +node survivor +nightly\/periodic-\d+ +\w{8} +Task main .* exit code 42: Task restarting/,
  );
  expect(text).toMatch(
    /exit code 42: Exceeded allowed attempts.*stderr \| 5000\n.*cannot log in with \[secret\] or \[secret\]\n/s,
  );
  expect(text).toContain("The run failed with exit code 42");

  const failures = await entries("job=nightly&type=failure");
  expect(failures.map(({ ExitCode, Task }) => `${ExitCode} ${Task}`)).toEqual(["42 main", "42 main", "42 "]);
  expect(failures[0].Stderr).toMatch(/^4\d{3}\n/);
  expect(failures[0].Stderr.length).toBeLessThanOrEqual(2048);
});

test("when the node died, by its name or its id", async () => {
  const told = await cluster.json("history", "--node", "doomed");
  expect(lines(told)).toEqual([
    "doomed: Node doomed joined",
    "Drover: Node doomed is down",
    expect.stringMatching(/Node doomed, which was down, was collected/),
  ]);
  expect([told[1].Reason, told[1].Time > dusk]).toEqual(["Node heartbeat missed", true]);
  expect(await entries(`node=${doomed.ID.slice(0, 8)}`)).toEqual(told);
});

test("who stopped the service, and what else they did", async () => {
  const told = await cluster.json("history", "--author", "ops", "--since", "1h");
  expect(lines(told)).toEqual([
    "ops: Asked for an exec session of echo in task main",
    "ops: Asked to restart the allocation's tasks",
    "ops: Stopped the job",
  ]);
  expect(told[2]).toMatchObject({ JobID: "web", Author: { Kind: "token", ID: ops.accessor } });
  expect(lines(await entries(`alloc=${web.ID.slice(0, 8)}`))).toEqual(
    expect.arrayContaining(["survivor: Task main of main[0] was restarted", "Drover: Allocation main[0] was stopped"]),
  );
  expect(lines(await entries(`job=web&type=job&until=${dusk}`))).toEqual(["Bootstrap Token: Submitted version 0"]);
});

test("the shipped alerts fire on what Prometheus has scraped since the collection", async () => {
  await until("it has scraped again", async () => {
    const [up, stopped] = await Promise.all([query("up == 1"), query('drover_job_stopped{exported_job="web"}')]);
    return up.result.length === 1 && stopped.result.length === 0;
  });
  const since = Date.now();
  await until("the rules have been evaluated again", async () => {
    return Date.parse((await query("", "rules")).groups[0].lastEvaluation) > since;
  });
  const { alerts } = await query("", "alerts");
  const firing = alerts.filter(({ state }) => state === "firing");
  expect(firing.map(({ labels }) => `${labels.alertname} ${labels.host ?? labels.exported_job}`)).toEqual(
    expect.arrayContaining(["DroverNodeDown doomed", "DroverPeriodicJobFailed nightly", "DroverServiceStopped web"]),
  );
});

test("a token sees only what it may read, and stderr only with read-logs", async () => {
  const types = async (caller: Caller) => [...new Set((await entries("namespace=*", caller)).map(({ Type }) => Type))];
  const reader = await Caller.with(cluster, "reader", 'namespace "default" { capabilities = ["read-job"] }');
  const nodeReader = await Caller.with(cluster, "nodes", 'node { policy = "read" }');
  expect((await entries("type=failure", reader)).map(({ Stderr }) => Stderr)).toEqual([null, null, ""]);
  expect((await entries("type=failure", ops))[0].Stderr).toContain("cannot log in");
  expect((await types(reader)).filter((type) => ["access", "variable", "node", "cluster"].includes(type))).toEqual([]);
  expect(await types(nodeReader)).toEqual(["node"]);
  expect(await nodeReader.tries("/drover/v1/history?job=web")).toMatch(/^403 .*read-job/);
  expect(await reader.tries("/drover/v1/history?type=drain")).toMatch(/^403 .*node: read/);
  expect(await ops.tries("/drover/v1/history/configuration", { Retention: 3600e9 })).toMatch(/^403/);
});

test("changes to access are there, and no secret is", async () => {
  const all = await entries("namespace=*");
  expect(lines(all)).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/^root secret: Created the management token "Bootstrap Token"/),
      'Bootstrap Token: Created the policy "ops"',
      `Bootstrap Token: Created the client token "ops" (${ops.accessor}), with the policies ops`,
      "Bootstrap Token: Wrote the variable nomad/jobs/nightly",
    ]),
  );
  for (const secret of [PASSWORD, ROOT_SECRET, cluster.token, ops.secret, "eyJ"]) {
    expect(JSON.stringify(all)).not.toContain(secret);
  }
});

test("versions show their authors, and the history outlives a purge", async () => {
  await ops.gets("/v1/job/nightly", undefined, "DELETE");
  expect(await cluster.exits(0, "job", "history", "nightly")).toMatch(/^1 .* ops \(\w{8}\).*\n0 .* Bootstrap Token/m);
  await ops.gets("/v1/job/nightly?purge=true", undefined, "DELETE");
  const told = lines(await entries("job=nightly"));
  expect([told[0], told.at(-1)]).toEqual(["Bootstrap Token: Submitted version 0", "ops: Stopped and purged the job"]);
});

test("an event stream from before the restart says what it has missed, and one from since has it all", async () => {
  const firstLine = async (index: number | string) => {
    const { body } = await cluster.request(`/v1/event/stream?topic=NodePool&index=${index}`);
    let text = "";
    for await (const piece of body.pipeThrough(new TextDecoderStream())) {
      text += piece;
      const line = text
        .split("\n")
        .slice(0, -1)
        .find((each) => each !== "{}");
      if (line) return JSON.parse(line);
    }
  };
  const written = await cluster.request("/v1/node/pool/late", { Name: "late" });
  expect(await firstLine(written.headers.get("X-Nomad-Index"))).toMatchObject({ Events: [{ Key: "late" }] });
  expect(await firstLine(indexAtDusk)).toMatchObject({ Missed: { From: Number(indexAtDusk) } });
  expect(await firstLine(1e9)).toMatchObject({ Missed: { From: 1 } });
  const gapless = await cluster.request(`/v1/event/stream?index=${indexAtDusk}&gapless=true`);
  expect(await gapless.text()).toMatch(/^\{\}\n\{"Missed":.*\nerror: the stream has missed events\n$/);
});

test("its bounds can be set, and bad input is refused by name", async () => {
  const config = await cluster.json("operator", "history", "set-config", "--retention", "90d");
  expect(config).toMatchObject({ Retention: 90 * 86_400e9, MaxSizeMB: 250 });
  const manager = new Caller(cluster, cluster.token);
  expect(await manager.tries("/drover/v1/history/configuration", { Retention: 1e9 })).toMatch(/^400 .*Retention/);
  for (const name of ["since", "type", "next_token", "per_page"]) {
    expect(await manager.tries(`/drover/v1/history?${name}=%25`)).toMatch(new RegExp(`^400 .*${name}`));
  }
  expect(await cluster.exits(1, "history", "--since", "2030-02-31")).toContain("Give a time ago");
});
