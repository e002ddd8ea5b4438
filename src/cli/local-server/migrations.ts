import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { SharedOptions } from "miniflare";
import { Failure } from "../failure.ts";
import { Miniflare } from "./miniflare.ts";
import type { Database, WorkerConfig } from "./wrangler-config.ts";

// Runs inside workerd. A migration and its row in wrangler's own table are one batch, so both land or neither does.
const MIGRATOR = `export default {
  async fetch(request, env) {
    for (const { binding, table, files } of env.MIGRATIONS) {
      const db = env[binding];
      await db.prepare(\`CREATE TABLE IF NOT EXISTS "\${table}" (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT UNIQUE,
        applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL
      )\`).run();
      const applied = (await db.prepare(\`SELECT name FROM "\${table}"\`).raw()).flat();
      const unknown = applied.find((name) => !files.some((file) => file.name === name));
      if (unknown) return new Response(\`a newer Drover has applied \${unknown} to it. Upgrade Drover.\`, { status: 500 });
      for (const { name, sql } of files.filter((file) => !applied.includes(file.name))) {
        try {
          const record = db.prepare(\`INSERT INTO "\${table}" (name) VALUES (?)\`).bind(name);
          await db.batch([db.prepare(sql + "\\n;SELECT 1"), record]);
        } catch (error) {
          return new Response(\`\${name} failed and was rolled back: \${error.message}\`, { status: 500 });
        }
      }
    }
    return new Response("");
  },
};`;

function readMigrations(database: Database): { name: string; sql: string }[] {
  if (!existsSync(database.migrationsDir)) {
    throw new Failure(`There is no folder ${database.migrationsDir}. Set migrations_dir for ${database.binding}.`);
  }
  return readdirSync(database.migrationsDir)
    .filter((name) => name.endsWith(".sql"))
    .sort()
    .map((name) => ({ name, sql: readFileSync(join(database.migrationsDir, name), "utf8") }));
}

/** Brings every region's database up to date, in a runtime of its own: no request or alarm meets an old schema. */
export async function migrate(config: WorkerConfig, shared: SharedOptions, persistRoot: string): Promise<void> {
  const plan = config.databases.map((database) => ({
    binding: database.binding,
    id: database.id,
    table: database.migrationsTable,
    files: readMigrations(database),
  }));
  // The stamp spares an ordinary restart this second runtime. It sits with the databases, and goes if they go.
  const stampPath = join(persistRoot, "d1", "migrated");
  const stamp = createHash("sha256").update(JSON.stringify(plan)).digest("hex");
  if (existsSync(stampPath) && readFileSync(stampPath, "utf8") === stamp) return;

  const runtime = new Miniflare({
    ...shared,
    modules: true,
    script: MIGRATOR,
    compatibilityDate: config.options.compatibilityDate,
    d1Databases: config.options.d1Databases,
    bindings: { MIGRATIONS: plan },
  });
  try {
    const reply = await runtime.dispatchFetch("http://localhost/");
    const problem = await reply.text();
    if (!reply.ok) throw new Failure(`Cannot migrate the database: ${problem}`);
  } finally {
    await runtime.dispose();
  }
  writeFileSync(stampPath, stamp);
}
