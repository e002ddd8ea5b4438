import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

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
