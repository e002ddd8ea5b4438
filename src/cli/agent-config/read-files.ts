import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseEntries } from "../../hcl/entries.ts";
import { SourceFile } from "../../hcl/source-file.ts";
import { isMap } from "../../model/job/blocks/fields.ts";
import { Failure } from "../failure.ts";
import { inputName, readText } from "../files/input.ts";
import type { AgentOptions } from "./options.ts";
import { block, type Reading } from "./settings.ts";
import { TOP_LEVEL } from "./top-level.ts";

function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

/** Of a folder, the `.hcl` and `.json` files by name, without the hidden ones that editors leave. */
export function filesAt(path: string): string[] {
  if (!isFolder(path)) return [path];
  const names = readdirSync(path).filter((name) => /^[^.].*\.(hcl|json)$/i.test(name));
  const files = names.sort().map((name) => join(path, name));
  return files.filter((file) => !isFolder(file));
}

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

/** A flag that was given wins over the files, and they over its default. Maps such as `meta` are joined key by key. */
export function withFlags(
  fromFiles: Partial<AgentOptions>,
  flags: AgentOptions,
  wasGiven: (name: string) => boolean,
): AgentOptions {
  const ofFlags = new Map<string, unknown>(Object.entries(flags));
  const joined = Object.entries(fromFiles).map(([name, value]) => {
    const flag = ofFlags.get(name);
    if (flag === undefined || !wasGiven(name)) return [name, value ?? flag];
    return [name, isMap(value) && isMap(flag) ? { ...value, ...flag } : flag];
  });
  return { ...flags, ...Object.fromEntries(joined) };
}
