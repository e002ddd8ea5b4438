// The terminal, the charts and the history, on a server with access control.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Caller, ROOT_SECRET, runIn } from "../security/callers.ts";
import { launchBrowser, openPage, shows } from "../support/browser.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { fitsPhone } from "../support/phone.ts";
import { listProcesses } from "../support/processes.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
let browser: Browser;
let alloc: Json;

beforeAll(async () => {
  // Nodes report their usage six times in a TTL.
  [cluster, browser] = await Promise.all([
    Cluster.start({ rootSecret: ROOT_SECRET, heartbeatTtl: "24s" }),
    launchBrowser(),
  ]);
  const config = cluster.file("agent.hcl", 'client {\n device "acme/fpga/u1" {\n instance "f1" {}\n}\n}');
  await cluster.startAgent({ name: "alpha", args: ["--config", config] });
  const task = {
    Actions: [{ Name: "flush", Command: "/bin/sh", Args: ["-c", "echo flushed $NOMAD_JOB_ID; exit 3"] }],
    Resources: { CPU: 50, MemoryMB: 32, Devices: [{ Name: "fpga" }] },
  };
  alloc = await runIn(cluster, "default", { id: "cache", task });
});

afterAll(() => Promise.all([browser?.close(), cluster?.stop()]));

const open = (path: string, token = cluster.token) => openPage(browser, cluster.url + path, { token });

test("a terminal runs a shell in a task, lets the focus go, and ends with its tab", async () => {
  const { page, button, link } = await open(`/ui/allocations/${alloc.ID}?tab=terminal`);
  const sockets: string[] = [];
  page.on("websocket", (socket) => sockets.push(socket.url()));
  const screen = page.locator(".xterm-rows");
  const isTyping = () => page.evaluate("document.activeElement.closest('.xterm') !== null");
  await page.getByLabel("Command", { exact: true }).press("Enter");
  await until("it has the focus", isTyping);
  await page.keyboard.type(
    `echo $$ > ${cluster.dir}/shell; printf '\\033[38;2;1;200;3m%s\\033[32m%s\\033[0m\\n' "<b>$NOMAD_JOB_ID" é$((6 * 7))\n`,
  );
  await shows(screen, "<b>cacheé42");
  const colourOf = (text: string) => screen.getByText(text).evaluate((span) => getComputedStyle(span).color);
  expect([await colourOf("<b>cache"), await colourOf("é42")]).toEqual(["rgb(1, 200, 3)", "rgb(78, 154, 6)"]);
  await page.keyboard.type("until stty size | grep ' 1..$'; do sleep 0.1; done | sed s/$/-size/\n");
  await eventually(() => screen.textContent()).toMatch(/\d+ 1\d\d-size/);
  await fitsPhone(page);

  await page.keyboard.press("Tab");
  expect(await isTyping()).toBe(true);
  await page.keyboard.press("Shift+Tab");
  expect(await button("Close").evaluate((element) => element === document.activeElement)).toBe(true);
  expect(sockets).toHaveLength(1);
  expect(sockets.join()).not.toContain(cluster.token);

  const shell = Number(readFileSync(join(cluster.dir, "shell"), "utf8"));
  const isAlive = () => listProcesses().some(({ pid }) => pid === shell);
  expect(isAlive()).toBe(true);
  await link("Overview").click();
  await until("the shell is killed", () => !isAlive());
});

test("an action asks first, and shows its output and its exit code", async () => {
  const { page, button, region, confirm } = await open(`/ui/allocations/${alloc.ID}?tab=terminal`);
  await button("flush").click();
  await shows(page.getByRole("dialog"), "echo flushed");
  await confirm("Run");
  await shows(region("Action flush in main"), "flushed cache");
  await shows(region("Action flush in main"), "exit code 3");
});

