// The map, the node's page and what all pages share: they must not mislead, nor lose an operator's work.
import { randomBytes } from "node:crypto";
import type { Browser } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { launchBrowser, openPage, shows } from "../support/browser.ts";
import { Cluster, type ClusterSketch, type Json } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { processTrees } from "../support/processes.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";

const HOLLOW = [1, 2, 3, 4, 5, 6, 7].map((number) => ({ name: `far-${number}`, pool: "far", datacenter: "far" }));
const EVERY_NODE = { Selector: { Pool: "all" } };

let cluster: Cluster;
let browser: Browser;
let alphaId: string;

const startCluster = (sketch: ClusterSketch = {}) =>
  Cluster.start({ nodes: [{ name: "alpha" }], rootSecret: randomBytes(32).toString("hex"), ...sketch });

async function addHollowNodes(to: Cluster) {
  const file = to.file("nodes.json", JSON.stringify(HOLLOW));
  const env = { DROVER_JOIN_TOKEN: await to.joinToken({ Pool: "far" }) };
  const fleet = to.launch([...DROVER, "fleet", "--server", to.url, "--file", file], { env });
  await until("all have joined", async () => (await to.api("/v1/nodes")).length === HOLLOW.length + 1);
  return fleet;
}

beforeAll(async () => {
  [cluster, browser] = await Promise.all([startCluster(), launchBrowser()]);
  await addHollowNodes(cluster);
  await cluster.api("/v1/namespace", { Name: "shop" });
  await cluster.api("/v1/acl/policy/nodes", { Name: "nodes", Rules: 'node { policy = "write" }' });
  alphaId = (await cluster.node("alpha")).ID;
});

afterEach(async () => {
  for (const { ID, Namespace } of await cluster.api("/v1/jobs?namespace=*")) {
    await cluster.api(`/v1/job/${ID}?namespace=${Namespace}&purge=true`, undefined, "DELETE");
  }
  await cluster.api("/drover/v1/nodes/drain", { ...EVERY_NODE, DrainSpec: null, MarkEligible: true });
  await until("the nodes are empty", async () => (await cluster.api("/drover/v1/map")).Shapes.length === 0);
});

afterAll(() => Promise.all([browser?.close(), cluster?.stop()]));

const open = (path: string, options = {}) =>
  openPage(browser, cluster.url + path, { token: cluster.token, ...options });
const nodesOnlyToken = (): Promise<Json> => cluster.api("/v1/acl/token", { Type: "client", Policies: ["nodes"] });

test("a server that hangs is reported on a page that only waits, until it is back", async () => {
  const { page, region } = await open("/ui/", { fakeClock: true });
  await shows(region("Needs attention"), "Nothing needs attention");
  const server = processTrees(({ pid }) => pid === cluster.program("server").pid);
  const signal = (name: string) => server.map(({ pid }) => process.kill(pid, name));
  signal("SIGSTOP");
  try {
    const alertsLater = () => page.clock.fastForward(5000).then(() => page.getByRole("alert").allTextContents());
    await eventually(alertsLater).toEqual([
      expect.stringContaining("This page is out of date. The server does not answer."),
    ]);
    await shows(region("Needs attention"), "may be incomplete");
  } finally {
    signal("SIGCONT");
  }
  await page.getByRole("alert").waitFor({ state: "detached" });
  await shows(region("Needs attention"), "Nothing needs attention");
});

test("a view that was opened while the server was away fills in once it is back", async () => {
  const { page } = await open("/ui/");
  await page.route("**/v1/**", (route) => route.abort());
  await page.reload();
  await page.keyboard.press("/");
  await page.getByRole("textbox", { name: "Search" }).fill("alpha");
  await shows(page.getByRole("dialog"), "cannot be reached");
  await page.unrouteAll();
  await shows(page.getByRole("dialog"), alphaId.slice(0, 8));
  await shows(page.getByLabel("Namespace", { exact: true }), "shop");
});

test("data that can no longer be read is marked, even where its view shows no errors", async () => {
  const { page } = await open("/ui/", { fakeClock: true });
  await shows(page.getByLabel("Namespace", { exact: true }), "shop");
  await page.route("**/v1/namespaces", (route) => route.fulfill({ status: 503, body: "storage did not answer" }));
  await page.clock.fastForward(30_000);
  await shows(page.getByRole("alert"), "Part of this page is out of date. The server says: storage did not answer");
});

test("a revoked token leads to sign-in, and the editor keeps its text", async () => {
  const { AccessorID, SecretID } = await cluster.api("/v1/acl/token", { Type: "management" });
  const { page, button, confirm } = await open("/ui/run", { token: SecretID, fakeClock: true });
  const editor = page.getByRole("textbox", { name: "Job file" });
  await editor.fill("# half a thought");
  await cluster.api(`/v1/acl/token/${AccessorID}`, undefined, "DELETE");
  await page.clock.fastForward(5000);
  await page.getByLabel("Secret ID").fill(cluster.token);
  await shows(page.locator("body"), "Your token has expired or was revoked");
  await confirm("Sign in");
  expect(await editor.inputValue()).toBe("# half a thought");
  expect(await page.locator("body").textContent()).not.toContain("revoked");

  const stored = () => page.evaluate("JSON.stringify(localStorage)");
  expect(await stored()).toContain("half a thought");
  await button("Token").click();
  await confirm("Sign out");
  expect(await stored()).not.toContain("half a thought");
});

