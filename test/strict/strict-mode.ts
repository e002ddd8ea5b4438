import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { parse } from "smol-toml";
import { ROOT } from "../support/programs.ts";
import { CONTROL_PATH, type Counts, OBJECT_ERRORS, type Orders, type StrictSettings } from "./cloudflare.ts";

const PACKAGE_FILES = ["package.json", "node_modules", "wrangler.toml", "migrations", "dist/cli", "dist/console"];

interface WranglerFile {
  durable_objects: { bindings: { name: string; class_name: string }[] };
  limits?: { subrequests?: number };
}

/** With DROVER_STRICT_D1_MS set, every cluster of a test or a benchmark is strict, with that latency to D1. */
export function settingsFromEnvironment(): Partial<StrictSettings> | undefined {
  const text = process.env.DROVER_STRICT_D1_MS;
  if (!text) return undefined;
  if (!/^\d+$/.test(text)) throw new Error(`DROVER_STRICT_D1_MS must be whole milliseconds, not "${text}"`);
  return { latencyMs: Number(text) };
}

/**
 * Lays out a package in `folder` that differs from this one only in that its Worker is wrapped, and gives the command
 * that runs its `drover`. So the product knows nothing of strict mode.
 */
export async function strictPackage(
  folder: string,
  settings: Partial<StrictSettings>,
  worker = join(ROOT, "dist/worker/worker.js"),
): Promise<string[]> {
  mkdirSync(join(folder, "dist"), { recursive: true });
  for (const path of PACKAGE_FILES) symlinkSync(join(ROOT, path), join(folder, path));
  const config = parse(readFileSync(join(ROOT, "wrangler.toml"), "utf8")) as unknown as WranglerFile;
  const inForce = { subrequestsPerInvocation: config.limits?.subrequests, ...settings };
  const entry = [
    `import { strictObject, strictWorker } from "./test/strict/worker/wrapper.ts";`,
    `import * as built from ${JSON.stringify(worker)};`,
    `export default strictWorker(built.default, ${JSON.stringify(inForce)});`,
    ...config.durable_objects.bindings.map(
      ({ name, class_name }) => `export const ${class_name} = strictObject(built.${class_name}, "${name}");`,
    ),
  ];
  await build({
    stdin: { contents: entry.join("\n"), resolveDir: ROOT },
    outfile: join(folder, "dist/worker/worker.js"),
    bundle: true,
    format: "esm",
    target: "es2023",
    external: ["cloudflare:*"],
    logLevel: "error",
  });
  return [process.execPath, "--preserve-symlinks", "--preserve-symlinks-main", join(folder, "dist/cli/main.js")];
}

interface Server {
  readonly url: string;
  restart(name: "server"): Promise<void>;
}

/** Plays Cloudflare's part for a strict server. */
export class StrictMode {
  readonly #server: Server;

  constructor(server: Server) {
    this.#server = server;
  }

  /** Until the server is started again. */
  async set(settings: Partial<StrictSettings>): Promise<void> {
    await this.#order({ settings });
  }

  /** Replaces the faults in force. With none, all is well again. */
  async fail(...faults: NonNullable<Orders["faults"]>): Promise<void> {
    await this.#order({ faults });
  }

  /** Since they were last taken. */
  counts(): Promise<Counts> {
    return this.#order({});
  }

  takeCounts(): Promise<Counts> {
    return this.#order({ takeCounts: true });
  }

  /** Every object loses its memory with no warning (durable-objects/concepts/durable-object-lifecycle/). */
  async evict(): Promise<void> {
    await this.#order({ reset: "Durable Object was evicted." });
  }

  /** Resets every object, drops every connection, and starts the Worker in a new isolate (the same page). */
  async deploy(): Promise<void> {
    await this.#order({ reset: OBJECT_ERRORS.codeUpdated.message });
    await this.#server.restart("server");
  }

  async #order(orders: Orders): Promise<Counts> {
    const request = { method: "POST", headers: { Connection: "close" }, body: JSON.stringify(orders) };
    const reply = await fetch(this.#server.url + CONTROL_PATH, request);
    if (!reply.ok) throw new Error(`The server is not in strict mode: ${await reply.text()}`);
    return (await reply.json()) as Counts;
  }
}