test("charts show a group's and a node's use against what is reserved, and a scaling step", async () => {
  await runIn(cluster, "default", { id: "web" });
  const { page, region } = await open("/ui/jobs/web@default?tab=usage");
  const memory = page.getByRole("figure", { name: "Memory" });
  await shows(memory, "of 32 MiB reserved");
  await cluster.api("/v1/job/web/scale", { Target: { Group: "main" }, Count: 2, Message: "<i>busy</i>" });
  await shows(memory, "of 64 MiB reserved");
  await shows(page.getByRole("row").filter({ hasText: "1 → 2" }), "<i>busy</i>");

  /** Whether the canvas has a pixel of the colour of scaling steps. */
  const hasMark = (rgb: string) =>
    memory.locator("canvas").evaluate((canvas: Json, wanted) => {
      return canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.join().includes(wanted);
    }, rgb);
  await until("the step is drawn", () => hasMark(",143,90,0,255,"));
  await fitsPhone(page);
  await page.getByLabel("Theme").selectOption("dark");
  await until("it is drawn in the dark theme", () => hasMark(",233,183,87,255,"));
  await page.getByText("The samples as a table").press("Enter");
  await shows(page.getByRole("table").first(), "of 32 MiB reserved");

  await page.goto(`${cluster.url}/ui/clients/${alloc.NodeID}`);
  await shows(region("Usage"), "%), with 96 MiB reserved");
});

test("the history says who did what, for the cluster, a job and a node", async () => {
  const ops = await Caller.with(cluster, "ops", 'namespace "default" { policy = "write" }\nnode { policy = "write" }');
  const group = { RestartPolicy: { Attempts: 0, Mode: "fail" }, ReschedulePolicy: { Attempts: 0, Unlimited: false } };
  const Job = cluster.job({ id: "backup", type: "batch", script: "echo '<b>disk full</b>' >&2; exit 7", group });
  await ops.gets("/v1/jobs", { Job });
  await until("it has failed", async () => (await cluster.api("/v1/job/backup")).Outcome);
  await ops.gets(`/v1/node/${alloc.NodeID}/eligibility`, { Eligibility: "ineligible" });

  const { page, link } = await open("/ui/history");
  const table = page.getByRole("table");
  await shows(table, "ops (");
  await fitsPhone(page);
  await page.getByLabel("Kind").selectOption("failure");
  await page.reload();
  await shows(table, "<b>disk full</b>");
  expect(await table.textContent()).not.toContain("ops (");

  const tab = () => page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name: "History" });
  await link("backup").click();
  await tab().click();
  await shows(table, "ops (");
  expect(await table.textContent()).not.toContain("cache");
  await link("alpha").click();
  await tab().click();
  await shows(page.getByRole("row").filter({ hasText: "ineligible" }), "ops (");

  await Promise.all(Array.from({ length: 50 }, (_, index) => cluster.api(`/v1/var/v${index}`, { Items: { a: "b" } })));
  await link("History").click();
  await shows(table, "v49");
  await link("Older").click();
  await shows(table, "backup");
  await link("Newest").waitFor();
});

test("what a token may not read is said to be so, and is not shown as empty", async () => {
  const { secret } = await Caller.with(cluster, "nodes-only", 'node { policy = "read" }');
  const { page, link } = await open("/ui/resources?tab=devices", secret);
  const main = page.getByRole("main");
  await shows(main, "work that your token may not read");
  expect(await main.textContent()).not.toContain("cache");
  const heading = page.getByRole("heading", { level: 1 });
  for (const name of ["Queue", "Pipelines", "Services", "Resources"]) {
    await link(name).click();
    await shows(heading, name);
    await shows(main, "Your token does not allow this");
  }
  await link("Variables").click();
  await shows(main, "There is none that your token may list");
  await link("History").click();
  await shows(main, "What your token may not read is left out");

  // Its one allocation stays, as no node here can run the version with a sidecar.
  await cluster.api(`/v1/node/${alloc.NodeID}/eligibility`, { Eligibility: "eligible" });
  await runIn(cluster, "default", { id: "api", group: { Services: [{ Name: "api" }] } });
  const Upstreams = [{ DestinationName: "ledger", DestinationNamespace: "payroll", LocalBindPort: 5432 }];
  const Services = [{ Name: "api", Connect: { SidecarService: { Proxy: { Upstreams } } } }];
  await cluster.submit({
    id: "api",
    group: { Networks: [{ Mode: "bridge" }], Services },
    job: { Datacenters: ["moon"] },
  });

  const reader = await Caller.with(cluster, "reader", 'namespace "default" { policy = "read" }');
  const refused = await open(`/ui/allocations/${alloc.ID}?tab=terminal`, reader.secret);
  await refused.link("Services").click();
  await shows(refused.page.getByRole("table"), "payroll/ledger your token may not read it");
});
