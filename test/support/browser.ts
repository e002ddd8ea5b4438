import { execFileSync } from "node:child_process";
import { type Browser, chromium, type Locator } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { eventually } from "./eventually.ts";

/** Without these, Chromium calls its maker's servers. */
const OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

const PATIENCE_MS = 60_000;

/** A toast goes after a few seconds, so a test that looked for the element could come too late. */
const KEEP_LAST_TOAST = `new MutationObserver(() => {
  window.lastToast = document.querySelector("[role=status] .toast")?.textContent ?? window.lastToast;
}).observe(document, { subtree: true, childList: true, characterData: true })`;

/** The headless shell draws no window around a page, and so opens one for a quarter of the CPU time. */
export function launchBrowser() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium-headless-shell"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: OFFLINE });
}

interface PageOptions {
  /** It is signed in with this secret when it first loads. */
  token?: string;
  /** The test may move its clock on, with `page.clock`. */
  fakeClock?: boolean;
  /** One other origin that it may go to. */
  mayAsk?: string;
}

/** A page for one test. The test fails if the page throws, breaks its security policy or asks another host. */
export async function openPage(browser: Browser, url: string, { token, fakeClock, mayAsk }: PageOptions = {}) {
  const localStorage = token ? [{ name: "drover.token", value: token }] : [];
  const storageState = { cookies: [], origins: [{ origin: new URL(url).origin, localStorage }] };
  const context = await browser.newContext({ viewport: { width: 1360, height: 900 }, ...(token && { storageState }) });
  context.setDefaultTimeout(PATIENCE_MS);
  await context.addInitScript(KEEP_LAST_TOAST);
  const page = await context.newPage();
  if (fakeClock) await page.clock.install();
  const faults: string[] = [];
  const requested: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => requested.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
    expect(requested.filter((each) => ![new URL(url).origin, mayAsk].includes(new URL(each).origin))).toEqual([]);
  });
  await page.goto(url);

  const button = (name: string, within: Pick<Locator, "getByRole"> = page) =>
    within.getByRole("button", { name, exact: true });
  return {
    page,
    requested,
    button,
    link: (name: string) => page.getByRole("link", { name, exact: true }).first(),
    region: (name: string) => page.getByRole("region", { name, exact: true }),
    /** Waits until the latest toast holds this, whether or not it still shows. */
    announced: (text: string) => eventually(() => page.evaluate("window.lastToast")).toContain(text),
    /** Answers yes to the question that is open. */
    async confirm(verb: string) {
      await button(verb, page.getByRole("dialog")).click();
      await page.getByRole("dialog").waitFor({ state: "detached" });
    },
  };
}

/** Waits until an element's text holds this. */
export function shows(locator: Locator, text: string) {
  return eventually(() => locator.textContent()).toContain(text);
}
