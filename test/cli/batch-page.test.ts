import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { ROOT } from "../support/programs.ts";
import { UserShell } from "../support/user-shell.ts";

const PAGE = readFileSync(join(ROOT, "docs/batch.md"), "utf8");
const PRICES = { apple: 2, pear: 3, plum: 4, fig: 5 };
const shell = new UserShell();
afterAll(() => shell.close());

const unaligned = (text) => text.replace(/ +/g, " ");

/** Each command of the page, with the lines of its output that the page shows. */
function steps() {
  const transcript = [...PAGE.matchAll(/```console\n([^`]*)```/g)].map(([, block]) => block).join("");
  const commands = transcript.split(/^\$ /m).slice(1);
  return commands.map((command) => command.trim().split("\n"));
}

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
  const scaled = (text) => text.replace(/\d{3,}/g, (figure) => figuresOf(few)[figuresOf(orders).indexOf(figure)]);
  await shell.startDev(/```sh\n(.*)/.exec(PAGE)[1]);

  expect(steps().length).toBeGreaterThan(5);
  for (const [line, ...shown] of steps()) {
    const { code, output } = await shell.type(line, folder).ended;
    expect(code, `${line}\n${output}`).toBe(line.includes("# exits 1") ? 1 : 0);
    for (const expected of shown) expect(unaligned(output), line).toContain(unaligned(scaled(expected)));
  }
});