test("what a token may not read is said to be so, and never shown as none", async () => {
  await cluster.submit();
  await cluster.runsOn(["alpha"]);
  const { page, button, link, region } = await open(`/ui/?select=${alphaId}`, {
    token: (await nodesOnlyToken()).SecretID,
  });
  await shows(region("Dry run").getByRole("heading"), "Dry run: 1 allocation that your token may not read");
  await shows(region("Needs attention"), "Your token may not read jobs");
  expect(await page.getByRole("main").textContent()).not.toMatch(/0 moves|0 allocations|Nothing needs/);
  await button("Drain").click();
  await shows(page.getByRole("dialog"), "will move, stop or be stranded");
  await button("Cancel").click();

  await link("alpha").click();
  await shows(region("Allocations"), "It runs 1 allocation that your token may not read");
});

test("a node names what runs on it, however small, and the counts follow the namespace", async () => {
  await cluster.submit({ id: "hello", count: 2, cpu: 20, memory: 16 });
  await cluster.submit({ id: "till", job: { Namespace: "shop" } });
  const { page } = await open("/ui/");
  const alpha = page.getByRole("article", { name: "alpha" });
  await shows(alpha, "hello ×2");
  await shows(page.getByRole("main"), "3 allocations ·");

  await page.getByLabel("Namespace", { exact: true }).selectOption("shop");
  await shows(page.getByRole("main"), "1 allocation in shop, and 2 in other namespaces");
  await alpha.getByRole("link", { name: "till@shop" }).click();
  await shows(page.getByRole("heading", { level: 1 }), "till");
});

test("crashing tasks and failed work need attention", async () => {
  const noRetry = { RestartPolicy: { Attempts: 0, Mode: "fail" }, ReschedulePolicy: { Attempts: 0, Unlimited: false } };
  await cluster.submit({ id: "flaky", script: "exit 3", group: { RestartPolicy: { Attempts: 2, Delay: 100e9 } } });
  await cluster.submit({ id: "report", type: "batch", script: "exit 4", group: noRetry });
  await cluster.submit({ id: "gone", script: "exit 5", group: { ...noRetry, Update: { MaxParallel: 0 } } });
  await cluster.submit({
    id: "resize",
    type: "batch",
    script: "exit 6",
    group: noRetry,
    job: { ParameterizedJob: {} },
  });
  await cluster.api("/v1/job/resize/dispatch", {});
  const { page, link, region } = await open("/ui/");
  const attention = region("Needs attention");
  await shows(attention, "flaky 1 allocation: a task has crashed");
  await shows(attention, "report its last run failed");
  await shows(attention, "gone 1 allocation: not rescheduled");
  await shows(attention, "resize a job that it dispatched has failed");
  await link("Jobs").click();
  await shows(page.getByRole("row", { name: /flaky/ }), "crashing");
  await shows(page.getByRole("row", { name: /gone/ }), "failed");
});

test("a drain shows its deadline, and its end leaves a node as it was before", async () => {
  await cluster.submit({ type: "batch" });
  await cluster.runsOn(["alpha"]);
  await cluster.api(`/v1/node/${alphaId}/eligibility`, { Eligibility: "ineligible", Reason: "a failing disk" });
  const { page, button, link, region, confirm } = await open(`/ui/?select=${alphaId}`);
  await button("Drain").click();
  await confirm("Drain");
  await page.reload();
  await button("End drain").click();
  await confirm("End drain");
  expect(await cluster.node("alpha")).toMatchObject({ Drain: false, IneligibleReason: "a failing disk" });
  await shows(page.getByRole("article", { name: "alpha" }), "a failing disk");

  await cluster.api(`/v1/node/${alphaId}/eligibility`, { Eligibility: "eligible" });
  await cluster.api(`/v1/node/${alphaId}/drain`, { DrainSpec: { Deadline: 90 * 60e9 } });
  await shows(region("Needs attention"), "Its deadline is in 1h");
  await link("alpha").click();
  await shows(region("Drain"), "Its deadline is in 1h");
  await shows(page.getByRole("main"), "Ineligible becauseit is being drained");
  await link("Maintenance").click();
  await button("End drain").click();
  await confirm("End drain");
  expect((await cluster.node("alpha")).SchedulingEligibility).toBe("eligible");
});

