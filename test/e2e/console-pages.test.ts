import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Page, Route } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CONNECT_ATTRIBUTE } from "../../src/model/job/sidecars.ts";
import { pluginAttribute } from "../../src/model/volume.ts";
import { ScriptedNode } from "../api/scripted-node.ts";
import { launchBrowser, openPage, shows } from "../support/browser.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { fitsPhone } from "../support/phone.ts";
import { until } from "../support/until.ts";

const MARKUP = "<img src=x onerror=alert(1)>";
const ONCE = { RestartPolicy: { Attempts: 0, Mode: "fail" }, ReschedulePolicy: { Attempts: 0, Unlimited: false } };
const AGENT = `client {
  host_volume "certs" {
    path      = "/etc"
    read_only = true
  }
  device "acme/fpga/u1" {
    instance "f1" {}
    instance "f2" {}
    instance "unplugged" { paths = ["/dev/absent"] }
  }
}`;

let cluster: Cluster;
let browser: Browser;

beforeAll(async () => {
  [cluster, browser] = await Promise.all([Cluster.start({ heartbeatTtl: "10m" }), launchBrowser()]);
  await cluster.startAgent({ name: "alpha", args: ["--config", cluster.file("agent.hcl", AGENT)] });
});

afterAll(() => Promise.all([browser?.close(), cluster?.stop()]));

const open = (path: string) => openPage(browser, cluster.url + path);
const row = (page: Page, text: string) => page.getByRole("row").filter({ hasText: text });
const runs = (job: string) =>
  until(`${job} runs`, async () => (await cluster.allocations(job)).find((each) => each.ClientStatus === "running"));

test("the queue says why each job waits, a page at a time", async () => {
  await cluster.submit({ id: "huge", memory: 100_000, job: { Priority: 90 } });
  await cluster.submit({ id: "picky", job: { Priority: 80, Datacenters: ["moon"] } });
  await cluster.submit({ id: "flood", type: "batch", memory: 100_000, job: { ParameterizedJob: {} } });
  await cluster.api("/drover/v1/job/flood/dispatch", { Rows: Array.from({ length: 55 }, () => ({})) });
  const { page, link } = await open("/ui/");
  await link("Queue").click();
  await shows(row(page, "huge"), "memory exhausted");
  await shows(row(page, "picky"), "a node that fits");
  await shows(page.getByRole("main"), "1 to 50 of 57 jobs");

  await link("Next").press("Enter");
  await page.reload();
  await shows(page.getByRole("main"), "51 to 57 of 57 jobs");
  await cluster.api("/v1/job/flood?children=true", undefined, "DELETE");
  await link("Go to its start").click();
  await shows(row(page, "huge"), "See each node");
  await fitsPhone(page);
  await row(page, "huge").getByRole("link", { name: "See each node" }).click();
  await shows(row(page, "alpha"), "memory");
});

test("a pipeline is drawn with its outcomes, and a retry takes it to its end", async () => {
  const step = (id: string, script: string, After: Json[]) =>
    cluster.submit({ id, type: "batch", script, group: ONCE, job: { After } });
  await step("extract", "true", []);
  await step("load", `test -e ${join(cluster.dir, "mended")} || exit 7`, [{ Job: "extract" }]);
  await step("report", "true", [{ Job: "load" }, { Job: "extract" }]);
  await step("constructor", "true", [{ Job: "load", Outcome: "failure" }]);

  const { page, requested, button, link, confirm } = await open("/ui/");
  await link("Pipelines").click();
  await shows(page.getByRole("table"), "2 succeeded, 1 skipped, 1 failed");
  // So far, no page has needed the libraries for graphs, charts or the terminal.
  const scripts = () => requested.filter((url) => url.endsWith(".js")).map((url) => new URL(url).pathname);
  expect(scripts().join()).not.toMatch(/layout|plot|screen/);
  const first = await Promise.all(scripts().map(async (path) => (await cluster.request(path)).text()));
  expect(first.join()).not.toMatch(/rankdir|u-over|xterm-rows/);

  await page.getByRole("table").getByRole("link").click();
  await page.reload();
  const graph = page.getByRole("figure");
  await shows(graph, "loadfailed");
  await shows(graph, "on failure");
  expect(scripts().join()).toMatch(/layout/);
  const lefts = ["extract", "load", "report"].map(async (name) => (await graph.getByText(name).boundingBox())?.x);
  const [extract = 0, load = 0, report = 0] = await Promise.all(lefts);
  expect(extract < load && load < report).toBe(true);
  await shows(row(page, "exit code 7"), "extract succeeds");
  await fitsPhone(page);

  cluster.file("mended", "");
  await button("Retry").press("Enter");
  await confirm("Retry");
  await shows(graph, "reportsucceeded");
  expect(["extract", "load", "report"].map((id) => cluster.started(id).length)).toEqual([1, 2, 1]);
  await graph.getByRole("link", { name: "report" }).click();
  await link("Pipeline").click();
  await shows(page.getByRole("heading", { level: 1 }), "Pipeline of report");
});

