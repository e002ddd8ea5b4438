import { readdirSync, readFileSync } from "node:fs";
import { Miniflare, type WorkerOptions } from "miniflare";

// Miniflare's own proxy of a binding blocks on another thread for each `prepare` and `bind`, and on a busy machine it
// can take one call's answer for the next's. So statements go to a Worker as data.
const RUNNER = `export default {
  async fetch(request, env) {
    const { binding, method, statements, args } = await request.json();
    const db = env[binding];
    try {
      const bound = statements.map(({ sql, params }) => db.prepare(sql).bind(...params));
      return Response.json({ result: await (method === "batch" ? db.batch(bound) : bound[0][method](...args)) });
    } catch (error) {
      return Response.json({ error: error.message });
    }
  },
};`;

const MIGRATIONS = readdirSync("migrations")
  .filter((name) => name.endsWith(".sql"))
  .flatMap((name) => readFileSync(`migrations/${name}`, "utf8").split("--> statement-breakpoint"));

/** Real D1 databases on workerd, for code that runs in the test's own process. */
export class LocalD1 {
  readonly runtime: Miniflare;
  readonly #unused: string[];

  constructor(databases = 1, more: Pick<WorkerOptions, "r2Buckets"> = {}) {
    this.#unused = Array.from({ length: databases }, (_, number) => `DB${number}`);
    this.runtime = new Miniflare({ modules: true, script: RUNNER, cf: false, d1Databases: [...this.#unused], ...more });
  }

  /** A database that has had its migrations, and nothing else. */
  async fresh(): Promise<D1Database> {
    const binding = this.#unused.pop();
    if (!binding) throw new Error("All the databases have been used");
    const send = (method, statements, args = []) => this.#send({ binding, method, statements, args });
    const statement = (sql, params) => {
      const runs = ["all", "first", "raw", "run"].map((name) => [
        name,
        (...args) => send(name, [{ sql, params }], args),
      ]);
      return { sql, params, bind: (...values) => statement(sql, values), ...Object.fromEntries(runs) };
    };
    const database = { prepare: (sql) => statement(sql, []), batch: (statements) => send("batch", statements) };
    await database.batch(MIGRATIONS.map(database.prepare));
    return database;
  }

  async #send(call: object) {
    // workerd closes idle connections after 5 s, which would race with their reuse.
    const request = { method: "POST", headers: { Connection: "close" }, body: JSON.stringify(call) };
    const { result, error } = await (await fetch(await this.runtime.ready, request)).json();
    if (error) throw new Error(error);
    return result;
  }
}
