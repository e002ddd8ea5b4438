import type { Page } from "playwright-core";
import { expect } from "vitest";

/** Narrows the page to a phone's width, where nothing may stick out, and widens it again. */
export async function fitsPhone(page: Page) {
  const size = page.viewportSize() ?? { width: 1360, height: 900 };
  await page.setViewportSize({ width: 360, height: 740 });
  await expect.poll(() => page.evaluate("document.documentElement.scrollWidth"), { timeout: 20_000 }).toBe(360);
  await page.setViewportSize(size);
}
