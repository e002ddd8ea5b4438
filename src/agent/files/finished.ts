// One line for each allocation whose folder has been removed, so that a restored region does not run it again.
import { appendFileSync, mkdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import type { PastAllocation } from "../../model/protocol/declaration.ts";
import { readText } from "./state-file.ts";

export const FINISHED_FOLDER = "finished";

/** Two files of this size are kept, of some 35,000 allocations each. */
const FILE_BYTES = 8_000_000;

function filesOf(dataDir: string): [older: string, newer: string] {
  return [join(dataDir, FINISHED_FOLDER, "older.jsonl"), join(dataDir, FINISHED_FOLDER, "newer.jsonl")];
}

export function rememberFinished(dataDir: string, past: PastAllocation): void {
  const [older, newer] = filesOf(dataDir);
  mkdirSync(join(dataDir, FINISHED_FOLDER), { recursive: true, mode: 0o700 });
  // The break comes first, so that a line which a full disk has cut short does not take the next with it.
  appendFileSync(newer, `\n${JSON.stringify(past)}`);
  if (statSync(newer).size >= FILE_BYTES) renameSync(newer, older);
}

/** The oldest first. */
export function* recallFinished(dataDir: string): Generator<PastAllocation> {
  for (const file of filesOf(dataDir)) {
    for (const line of (readText(file) ?? "").split("\n")) {
      try {
        yield JSON.parse(line);
      } catch {
        // It is empty, or was cut short.
      }
    }
  }
}
