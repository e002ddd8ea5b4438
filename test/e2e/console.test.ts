import { randomBytes } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import type { Browser } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { launchBrowser, openPage, shows } from "../support/browser.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
let browser: Browser;

beforeAll(async () => {
  const nodes = [{ name: "alpha" }, { name: "bravo" }, { name: "charlie", pool: "edge", meta: { disk: "ssd" } }];
  [cluster, browser] = await Promise.all([Cluster.start({ nodes }), launchBrowser()]);
});

afterEach(async () => {
  for (const { ID } of await cluster.api("/v1/jobs")) {
    await cluster.api(`/v1/job/${encodeURIComponent(ID)}?purge=true`, undefined, "DELETE");
  }
  await cluster.api("/drover/v1/nodes/drain", { Selector: { Pool: "all" }, DrainSpec: null, MarkEligible: true });
  await cluster.api("/drover/v1/nodes/eligibility", { Selector: { Pool: "all" }, Eligible: true });
  await until("the nodes are empty", async () => (await cluster.api("/drover/v1/map")).Shapes.length === 0);
});

afterAll(() => Promise.all([browser?.close(), cluster?.stop()]));

const open = (path: string) => openPage(browser, cluster.url + path);
const isStable = (job: string) => until(`${job} is stable`, async () => (await cluster.api(`/v1/job/${job}`)).Stable);

const JOB_FILE = `job "diary" {
  node_pool = "default"
  update {
    min_healthy_time = "200ms"
  }
  group "diary" {
    task "write" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo started on \${node.unique.name}; exec sleep 600"]
      }
      resources {
        cpu = 50
      }
    }
  }
}`;

test("a job is submitted, moved to another pool by its plan, and traced back", async () => {
  const { page, button, link, region } = await open("/");
  await link("Run a job").click();
  const editor = page.getByRole("textbox", { name: "Job file" });
  await editor.fill(JOB_FILE.replace("driver =", "drivre ="));
  await shows(page.getByRole("alert"), "Line 8");
  await editor.fill(JOB_FILE.replace("cpu = 50", "cpu = 0"));
  await shows(page.getByRole("alert"), "Line 14");

  await editor.fill(JOB_FILE);
  await button("Plan").click();
  await shows(region("Plan"), "1 place");
  await button("Submit").click();
  await shows(region("Deployment"), "successful");
  const [{ NodeName: first }] = await cluster.allocations("diary");

  await link("Edit").click();
  expect(await editor.inputValue()).toBe(JOB_FILE);
  await editor.fill(JOB_FILE.replace('"default"', '"edge"'));
  await editor.press("Control+Enter");
  await shows(region("Plan"), `${first} → charlie`);
  await shows(region("Plan"), "node pool is default, job wants edge");
  await button("Submit").click();

  const moved = page.getByRole("row").filter({ hasText: "charlie" });
  await shows(moved, "running");
  await moved.getByRole("link", { name: "diary.diary[0]" }).click();
  await shows(region("Predecessors"), `Placed on ${first}`);
  await shows(region("Predecessors"), "Replaced: node pool is default, job wants edge");
  await shows(region("Task write"), "Started");
  await shows(region("Task write"), "of 300 MiB");
  await link("Logs").click();
  await shows(page.getByRole("log"), "started on charlie");

  await page.goto(`${cluster.url}/ui/jobs/diary@default?tab=versions`);
  await shows(region("Version 1"), 'NodePool: "default" → "edge"');
});

test("a plan that the job has outrun is not submitted", async () => {
  await cluster.submit();
  const { page, button, region } = await open("/ui/run?job=app@default");
  await button("Plan").click();
  await shows(region("Plan"), "1 keep");
  await cluster.submit({ count: 2 });
  await button("Submit").click();
  await shows(page.getByRole("alert"), "Plan again");
  expect((await cluster.api("/v1/job/app")).TaskGroups[0].Count).toBe(2);
});