test("a job's page retries its failed children", async () => {
  const script = `test -e ${join(cluster.dir, "ready")}`;
  await cluster.submit({ id: "resize", type: "batch", script, group: ONCE, job: { ParameterizedJob: {} } });
  await cluster.api("/drover/v1/job/resize/dispatch", { Rows: [{}, {}] });
  const outcomes = async () => (await cluster.api("/v1/job/resize/summary")).ChildOutcomes;
  await until("both have failed", async () => (await outcomes()).Failed === 2);
  cluster.file("ready", "");

  const { button, confirm, announced } = await open("/ui/jobs/resize@default");
  await button("Retry").click();
  await confirm("Retry");
  await announced("Retried 2 jobs of resize");
  await until("both have succeeded", async () => (await outcomes()).Succeeded === 2);
  await button("Retry").waitFor({ state: "detached" });
});

test("a service's failing instance is found, and so is an upstream that an intention denies", async () => {
  const check = { Type: "script", Command: "/bin/sh", Args: ["-c", "exit $((2 * NOMAD_ALLOC_INDEX))"] };
  const Services = [{ Name: "db", Tags: [MARKUP], Checks: [{ ...check, Interval: 1e9, Timeout: 30e9 }] }];
  await cluster.submit({ id: "store", count: 2, task: { Services } });
  const meshed = await ScriptedNode.join(cluster, "meshed", {
    pool: "mesh",
    attributes: { [CONNECT_ATTRIBUTE]: "2.6" },
  });
  const Upstreams = ["db", "cache"].map((DestinationName, index) => ({ DestinationName, LocalBindPort: 5432 + index }));
  const web = { Name: "web", Connect: { SidecarService: { Proxy: { Upstreams } } } };
  await cluster.submit({
    id: "shop",
    job: { NodePool: "mesh" },
    group: {
      Networks: [{ Mode: "bridge" }],
      Services: [web, { Name: "cache", PortLabel: "6379", Connect: { SidecarService: {} } }],
    },
  });
  const sidecar = { address: "127.0.0.1", port: 20_000 };
  const instance = { provider: "consul", tags: [], meta: {}, address: "127.0.0.1", port: 0, healthy: true, sidecar };
  await meshed.obey(["web", "cache"].map((name) => ({ ...instance, id: name, name })));
  await cluster.api("/drover/v1/intentions", { Source: "web", Destination: "cache", Action: "deny" });
  await cluster.submit({ id: "unplaced", job: { Datacenters: ["moon"] }, task: { Services: [{ Name: "mail" }] } });
  await until("one passes", async () => (await cluster.api("/v1/service/db")).length === 1);

  const { page, link, region } = await open("/ui/services");
  await shows(page.getByRole("row").nth(1), "mailno instances");
  await shows(row(page, "store"), "1 of 2 healthy");
  await shows(row(page, "web"), "cache denied by intentions");
  await shows(row(page, "web"), "db no healthy sidecar");
  await fitsPhone(page);
  await link("web").click();
  await shows(row(page, "5433"), "1 of 1 healthy");
  await link("db").click();
  await page.reload();
  await shows(region("Callers"), "web");
  await shows(row(page, "unhealthy"), MARKUP);
  await shows(region("Instances"), "1 of 2 healthy");
  await page.getByLabel("Filter instances").fill("alpha");
  await shows(row(page, "unhealthy"), "alpha");
  await fitsPhone(page);
  await row(page, "unhealthy").getByRole("link").first().click();
  await shows(page.getByRole("heading", { level: 1 }), "store.main[1]");
  const { ID } = await cluster.api("/v1/job/store/deployment");
  const HealthyAllocationIDs = (await cluster.allocations("store")).map((alloc) => alloc.ID);
  await cluster.api(`/v1/deployment/allocation-health/${ID}`, { DeploymentID: ID, HealthyAllocationIDs });
  await link("store").click();
  await shows(page.getByRole("main"), "1 allocation is unhealthy: a service's checks fail");
});

