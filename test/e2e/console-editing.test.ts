import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { launchBrowser, openPage, shows } from "../support/browser.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";

let cluster: Cluster;
let browser: Browser;

// With no node, nothing runs, and each test has a job of its own.
beforeAll(async () => {
  [cluster, browser] = await Promise.all([Cluster.start(), launchBrowser()]);
});

afterAll(() => Promise.all([browser?.close(), cluster?.stop()]));

const fileOf = (id: string, { owner = "ops", release = "one", count = 1 } = {}) => `job "${id}" {
  meta {
    owner = "${owner}"
  }
  group "web" {
    count = ${count}
    task "server" {
      driver = "raw_exec"
      env {
        RELEASE = "${release}"
      }
      config {
        command = "/bin/true"
      }
    }
  }
}`;

async function run(Source: string) {
  const Job = await cluster.api("/v1/jobs/parse", { JobHCL: Source });
  await cluster.api("/v1/jobs", { Job, Submission: { Source } });
}

const job = (id: string): Promise<Json> => cluster.api(`/v1/job/${id}`);
const scale = (id: string, Count: number) => cluster.api(`/v1/job/${id}/scale`, { Target: { Group: "web" }, Count });

async function open(path: string) {
  const opened = await openPage(browser, cluster.url + path);
  const { page, button } = opened;
  return {
    ...opened,
    editor: page.getByRole("textbox", { name: "Job file" }),
    async planAndSubmit() {
      await button("Plan").click();
      await button("Submit").click();
    },
  };
}

async function openEditor(id: string) {
  await run(fileOf(id));
  return open(`/ui/run?job=${id}@default`);
}

test("an edit does not undo another's change unasked, and shows it beside the text", async () => {
  const { page, editor, button, region } = await openEditor("shared");
  await editor.fill(fileOf("shared", { release: "two" }));
  await run(fileOf("shared", { owner: "ci" }));
  await button("Plan").click();
  await shows(region("Changed meanwhile"), '"ops" → "ci"');
  await shows(region("Plan"), "changed meanwhile");
  expect(await button("Submit").count()).toBe(0);

  await page.reload();
  await shows(region("Changed meanwhile"), "You opened version 0");
  expect(await editor.inputValue()).toBe(fileOf("shared", { release: "two" }));
  await editor.fill(fileOf("shared", { release: "two", owner: "ci" }));
  await button("Go on with my text").click();
  await button("Plan").click();
  await button("Submit").click();
  await page.waitForURL(/jobs\/shared/);
  expect(await job("shared")).toMatchObject({ Version: 2, Meta: { owner: "ci" } });
});

test("a change that the page has not heard of yet is not undone either", async () => {
  const { page, editor, planAndSubmit } = await openEditor("unheard");
  const json = await job("unheard");
  await page.route("**/v1/job/unheard?*", (route) => route.fulfill({ json }));
  await page.reload();
  await editor.fill(fileOf("unheard", { release: "two" }));
  await run(fileOf("unheard", { owner: "ci" }));
  await planAndSubmit();
  await shows(page.getByRole("alert"), "The job has changed meanwhile, so nothing was done.");
  expect((await job("unheard")).Meta).toEqual({ owner: "ci" });
});

test("text outlasts a reload, its job's purge and its tab", async () => {
  const { page, editor, link, region } = await openEditor("purged");
  await editor.fill("# edited");
  await cluster.api("/v1/job/purged?purge=true", undefined, "DELETE");
  await page.reload();
  await shows(region("Changed meanwhile"), "has been purged");
  expect(await editor.inputValue()).toBe("# edited");

  await link("Run a job").click();
  await shows(page.getByRole("heading", { level: 1 }), "Run a job");
  await editor.fill("# pasted");
  await page.reload();
  expect(await editor.inputValue()).toBe("# pasted");

  // Another tab is offered the text, and what it then types leaves this tab's alone.
  const other = await page.context().newPage();
  const otherEditor = other.getByRole("textbox", { name: "Job file" });
  await other.goto(`${cluster.url}/ui/run`);
  await other.getByRole("button", { name: "Open that text" }).click();
  await eventually(() => otherEditor.inputValue()).toBe("# pasted");
  await otherEditor.fill("# elsewhere");
  await other.close();
  await page.reload();
  expect(await editor.inputValue()).toBe("# pasted");
});

test("an old draft is offered, and does not come back over a newer job", async () => {
  const { page, editor, button, link, region } = await openEditor("newer");
  await editor.fill(fileOf("newer", { release: "draft" }));
  await link("newer").click();
  await run(fileOf("newer", { owner: "ci" }));
  await link("Edit").click();
  expect(await editor.inputValue()).toBe(fileOf("newer", { owner: "ci" }));

  await button("Open that text").click();
  await button("Discard it and open version 1").waitFor();
  expect(await editor.inputValue()).toBe(fileOf("newer", { release: "draft" }));
  await button("Discard it and open version 1").click();
  await region("Changed meanwhile").waitFor({ state: "detached" });
  expect(await editor.inputValue()).toBe(fileOf("newer", { owner: "ci" }));
  expect(await page.getByRole("main").textContent()).not.toContain("never submitted");
});