test("a drain is previewed on the map, asks first, and is watched to its end", async () => {
  await cluster.submit();
  await isStable("app");
  const [{ NodeName: from }] = await cluster.allocations();
  const to = from === "alpha" ? "bravo" : "alpha";
  const { page, button, region, confirm } = await open("/ui/");
  const card = (name: string) => page.getByRole("article", { name });

  await page.getByRole("checkbox", { name: `Select ${from}` }).check();
  await shows(region("Dry run"), `${from} → ${to}`);
  await shows(card(to), "+1");
  await page.locator(".journeys path").waitFor({ state: "attached" });

  await button("Drain").click();
  await button("Cancel").click();
  expect((await cluster.node(from)).SchedulingEligibility).toBe("eligible");

  await button("Drain").click();
  await confirm("Drain");
  await cluster.runsOn([to]);
  await shows(card(from), "ineligible");
  await shows(region("Maintenance"), "empty");
  await button("Make eligible").click();
  await confirm("Make eligible");
  expect((await cluster.node(from)).SchedulingEligibility).toBe("eligible");
});

test("stranded work shows in the dry run, and then as a stuck drain", async () => {
  await cluster.submit({ job: { NodePool: "edge" } });
  await isStable("app");
  const { page, button, region, confirm } = await open(`/ui/?select=${(await cluster.node("charlie")).ID}`);
  await shows(page.getByRole("article", { name: "charlie" }), "1 stranded");
  await button("Drain").click();
  await shows(page.getByRole("dialog"), "There is no place for 1 allocation");
  await confirm("Drain");
  await shows(region("Needs attention"), "stuck drain");
  await button("End drain").click();
  await confirm("End drain");
  await shows(region("Needs attention"), "Nothing needs attention");
});

test("a drain is stuck in any namespace's view, and no longer once only batch work holds it up", async () => {
  await cluster.api("/v1/namespace", { Name: "other" });
  await cluster.submit({ job: { NodePool: "edge" } });
  await cluster.submit({ id: "long", type: "batch", job: { NodePool: "edge" } });
  await Promise.all([isStable("app"), cluster.runsOn(["charlie"], "long")]);
  const { ID } = await cluster.node("charlie");
  await cluster.api(`/v1/node/${ID}/drain`, { DrainSpec: { WaitFor: ["batch"] } });
  const { region } = await open("/ui/?namespace=other");
  await shows(region("Needs attention"), "stuck drain");
  await shows(region("Needs attention"), "work in a namespace that is not shown");

  await cluster.api("/v1/job/app", undefined, "DELETE");
  await shows(region("Needs attention"), "drainingcharlie");
  expect(await region("Needs attention").textContent()).not.toContain("stuck");
});

test("a blocked job is explained node by node, and a misplaced one is rebalanced", async () => {
  const { page, button, region, confirm } = await open("/ui/");
  await cluster.submit({ id: "huge", memory: 100_000 });
  await region("Needs attention")
    .getByRole("link", { name: /blocked/ })
    .click();
  await shows(region("Placement of main").getByRole("row", { name: /alpha/ }), "memory");
  await shows(region("Placement of main").getByRole("row", { name: /charlie/ }), "pool");

  const setDisk = async (name: string, disk: string) =>
    cluster.api("/v1/client/metadata", { NodeID: (await cluster.node(name)).ID, Meta: { disk } });
  await cluster.submit({
    job: { NodePool: "all", Constraints: [{ LTarget: "${meta.disk}", Operand: "=", RTarget: "ssd" }] },
  });
  await isStable("app");
  await setDisk("charlie", "hdd");
  await setDisk("alpha", "ssd");
  await page.goBack();
  await region("Needs attention")
    .getByRole("link", { name: /misplaced/ })
    .click();
  await shows(region("Dry run"), "charlie → alpha");
  await button("Rebalance").click();
  await confirm("Rebalance");
  await cluster.runsOn(["alpha"]);
  await shows(region("Rebalance"), "Nothing needs to move");
});

test("a deployment is promoted, failed and reverted, and its job scaled and stopped", async () => {
  const release = (name: string) =>
    cluster.submit({ task: { Env: { RELEASE: name } }, group: { Update: { Canary: 1, MinHealthyTime: 2e8 } } });
  const job = (): Promise<Json> => cluster.api("/v1/job/app");
  await release("one");
  await isStable("app");
  const { page, button, region, confirm } = await open("/ui/jobs/app@default");
  const act = async (label: string, verb = label) => {
    await button(label).click();
    await confirm(verb);
  };

  await release("two");
  await shows(region("Deployment"), "1 of 1 healthy");
  await act("Promote");
  await shows(region("Deployment"), "successful");

  await release("three");
  await act("Fail");
  await shows(region("Deployment"), "failed");
  expect((await cluster.api("/drover/v1/map")).Concerns).toMatchObject([{ Kind: "deployment-failing", JobID: "app" }]);
  await act("Revert to version 1", "Revert");
  expect((await job()).TaskGroups[0].Tasks[0].Env).toEqual({ RELEASE: "two" });
  await shows(region("Deployment"), "successful");

  await button("Scale").click();
  await page.getByLabel("Count").fill("3");
  await confirm("Scale");
  await shows(region("Groups"), "3 running");
  await act("Stop");
  await cluster.runsOn([]);
});