test("a volume shows who uses it, and is deleted only when it is free and after a question", async () => {
  const { Volume } = await cluster.api("/v1/volume/host/create", { Volume: { Name: "data", PluginID: "mkdir" } });
  await cluster.submit({ id: "writer", group: { Volumes: { data: { Type: "host", Source: "data", Sticky: true } } } });
  const { ID } = await runs("writer");
  const { page, button, link, region, confirm } = await open("/ui/resources");
  await shows(row(page, "data"), "alpha");
  await shows(region("Static volumes"), "certsalpha/etcread only");
  expect(await region("Static volumes").textContent()).not.toContain("data");
  await link("data").click();
  await page.waitForURL(new RegExp(Volume.ID));
  await page.goto(page.url().replace(Volume.ID, Volume.ID.slice(0, 8)));
  await shows(region("In use by"), "writer.main[0]");
  await shows(region("Claims"), "writer.main[0]");
  await fitsPhone(page);

  await button("Delete").click();
  await button("Delete", page.getByRole("dialog")).click();
  await shows(page.getByRole("alert"), "use");
  expect(existsSync(Volume.HostPath)).toBe(true);
  await cluster.api("/v1/job/writer", undefined, "DELETE");
  await until("it has exited", async () => (await cluster.api(`/v1/allocation/${ID}`)).ClientStatus === "complete");
  await confirm("Delete");
  await shows(page.getByRole("main"), "There are no dynamic volumes");
  expect(existsSync(Volume.HostPath)).toBe(false);
});

test("devices show their health and their holders, and a long list is cut", async () => {
  await cluster.submit({ id: "miner", task: { Resources: { MemoryMB: 32, Devices: [{ Name: "fpga" }] } } });
  await runs("miner");
  const instances = Array.from({ length: 1000 }, (_, index) => ({ id: `seat-${index}` }));
  const devices = [{ vendor: "acme", type: "licence", model: "cad", attributes: {}, instances }];
  await ScriptedNode.join(cluster, "licences", { pool: "licences", devices });

  const { page, link } = await open("/ui/resources?tab=devices");
  await shows(page.getByRole("main"), "1 unhealthy, 1 in use, 1 free");
  await shows(page.getByRole("main"), "Show more of 1,003");
  await shows(row(page, "unplugged"), "/dev/absent");
  await page.getByLabel("Filter devices").fill("fpga");
  await eventually(() => page.getByRole("row").count()).toBe(4);
  await fitsPhone(page);
  await link("miner.main[0]").click();
  await shows(page.getByRole("heading", { level: 1 }), "miner.main[0]");
});

