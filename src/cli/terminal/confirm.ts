import { Failure } from "../failure.ts";
import { escapeControls } from "./text.ts";

/** Returns only if the user agrees, here or beforehand with `--yes`. */
export async function confirm(question: string, { yes }: { yes?: boolean }): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY) throw new Failure(`${question} Nothing has changed. Add --yes to go ahead.`);

  const { createInterface } = await import("node:readline");
  const lines = createInterface({ input: process.stdin, terminal: false });
  process.stderr.write(`${escapeControls(question)} [y/N] `);
  const { value: answer = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Failure("Cancelled. Nothing has changed.");
}