test("a parameterized job is dispatched with its metadata and payload", async () => {
  const script = 'echo "$NOMAD_META_who: $(cat local/in)"';
  const job = { ParameterizedJob: { MetaRequired: ["who"] } };
  await cluster.submit({ type: "batch", script, job, task: { DispatchPayload: { File: "in" } } });
  const { page, button, link, region, confirm } = await open("/ui/jobs/app@default");
  await button("Dispatch").click();
  await page.getByLabel("who").fill("world");
  await page.getByLabel("Payload").fill("grüße ✓");
  await confirm("Dispatch");
  await region("Allocations")
    .getByRole("link", { name: /main\[0\]/ })
    .click();
  await link("Logs").click();
  await shows(page.getByRole("log"), "world: grüße ✓");
});

test("a deployment is paused and resumed", async () => {
  await cluster.submit({ group: { Update: { MinHealthyTime: 120e9 } } });
  const status = async () => (await cluster.api("/v1/job/app/deployment")).Status;
  const { button, region, confirm } = await open("/ui/jobs/app@default");
  await button("Pause").click();
  await confirm("Pause");
  expect(await status()).toBe("paused");
  await button("Resume").click();
  await confirm("Resume");
  expect(await status()).toBe("running");
  await shows(region("Deployment"), "deploying");
});

test("a periodic job is launched, and is stopped and purged while its launch runs on", async () => {
  await cluster.submit({ type: "batch", job: { Periodic: { Spec: "0 0 29 2 *" } } });
  await cluster.submit({ id: "app/namesake", count: 0 });
  const { page, button, region, confirm } = await open("/ui/jobs/app@default");
  await shows(region("Launches"), "It has launched nothing yet");
  await button("Launch now").click();
  await confirm("Launch now");
  await shows(region("Launches"), "1 running");

  await button("Stop").click();
  await shows(page.getByRole("dialog"), "what it has launched runs on");
  await confirm("Stop");
  await button("Purge").click();
  await button("Cancel").click();
  expect((await cluster.api("/v1/job/app")).Stop).toBe(true);
  await button("Purge").click();
  await confirm("Purge");
  await page.waitForURL(`${cluster.url}/ui/jobs`);
  expect(await cluster.api("/v1/jobs")).toMatchObject([
    { ID: "app/namesake" },
    { ParentID: "app", Status: "running", Stop: false },
  ]);
});

test("a job that was dispatched with a schedule is launched from its own page", async () => {
  await cluster.submit({ type: "batch", job: { ParameterizedJob: {}, Periodic: { Spec: "0 0 29 2 *" } } });
  const { button, region, confirm } = await open("/ui/jobs/app@default");
  await button("Dispatch").click();
  await confirm("Dispatch");
  await button("Launch now").click();
  await confirm("Launch now");
  await shows(region("Launches"), "1 running");
});

test("an allocation is restarted in place, and then stopped and replaced", async () => {
  await cluster.submit();
  await isStable("app");
  const first = await until("it runs", () => cluster.running()[0]);
  const { page, button, link, region, confirm } = await open(`/ui/allocations/${first.allocId}`);
  await button("Restart").click();
  await confirm("Restart");
  await shows(region("Task main"), "1 restart");
  const again = await until("it runs again", () => cluster.running().find(({ pid }) => pid !== first.pid));
  expect(cluster.running()).toEqual([{ ...first, pid: again.pid }]);

  await button("Stop").click();
  await confirm("Stop");
  await shows(region("Task main"), "dead");
  expect(await button("Restart").count()).toBe(0);
  await link("Go to its successor").click();
  const next = await until("another runs", () => cluster.running().find(({ allocId }) => allocId !== first.allocId));
  await shows(page.getByRole("main"), next.allocId);
});

