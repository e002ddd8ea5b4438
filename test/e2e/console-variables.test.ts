import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { launchBrowser, openPage, shows } from "../support/browser.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { fitsPhone } from "../support/phone.ts";

const MARKUP = "<img src=x onerror=alert(1)>";

let cluster: Cluster;
let browser: Browser;

beforeAll(async () => {
  [cluster, browser] = await Promise.all([Cluster.start(), launchBrowser()]);
});

afterAll(() => Promise.all([browser?.close(), cluster?.stop()]));

const open = (path: string) => openPage(browser, cluster.url + path);
const row = (page: Page, text: string) => page.getByRole("row").filter({ hasText: text });

test("a variable is made, and its values are not fetched until they are asked for", async () => {
  await cluster.api("/v1/var/taken", { Items: { kept: "as it was" } });
  const { page, requested, button, link, region } = await open("/ui/variables");
  await link("New variable").click();
  await page.getByLabel("Path").fill("../jobs");
  await page.getByLabel("Name of item 1").fill("password");
  await page.getByLabel("Value of item 1").fill(MARKUP);
  // As when another tab stores its theme, or a job file.
  await page.evaluate('dispatchEvent(new StorageEvent("storage", { key: "drover.theme" }))');
  await link("Variables").click();
  await link("New variable").click();
  await button("Save").click();
  await shows(page.getByRole("alert"), "This path cannot be used");
  await page.getByLabel("Path").fill("taken");
  await button("Save").click();
  await shows(page.getByRole("alert"), "there is a variable at this path already");
  await page.getByLabel("Name of item 1").fill("");
  await button("Save").click();
  await shows(page.getByRole("alert"), "An item has a value and no name");
  await page.getByLabel("Name of item 1").fill("x".repeat(70_000));
  await button("Save").click();
  await shows(page.getByRole("alert"), "The items: variables are limited");
  await page.getByLabel("Name of item 1").fill("password");
  await page.getByLabel("Path").fill("shop/db");
  await page.keyboard.press("Enter");
  await button("Show values").waitFor();

  requested.length = 0;
  await page.reload();
  await shows(region("Items"), "hidden");
  expect(requested.join()).not.toContain("/v1/var/");
  await button("Show values").click();
  await shows(row(page, "password"), MARKUP);
  await button("Hide values").click();
  await shows(region("Items"), "hidden");
  expect(await page.content()).not.toContain("onerror");
  expect((await cluster.api("/v1/var/taken")).Items).toEqual({ kept: "as it was" });
});

test("neither an edit nor a deletion of a variable undoes someone else's change", async () => {
  const put = (Items: Json) => cluster.api("/v1/var/app", { Items });
  const stored = async () => (await cluster.api("/v1/var/app")).Items;
  await put({ cert: "one\r\ntwo\r\n", host: "old", user: "old" });
  const { page, button, link, confirm, announced } = await open("/ui/variables/var/app@default");
  await button("Edit").click();
  await page.getByLabel("Value of item 3").fill("mine");
  await button("Discard").click();
  await confirm("Cancel");
  await link("Variables").click();
  await link("app").click();
  const theirs = { cert: "one\r\ntwo\r\n", host: "theirs", port: "5432", user: "old" };
  await put(theirs);
  await button("Save").click();
  await shows(page.getByRole("alert"), "someone changed this variable");
  await shows(row(page, "host"), "theirs");
  expect(await stored()).toEqual(theirs);
  await fitsPhone(page);

  await button("Make my changes on top of theirs").click();
  await button("Save").click();
  await announced("Saved app");
  expect(await stored()).toEqual({ ...theirs, user: "mine" });

  await page.reload();
  await button("Show values").click();
  await button("Delete").click();
  await put({ user: "newer" });
  await shows(page.locator("main table"), "newer");
  await button("Delete", page.getByRole("dialog")).click();
  await shows(page.getByRole("alert"), "Not deleted");
  await page.keyboard.press("Escape");
  await button("Delete").click();
  await confirm("Delete");
  expect((await cluster.request("/v1/var/app")).status).toBe(404);
});

test("an edit outlasts the deletion of its variable, and does not bring it back unasked", async () => {
  await cluster.api("/v1/var/gone", { Items: { key: "old" } });
  const { page, button, link, announced } = await open("/ui/variables/var/gone@default");
  await button("Edit").click();
  await button("Save").click();
  await announced("nothing was saved");
  await button("Edit").click();
  await page.getByLabel("Value of item 1").fill("mine");
  await link("Variables").click();
  await cluster.api("/v1/var/gone", undefined, "DELETE");
  await page.goBack();
  await button("Save").click();
  await shows(page.getByRole("alert"), "someone deleted this variable");
  await button("Keep mine as a new variable").click();
  await button("Save").click();
  await announced("Saved gone");
  expect((await cluster.api("/v1/var/gone")).Items).toEqual({ key: "mine" });
});

test("the keyboard goes on from the start of the page that a link has led to, and reaches its fields", async () => {
  const { page, link } = await open("/ui/variables/var/typed@default");
  const focused = () => page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.tagName");
  await page.getByRole("main").getByRole("link", { name: "Variables" }).press("Enter");
  await link("New variable").waitFor();
  await eventually(focused).toBe("MAIN");
  await page.keyboard.press("Tab");
  expect(await focused()).toBe("Filter variables");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await eventually(focused).toBe("INPUT");
  // The path, the namespace and an item. Then come Remove, Add an item and Discard, before Save.
  for (const text of ["typed", "", "key", "value", "", "", ""]) {
    await page.keyboard.type(text);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  await shows(page.getByRole("heading", { level: 1 }), "typed");
  expect((await cluster.api("/v1/var/typed")).Items).toEqual({ key: "value" });
});