test("an edit keeps a scaled count, unless it changes the count or is told not to", async () => {
  await run(fileOf("scaled"));
  await scale("scaled", 5);
  const { page, editor, button, link, region } = await open("/ui/jobs/scaled@default");
  const edit = async (changes: object, beforeSubmit = async () => {}) => {
    await link("Edit").click();
    await editor.fill(fileOf("scaled", changes));
    await button("Plan").click();
    await beforeSubmit();
    await button("Submit").click();
    await page.waitForURL(/jobs\/scaled/);
    return (await job("scaled")).TaskGroups[0].Count;
  };
  expect(await edit({ release: "two" }, () => shows(region("Plan"), "web at 5, where the file says 1"))).toBe(5);
  expect(await edit({ count: 2 })).toBe(2);
  await scale("scaled", 4);
  expect(await edit({ count: 2 }, () => page.getByLabel("Keep the scaled count").uncheck())).toBe(2);
});

test("a stopped job is started with its counts and its file, and no stop or equal version is one to revert to", async () => {
  await run(fileOf("resting"));
  await scale("resting", 3);
  await cluster.api("/v1/job/resting", undefined, "DELETE");
  const { page, button, region, confirm } = await open("/ui/jobs/resting@default?tab=versions");
  await button("Start").click();
  await confirm("Start");
  expect(await job("resting")).toMatchObject({ Stop: false, Version: 3, TaskGroups: [{ Count: 3 }] });
  expect((await cluster.api("/v1/job/resting/submission")).Source).toBe(fileOf("resting"));

  await shows(region("Version 3"), "current");
  await shows(region("Version 3"), "by anonymous");
  await shows(region("Version 2"), "stopped");
  await eventually(() => page.getByRole("button", { name: /^Revert/ }).allTextContents()).toEqual([
    "Revert to version 0",
  ]);
  await button("Revert to version 0").click();
  await shows(page.getByRole("dialog"), 'Count: "3" → "1"');
});

test("a submission or a scaling that changes nothing says so", async () => {
  const { editor, button, link, region, confirm, announced, planAndSubmit } = await openEditor("same");
  await editor.fill(`# A note.\n${fileOf("same")}`);
  await planAndSubmit();
  await announced("No new version");
  await shows(region("Plan"), "The job is like this already");
  expect(await editor.inputValue()).toContain("# A note.");

  await link("same").click();
  await button("Scale").click();
  await confirm("Scale");
  await announced("Nothing changed");
});

test("faults are in the words of the job file", async () => {
  const { page, editor, button } = await open("/ui/run");
  await editor.fill(fileOf("faulty").replace("config {", "resources {\n memory = 64\n memory_max = 32\n}\nconfig {"));
  await shows(
    page.getByRole("alert"),
    'group "web" › task "server" › resources › memory_max: must be at least memory,',
  );
  await editor.fill(fileOf("faulty").replace("meta {", 'node_pool = "nowhere"\nmeta {'));
  await button("Plan").click();
  await shows(page.getByRole("alert"), 'node_pool: job "faulty" is in nonexistent node pool "nowhere"');
});

test("a periodic job shows its time zone, and its next launch by that zone's clock", async () => {
  const Periodic = { Spec: "0 30 9 1 3 * 2090", TimeZone: "Asia/Tokyo" };
  await cluster.submit({ id: "yearly", type: "batch", job: { Periodic } });
  const { page } = await open("/ui/jobs/yearly@default");
  await shows(page.getByRole("main"), "Time zoneAsia/Tokyo");
  await shows(page.getByRole("main"), "Next launchMar 1, 2090, 9:30:00");
  await cluster.api("/v1/job/yearly", undefined, "DELETE");
  await shows(page.getByRole("main"), "none while it is stopped");
});

test("a parent lists its own children alone, and those of a purged one are listed with the jobs", async () => {
  const parent = (id: string) => cluster.submit({ id, type: "batch", job: { ParameterizedJob: {} } });
  const dispatch = async (id: string) => (await cluster.api(`/v1/job/${id}/dispatch`, {})).DispatchedJobID;
  await parent("report");
  const [waiting, stopped] = [await dispatch("report"), await dispatch("report")];
  await cluster.api(`/v1/job/${stopped}`, undefined, "DELETE");
  await cluster.api("/v1/job/report?purge=true", undefined, "DELETE");
  await Promise.all([parent("report"), parent("report/daily")]);
  const [own] = [await dispatch("report"), await dispatch("report/daily")];

  const { link, region } = await open("/ui/jobs/report@default");
  await shows(region("Launches"), own);
  expect(await region("Launches").getByRole("link").allTextContents()).toEqual([own]);
  await link("Jobs").click();
  const orphans = region("Children whose parent is gone");
  await shows(orphans, waiting);
  expect(await orphans.getByRole("link").allTextContents()).toEqual([waiting, stopped]);
});