test("a download has every byte of a file that is too large to show", async () => {
  const content = Buffer.concat([Buffer.from([0]), randomBytes(3_000_000)]);
  await cluster.submit({
    script: `cp '${cluster.file("dump", content)}' 'local/a & b.bin'; echo copied; exec sleep 600`,
  });
  const [{ ID }] = await cluster.allocations();
  const { page, link } = await open(`/ui/allocations/${ID}?tab=logs`);
  await shows(page.getByRole("log"), "copied");
  for (const name of ["Files", "main/", "local/", "a & b.bin"]) await link(name).click();
  await shows(page.getByRole("main"), "This file is not text");
  const downloading = page.waitForEvent("download");
  await page.getByRole("button", { name: /^Download/ }).click();
  const download = await downloading;
  expect(download.suggestedFilename()).toBe("a & b.bin");
  expect(readFileSync(await download.path()).equals(content)).toBe(true);
});

test("markup in names, metadata, logs and files stays text", async () => {
  const markup = `<img/src=x/onerror=alert(1)><b>"&amp;'</b>`;
  const lines = `<script>alert(2)</script><b>bold</b>`;
  const feed = cluster.file("feed", `${lines}\n`);
  const script = `cp '${feed}' local/page.html; exec tail -f '${feed}'`;
  await cluster.submit({ id: markup, script, job: { Meta: { note: lines } } });
  const { page, link, region } = await open("/ui/");
  const main = page.getByRole("main");
  const hasAsText = async (text: string) => {
    await shows(main, text);
    expect(await main.locator("img, b, script").count()).toBe(0);
  };
  await hasAsText(markup);

  await page.keyboard.press("/");
  await page.keyboard.type("onerror");
  await shows(page.getByRole("dialog"), markup);
  await page.keyboard.press("Enter");
  await hasAsText(lines);
  await page.reload();
  expect(await page.getByRole("heading", { level: 1 }).textContent()).toBe(markup);

  await region("Allocations")
    .getByRole("link", { name: `${markup}.main[0]` })
    .click();
  await link("Logs").click();
  await hasAsText(lines);
  appendFileSync(feed, `${markup} came later\n`);
  await hasAsText(`${markup} came later`);

  for (const name of ["Files", "main/", "local/", "page.html"]) await link(name).click();
  await hasAsText(lines);
});

test("the keyboard reaches pages and nodes, and the theme is remembered", async () => {
  const { page, region } = await open("/ui/jobs");
  await shows(page.getByRole("main"), "There are no jobs here yet");
  await page.keyboard.type("gc");
  await page.getByRole("checkbox", { name: "Select alpha" }).press("ArrowRight");
  await page.keyboard.press("Space");
  await shows(region("Maintenance"), "bravo");

  await page.getByLabel("Theme").selectOption("dark");
  await page.reload();
  await shows(region("Maintenance"), "bravo");
  expect(await page.evaluate("getComputedStyle(document.documentElement).colorScheme")).toBe("dark");
});

test("a page outlasts a restart of the server", async () => {
  const { page } = await open("/ui/jobs");
  await shows(page.getByRole("main"), "There are no jobs here yet");
  await cluster.kill("server");
  await shows(page.getByRole("alert"), "cannot be reached");
  await cluster.startServer();
  await cluster.submit({ id: "after" });
  await shows(page.getByRole("table"), "after");
  await page.getByRole("alert").waitFor({ state: "detached" });
});

test("many nodes are drawn as tiles, and a filter brings their details back", async () => {
  const large = await Cluster.start();
  onTestFinished(() => large.stop());
  const { page, button, region, confirm } = await openPage(browser, `${large.url}/ui/`);
  await shows(page.getByRole("main"), "No node has joined yet");
  const nodes = large.file("nodes.json", JSON.stringify(Array.from({ length: 200 }, (_, at) => ({ name: `n${at}` }))));
  large.launch([...DROVER, "fleet", "--idle", "--server", large.url, "--file", nodes]);
  await shows(page.getByRole("main"), "200 nodes");
  expect(await page.locator(".tile").count()).toBe(200);

  await button("Select all in pool default").click();
  await button("Make ineligible").click();
  await confirm("Make ineligible");
  await page.getByLabel("Filter nodes").fill("n199");
  await shows(region("Pool default").getByRole("article"), "ineligible");
});
