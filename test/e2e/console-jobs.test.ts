import { appendFileSync } from "node:fs";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { launchBrowser, openPage, shows } from "../support/browser.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { targetValueCheck } from "../support/scaling-policy.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
let browser: Browser;

beforeAll(async () => {
  // Nodes report their usage six times in a TTL.
  const sketch = { nodes: [{ name: "alpha" }], heartbeatTtl: "24s" };
  [cluster, browser] = await Promise.all([Cluster.start(sketch), launchBrowser()]);
});

afterAll(() => Promise.all([browser?.close(), cluster?.stop()]));

const open = (path: string) => openPage(browser, cluster.url + path);
const isStable = (id: string) => until(`${id} is stable`, async () => (await cluster.api(`/v1/job/${id}`)).Stable);
const ONE_ATTEMPT = {
  RestartPolicy: { Attempts: 0, Mode: "fail" },
  ReschedulePolicy: { Attempts: 0, Unlimited: false },
};
const HOUR_NS = 3600e9;

const release = (id: string, RELEASE: string, Update: object = {}) => ({
  id,
  task: { Env: { RELEASE } },
  group: { Update: { Canary: 1, MinHealthyTime: 2e8, ...Update } },
});

async function failDeployment(id: string) {
  await cluster.api(`/v1/deployment/fail/${(await cluster.api(`/v1/job/${id}/deployment`)).ID}`, {});
}

test("a plan tells of its canaries, and once they have failed, scaling does not start them again", async () => {
  await cluster.submit(release("shop", "one"));
  await isStable("shop");
  const { page, button, link, region, confirm } = await open("/ui/run");
  await page.getByRole("textbox", { name: "Job file" }).fill(JSON.stringify(cluster.job(release("shop", "two"))));
  await button("Plan").click();
  await shows(region("Plan"), "The update begins with 1 canary of main. It then waits for promotion");
  await button("Submit").click();
  await shows(region("Deployment"), "1 of 1 placed");
  await failDeployment("shop");

  await shows(region("Deployment"), "failed");
  await button("Scale").click();
  await shows(page.getByRole("dialog"), "scaling does not try it again");
  await page.getByLabel("Count").fill("2");
  await confirm("Scale");
  await shows(region("Groups"), "2 running");
  const wanted = (await cluster.allocations("shop")).filter(({ DesiredStatus }) => DesiredStatus === "run");
  expect(wanted.map(({ JobVersion }) => JobVersion)).toEqual([0, 0]);
  await link("Jobs").click();
  await shows(page.getByRole("row", { name: /shop/ }), "deployment failed");
});

test("a deployment that failed and was rolled back still shows", async () => {
  await cluster.submit(release("cart", "one"));
  await isStable("cart");
  await cluster.submit(release("cart", "two", { AutoRevert: true }));
  await failDeployment("cart");
  const { page, link, region } = await open("/ui/jobs");
  await shows(page.getByRole("row", { name: /cart/ }), "rolled back");
  await link("cart").click();
  await shows(region("Deployment"), "The deployment of version 1 failed");
  await link("Versions").click();
  await shows(region("Version 1"), "deployment failed");
});

test("an autoscaled group shows what the autoscaler saw, and its counts are nothing to revert to", async () => {
  const Policy = { evaluation_interval: "1s", check: [targetValueCheck("avg_memory-allocated", { target: 70 })] };
  await cluster.submit({ id: "elastic", group: { Scaling: { Min: 1, Max: 3, Enabled: true, Policy } } });
  await isStable("elastic");
  const { page, link, region } = await open("/ui/jobs/elastic@default");
  await shows(region("Autoscaling of main"), "%, for a target of 70%");
  await cluster.api("/v1/job/elastic/scale", { Target: { Group: "main" }, Count: 2 });
  await shows(region("Autoscaling of main"), "Last step1 to 2");

  await link("Versions").click();
  await region("Version 0").waitFor();
  await until("no revert is offered", async () => (await page.getByRole("button", { name: /^Revert/ }).count()) === 0);
});

