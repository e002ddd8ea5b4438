// Vitest's global setup. Migrating takes a third of a server's start, so it is done once, and each cluster copies that.
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DROVER, Program, temporaryFolder } from "./programs.ts";

const DATABASES = "v3/d1";

export async function setup() {
  const dir = temporaryFolder();
  const server = new Program([...DROVER, "server", "--port", "0", "--data-dir", dir]);
  await server.says(/http:\/\/127\.0\.0\.1:\d+/);
  await server.kill("SIGINT");
  await server.ended;
  process.env.DROVER_TEST_MIGRATED = dir;
  return () => rmSync(dir, { recursive: true });
}

/** No request has reached these databases, so they hold no region yet. Outside Vitest there are none to copy. */
export function copyMigratedStore(dataDir: string) {
  const source = process.env.DROVER_TEST_MIGRATED;
  if (source) cpSync(join(source, DATABASES), join(dataDir, DATABASES), { recursive: true });
}
