import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** The path of a file that ships with the package. This module sits two folders deep, as source and as bundle. */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

export function packageVersion(): string {
  return JSON.parse(readFileSync(packageFile("package.json"), "utf8")).version;
}