test("a task that keeps crashing is named with its exit code and its next try", async () => {
  const RestartPolicy = { Attempts: 1, Delay: 1e8, Interval: HOUR_NS, Mode: "delay" };
  await cluster.submit({ id: "crashing", script: "exit 7", group: { RestartPolicy } });
  const { page, link, region } = await open("/ui/jobs/crashing@default");
  await shows(
    page.getByRole("main"),
    "Task main keeps crashing. It last ended with exit code 7. It has had 2 restarts.",
  );
  await shows(region("Allocations"), "exit code 7");

  const [{ TaskStates }] = await cluster.allocations("crashing");
  const { Time, Details } = TaskStates.main.Events.findLast(({ Type }) => Type === "Restarting");
  const nextTry = await page.evaluate(`new Date(${(Time + Number(Details.start_delay)) / 1e6}).toLocaleTimeString()`);
  await link("its events and log").click();
  await region("Task main").waitFor();
  await shows(page.getByRole("main"), `The next try is at ${nextTry}.`);
});

test("a failed child stands out with its exit code, and its log, found by a short id, has ended", async () => {
  const script = String.raw`printf '\033[1;31mred\033(B\033[m\033[2K\033]0;title\007 text'; exit $NOMAD_META_code`;
  const job = { ParameterizedJob: { MetaRequired: ["code"] } };
  await cluster.submit({ id: "export", type: "batch", script, job, group: ONE_ATTEMPT });
  const dispatch = (code: string) => cluster.api("/v1/job/export/dispatch", { Meta: { code } });
  const [{ DispatchedJobID }] = [await dispatch("3"), await dispatch("0")];
  const { page, link, region } = await open("/ui/jobs");
  await shows(page.getByRole("row", { name: /export/ }).locator(".bad"), "1 succeeded, 1 failed");
  await link("export").click();
  await shows(region("Launches"), "exit code 3");
  const children = () => region("Launches").getByRole("link").allTextContents();
  expect(await children()).toHaveLength(2);
  await page.getByLabel("Outcome").selectOption("failed");
  await eventually(children).toEqual([DispatchedJobID]);

  const [{ ID }] = await cluster.allocations(DispatchedJobID);
  await page.goto(`${cluster.url}/ui/allocations/${ID.slice(0, 8)}?tab=logs`);
  await shows(page.getByRole("main"), "Task main has failed. It last ended with exit code 3. No next try is set.");
  await shows(page.getByRole("log"), "text");
  expect(await page.getByRole("log").textContent()).toBe("red text");
  expect(await region("Log").locator(".badge").textContent()).toBe("ended");
});

test("a log shows with Follow off, and stands still while it is being read", async () => {
  const lines = (word: string, count: number) => Array.from({ length: count }, (_, at) => `${word} ${at}\n`).join("");
  const feed = cluster.file("feed", lines("early", 200));
  await cluster.submit({ id: "chatty", script: `echo warning >&2; exec tail -n +1 -f '${feed}'` });
  await cluster.runsOn(["alpha"], "chatty");
  const [{ ID }] = await cluster.allocations("chatty");
  const { page, button, region } = await open(`/ui/allocations/${ID}?tab=logs`);
  const log = page.getByRole("log");
  await shows(log, "early 199");
  await page.getByLabel("Follow").uncheck();
  await page.getByLabel("Stream").selectOption("stderr");
  await shows(log, "warning");
  await page.getByLabel("Follow").check();
  await page.getByLabel("Stream").selectOption("stdout");
  await shows(log, "early 199");

  await log.evaluate((element) => element.scrollTo(0, 100));
  // More than the page keeps, so the lines in view would be dropped.
  appendFileSync(feed, lines("later".repeat(20), 3500));
  await button("Show new lines").waitFor();
  expect(await log.textContent()).toBe(lines("early", 200));
  expect(await log.evaluate((element) => element.scrollTop)).toBe(100);
  await button("Show new lines").click();
  await shows(log, "later 3499");
  await shows(region("Log").locator(".badge"), "live");
});