test("force is for one drain, and only options that have an effect are offered", async () => {
  const { page, button, region, confirm } = await open("/ui/");
  const options = () => region("Maintenance").locator("label").allTextContents();
  await page.getByLabel("Select far-1").check();
  await page.getByLabel("Deadline").selectOption("Stop everything at once");
  const whenForced = await options();
  await button("Drain").click();
  await confirm("Drain");
  await page.getByLabel("Select far-2").check();
  await eventually(() => page.getByLabel("Deadline").inputValue()).toBe("60");
  expect(whenForced).toEqual(["Keep system jobs running"]);
  expect(await options()).toEqual(["Start successors before stopping", "Keep system jobs running"]);
});

test("selected nodes that a filter hides are left alone", async () => {
  const { page, button, region, confirm } = await open("/ui/");
  await button("Select all in pool far").click();
  await page.getByLabel("Filter nodes").fill("far-3");
  await button("Make ineligible").click();
  await confirm("Make ineligible");
  const closed = (await cluster.api("/v1/nodes")).filter((node: Json) => node.SchedulingEligibility === "ineligible");
  expect(closed.map((node: Json) => node.Name)).toEqual(["far-3"]);
  await shows(region("Maintenance"), "The filter hides 6 selected nodes");
});

test("search offers all its matches, and Enter need not wait for them", async () => {
  const { page, button } = await open("/ui/");
  const field = page.getByRole("textbox", { name: "Search" });
  await button("Search /").click();
  await field.fill("far-");
  await page.getByRole("button", { name: "Show 2 more" }).click();
  await eventually(() => page.getByRole("dialog").getByRole("button", { name: /far-/ }).count()).toBe(7);

  await field.fill("alpha");
  await field.press("Enter");
  await page.waitForURL(`**/clients/${alphaId}`);
});

test("a refusal is in the page's words", async () => {
  const { page, button } = await open(`/ui/?select=${alphaId}`);
  await button("Make ineligible").click();
  // The field's own limit is for typing.
  await page.getByLabel("Reason").evaluate((input: { value: string }) => {
    input.value = "x".repeat(2000);
  });
  await button("Make ineligible", page.getByRole("dialog")).click();
  await shows(page.getByRole("alert"), "1024");
  expect(await page.getByRole("alert").textContent()).toMatch(/^Reason must /);
});

test("a node is selected, and its page opened, by a short id", async () => {
  const { page, region } = await open(`/ui/?select=${alphaId.slice(0, 8)}`);
  await shows(region("Maintenance"), "alpha");
  await page.goto(`${cluster.url}/ui/clients/${alphaId.slice(0, 8)}`);
  await shows(page.getByRole("heading", { level: 1 }), "alpha");
});

test("a hold is announced on every page until it is ended, and silent nodes need attention", async () => {
  // No other test's nodes may go down because the machine is busy for a moment.
  const hasty = await startCluster({ heartbeatTtl: "8s" });
  onTestFinished(() => hasty.stop());
  const fleet = await addHollowNodes(hasty);
  const openJobs = (options: object) => openPage(browser, `${hasty.url}/ui/jobs`, options);
  await hasty.api("/drover/v1/holds/configuration", { Duration: 3600e9 });
  await hasty.api("/v1/acl/policy/jobs", { Name: "jobs", Rules: 'namespace "default" { policy = "read" }' });
  const { SecretID } = await hasty.api("/v1/acl/token", { Type: "client", Policies: ["jobs"] });
  await hasty.submit({ id: "remote", task: { Services: [{ Name: "db" }] } });
  await until("it runs", async () => (await hasty.api("/v1/service/db")).length === 1);
  await Promise.all([fleet.kill(), hasty.kill("alpha")]);
  const { page, button, link, region, confirm } = await openJobs({ token: hasty.token, fakeClock: true });
  await until("all are down", async () => (await hasty.api("/drover/v1/holds")).Holds[0]?.Nodes === 8);
  await page.clock.fastForward(5000);
  await shows(region("Hold"), "nothing replaces the work of 8 nodes");
  const withoutNodes = await openJobs({ token: SecretID });
  await shows(withoutNodes.region("Hold"), "nothing replaces 1 allocation of 1 job");
  await shows(withoutNodes.page.getByRole("row", { name: /remote/ }), "held");
  await withoutNodes.link("Services").click();
  await shows(withoutNodes.page.getByRole("row", { name: /db/ }), "0 of 1 healthy, 1 unknown");
  await withoutNodes.link("db").click();
  await shows(withoutNodes.region("Instances"), "0 of 1 healthy, 1 unknown");
  await shows(withoutNodes.page.getByRole("row", { name: /remote/ }), "unknown");
  await link("Show the silent nodes").click();
  await shows(region("Needs attention"), "8 nodes have fallen silent");

  await button("End hold").click();
  await confirm("End hold");
  expect((await hasty.api("/drover/v1/holds")).Holds).toEqual([]);
  await page.clock.fastForward(5000);
  await region("Hold").waitFor({ state: "detached" });
  for (const { name } of HOLLOW.slice(1)) await hasty.api(`/v1/node/${(await hasty.node(name)).ID}/purge`, {});
  await shows(region("Needs attention"), "node downfar-1 has fallen silent");
});