test("a kept disk is deleted after a question", async () => {
  const script = "echo rows > $NOMAD_ALLOC_DIR/data/table; exec sleep 600";
  await cluster.submit({ id: "sticky", script, group: { EphemeralDisk: { Sticky: true } } });
  const { ID } = await runs("sticky");
  const file = async () => (await cluster.request(`/v1/client/fs/cat/${ID}?path=alloc/data/table`)).text();
  await until("it has written", async () => (await file()) === "rows\n");
  await cluster.api("/v1/job/sticky", undefined, "DELETE");
  await until("its disk is kept", async () => (await cluster.api("/drover/v1/disks")).length > 0);

  const { page, button, confirm } = await open("/ui/resources?tab=disks");
  await shows(row(page, "sticky.main[0]"), "alpha");
  await fitsPhone(page);
  await button("Delete").click();
  await button("Cancel").click();
  expect(await file()).toBe("rows\n");
  await button("Delete").click();
  await confirm("Delete");
  await shows(page.getByRole("main"), "No disk is kept here");
  await until("it is gone", async () => (await file()) !== "rows\n");
});

test("a file says that it is not followed and is read again, and a long action's name fits a phone", async () => {
  const Actions = [{ Name: "long-".repeat(20), Command: "/bin/true" }];
  await cluster.submit({ id: "diary", task: { Actions } });
  const { ID } = await runs("diary");
  const path = join(cluster.dir, "alpha", "alloc", ID, "alloc", "data", "entry");
  writeFileSync(path, "first");
  const { page, button, link, region } = await open(`/ui/allocations/${ID}?tab=files&path=alloc/data/entry`);
  await shows(region("Files"), "firstDownload");
  await shows(region("Files"), "is not followed");
  writeFileSync(path, "second");
  await button("Read again").click();
  await shows(region("Files"), "secondDownload 6 B");
  await link("Terminal").click();
  await button("long-".repeat(20)).waitFor();
  await fitsPhone(page);
});

test("a reading that has never worked is reported, and so is a refusal whose question was closed", async () => {
  await cluster.submit({ id: "idle", count: 0 });
  const { page, button, link, announced } = await open("/ui/variables");
  const fault = { status: 500, body: "storage did not answer" };
  await page.route("**/drover/v1/concerns*", (route) => route.fulfill(fault));
  await link("Jobs").click();
  await shows(page.locator(".banners"), "Part of this page is out of date");

  await link("idle").click();
  const scalings: Route[] = [];
  await page.route("**/scale*", (route) =>
    route.request().method() === "POST" ? scalings.push(route) : route.fallback(),
  );
  await button("Scale").click();
  await button("Scale", page.getByRole("dialog")).click();
  const scaling = await until("it has asked", () => scalings[0]);
  await button("Close").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await scaling.fulfill(fault);
  await announced("Scale failed. storage did not answer");
});

test("among many nodes, a small job shows on its tile, and a volume in trouble comes first", async () => {
  const attributes = { [pluginAttribute("mkdir")]: "1" };
  const crowd = Array.from({ length: 150 }, (_, n) =>
    ScriptedNode.join(cluster, `n${n}`, { pool: "crowd", attributes }),
  );
  const [mute] = await Promise.all(crowd);
  const create = (Name: string, NodeID?: string) =>
    cluster.request("/v1/volume/host/create", { Volume: { Name, NodeID, PluginID: "mkdir" } });
  await create("archive", (await cluster.node("alpha")).ID);
  // Its node never answers, so it stays pending.
  create("zone", mute?.id).catch(() => {});
  await cluster.submit({ id: "speck", cpu: 1, memory: 10 });
  const { NodeID } = await runs("speck");

  const { page, link, region } = await open("/ui/?job=speck@default");
  const style = () => page.locator(`button[data-node="${NodeID}"]`).getAttribute("style");
  const drawn = async () => {
    const [, from = "0", to] = /(?:(\d+)%, ?)?var\(--job-\d+\) 0 (\d+)%/.exec((await style()) ?? "") ?? [];
    return Number(to) - Number(from);
  };
  await eventually(drawn).toBeGreaterThan(20);
  await link("Resources").click();
  await shows(region("Dynamic volumes").getByRole("row").nth(2), "archiveready");
  await shows(region("Dynamic volumes").getByRole("row").nth(1), "zonependingn0");
});
