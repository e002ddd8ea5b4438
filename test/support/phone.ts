import type { Page } from "playwright-core";
import { eventually } from "./eventually.ts";

/** Narrows the page to a phone's width, where nothing may stick out, and widens it again. */
export async function fitsPhone(page: Page) {
  const size = page.viewportSize() ?? { width: 1360, height: 900 };
  await page.setViewportSize({ width: 360, height: 740 });
  await eventually(() => page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  await page.setViewportSize(size);
}
