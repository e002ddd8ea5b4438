import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { killAll, processTrees, sendSignal, survivors } from "../support/processes.ts";
import { DROVER, Program, ROOT, temporaryFolder } from "../support/programs.ts";
import { until } from "../support/until.ts";

let dir: string;
beforeEach(() => {
  dir = temporaryFolder();
  mkdirSync(join(dir, "elsewhere"));
});
afterEach(async () => {
  await killAll(dir);
  rmSync(dir, { recursive: true });
});

function launch(...args: string[]) {
  const elsewhere = join(dir, "elsewhere");
  const options = { cwd: elsewhere, env: { HOME: elsewhere, TMPDIR: elsewhere } };
  return new Program([...DROVER, "server", "--port", "0", "--data-dir", join(dir, "data"), ...args], options);
}

/** Copies wrangler.toml with what it refers to, and gives the copy's path. */
function copyConfiguration() {
  for (const name of ["wrangler.toml", "migrations", "dist"])
    cpSync(join(ROOT, name), join(dir, name), { recursive: true });
  return join(dir, "wrangler.toml");
}

async function start(...args: string[]) {
  const server = launch(...args);
  const [url] = await server.says(/http:\/\/127\.0\.0\.1:\d+/);
  const workerd = processTrees(({ pid }) => pid === server.pid).filter(({ commandLine }) =>
    commandLine.includes("workerd"),
  );
  expect(workerd).toHaveLength(1);
  return { server, url, workerd };
}

test.each([
  ["is the server's", 0o755, "711"],
  ["everyone shares", 0o1777, "1777"],
])("nobody else can read what is stored in an open data directory that %s", async (_, mode, closedMode) => {
  const data = join(dir, "data");
  mkdirSync(join(data, "v3"), { recursive: true });
  chmodSync(join(data, "v3"), 0o755);
  chmodSync(data, mode);
  await start();
  const modeOf = (name: string) => (statSync(join(data, name)).mode & 0o7777).toString(8);
  const stored = readdirSync(data).filter((name) => name !== "lock");
  expect(Object.fromEntries([".", ...stored].map((name) => [name, modeOf(name)]))).toEqual({
    ".": closedMode,
    v3: "700",
    "miniflare-scratch": "700",
  });
});

test("a killed server takes workerd along, leaves no stale lock, and loses nothing", async () => {
  const first = await start();
  expect((await fetch(`${first.url}/v1/namespace`, { method: "PUT", body: '{"Name":"kept"}' })).status).toBe(200);
  sendSignal(first.server.pid, "SIGKILL");
  await until("workerd has gone", () => survivors(first.workerd).length === 0);

  const second = await start();
  expect((await fetch(`${second.url}/v1/namespace/kept`)).status).toBe(200);
  sendSignal(second.server.pid, "SIGTERM");
  expect((await second.server.ended).code).toBe(0);
  await until("workerd has gone", () => survivors(second.workerd).length === 0);
  expect(readdirSync(join(dir, "elsewhere"))).toEqual([]);
});

test("a busy port and a busy data directory are named, and a lost workerd ends the server", async () => {
  const { server, url, workerd } = await start();
  const { port } = new URL(url);
  expect(await launch("--port", port, "--data-dir", join(dir, "other")).ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`Port ${port} is already in use`),
  });
  expect(await launch().ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`Another Drover is using the data directory ${join(dir, "data")}`),
  });
  expect((await fetch(`${url}/v1/status/leader`)).status).toBe(200);

  sendSignal(workerd[0].pid, "SIGKILL");
  expect(await server.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("workerd ended") });
});

test("a failed migration leaves no trace, and a database from a newer version is refused", async () => {
  const config = ["--config", copyConfiguration()];
  const migration = join(dir, "migrations/9999_extra.sql");

  writeFileSync(migration, "CREATE TABLE extra (a);\nINSERT INTO missing VALUES (1);\n");
  const failed = await launch(...config).ended;
  expect(failed.code).toBe(1);
  expect(failed.stderr).toMatch(/9999_extra.sql failed and was rolled back.*missing/);

  writeFileSync(migration, "CREATE TABLE extra (a); -- fails if the first attempt left the table");
  await (await start(...config)).server.kill("SIGTERM");

  expect((await launch().ended).stderr).toContain("a newer Drover has applied 9999_extra.sql");
});

test("another configuration gives each of two regions a database and a memory budget of its own", async () => {
  const regions =
    'REGIONS = [{ name = "east", database = "DB" }, { name = "west", database = "WEST", memory_budget_mb = 32 }]';
  const west = '\n[[d1_databases]]\nbinding = "WEST"\ndatabase_id = "west"\n';
  const toml = readFileSync(copyConfiguration(), "utf8").replace(/^REGIONS = .*$/m, regions) + west;
  writeFileSync(join(dir, "two.toml"), `\uFEFF${toml.replaceAll("\n", "\r\n")}`);

  const { url } = await start("--config", join(dir, "two.toml"));
  await fetch(`${url}/v1/namespace?region=west`, { method: "PUT", body: '{"Name":"only-west"}' });
  expect((await fetch(`${url}/v1/namespace/only-west?region=west`)).status).toBe(200);
  expect((await fetch(`${url}/v1/namespace/only-west?region=east`)).status).toBe(404);
  const metrics = await (await fetch(`${url}/v1/metrics?format=prometheus&region=west`)).text();
  expect(metrics).toContain(`drover_memory_budget_bytes{region="west"} ${32 * 2 ** 20}`);

  writeFileSync(join(dir, "two.toml"), toml.replace("= 32", '= "32 MB"'));
  expect((await launch("--config", join(dir, "two.toml")).ended).stderr).toContain("memory_budget_mb must be a number");
});

test("a read writes nothing to the database's files, and a write is there when it is answered", async () => {
  const { url } = await start();
  const folder = join(dir, "data/v3/d1/miniflare-D1DatabaseObject");
  const logs = () =>
    readdirSync(folder)
      .filter((name) => name.endsWith("-wal"))
      .map((name) => readFileSync(join(folder, name), "latin1"))
      .join();
  await fetch(`${url}/v1/namespace`, { method: "PUT", body: '{"Name":"acknowledged"}' });
  const written = logs();
  expect(written.includes("acknowledged")).toBe(true);
  for (const path of ["/v1/namespaces", "/v1/namespace/acknowledged"]) expect((await fetch(url + path)).ok).toBe(true);
  expect(logs().length).toBe(written.length);
});
