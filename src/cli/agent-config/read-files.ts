import { parseEntries } from "../../hcl/entries.ts";
import { SourceFile } from "../../hcl/source-file.ts";
import { Failure } from "../failure.ts";
import { inputName, readText } from "../files/input.ts";
import { filesAt } from "./config-paths.ts";
import { block, type Reading } from "./settings.ts";
import { TOP_LEVEL } from "./top-level.ts";

export async function readConfigFiles(paths: readonly string[]): Promise<Pick<Reading, "options" | "notes">> {
  const reading: Reading = { options: {}, notes: [], refusals: new Map() };
  for (const path of paths) {
    const files = filesAt(path);
    if (files.length === 0) reading.notes.push(`${path} has no .hcl or .json file.`);
    for (const name of files) {
      const file = new SourceFile(inputName(name), await readText(name));
      block(TOP_LEVEL)({ at: { file, offset: 0 }, name: "", path: "", content: parseEntries(file) }, reading);
    }
  }
  if (reading.refusals.size > 0) throw new Failure([...reading.refusals.values()].join("\n"));
  return reading;
}
