import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { followGuide } from "../support/guide.ts";
import { ROOT } from "../support/programs.ts";
import { UserShell } from "../support/user-shell.ts";

const PRICES = { apple: 2, pear: 3, plum: 4, fig: 5 };
const shell = new UserShell();
afterAll(() => shell.close());

/** What the page's figures are for these orders: how many there are, how many have a price at first, and their worth. */
function figuresOf(orders) {
  const cells = orders.map((order) => order.split(","));
  const worth = cells.reduce((sum, [, product, quantity]) => sum + PRICES[product] * quantity, 0);
  return [cells.length, cells.filter(([, product]) => product !== "fig").length, worth].map(String);
}

test("the pipeline in docs/batch.md works as written", async () => {
  const folder = join(shell.dir, "pipeline");
  cpSync(join(ROOT, "examples/pipeline"), folder, { recursive: true, filter: (path) => !path.endsWith("/out") });
  // Twenty orders, with the one that fails, show what a thousand would. The page must have the whole file's figures.
  const [header, ...orders] = readFileSync(join(folder, "orders.csv"), "utf8").trim().split("\n");
  const few = orders.slice(400, 420);
  writeFileSync(join(folder, "orders.csv"), [header, ...few].join("\n"));
  const smaller = (figure) => figuresOf(few)[figuresOf(orders).indexOf(figure)] ?? "no figure of the file";

  await followGuide(shell, "docs/batch.md", { folder, edit: (page) => page.replace(/\d{3,}/g, smaller) });
  expect(await shell.json("drover job allocs report")).toMatchObject([{ ClientStatus: "complete" }]);
});
