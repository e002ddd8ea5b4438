import { chmodSync, chownSync, existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { allocationOnce, allocPath, linesIn, NO_RETRIES, stdoutOf } from "../agent/sketches.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

// Root is stopped by no mode, so the agent is another user.
const NOBODY = 65534;
const AS_NOBODY = ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"];

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start();
  chmodSync(cluster.dir, 0o777);
  chmodSync(cluster.file("processes", ""), 0o666);
  mkdirSync(join(cluster.dir, "a"));
  chownSync(join(cluster.dir, "a"), NOBODY, NOBODY);
  await cluster.startAgent({ name: "a", under: AS_NOBODY });
});
afterAll(() => cluster?.stop());

test.each([
  ["inner", "chmod 500 secrets/tls"],
  ["all", "chmod -R a-w .."],
  ["closed", "chmod 0 secrets/tls secrets .. ."],
])("secrets are deleted at the end, and the rest when it is collected: %s", async (id, script) => {
  const Templates = [{ EmbeddedTmpl: "hunter2", DestPath: "secrets/tls/key" }];
  await cluster.submit({ id, type: "batch", script, task: { Templates } });
  const alloc = await allocationOnce(cluster, id, "complete");
  expect(existsSync(allocPath(cluster, alloc, "main/secrets"))).toBe(false);
  await cluster.api("/v1/system/gc", {});
  await until("its folder is gone", () => !existsSync(allocPath(cluster, alloc)));
});

test.each(["555", "111", "000"])("templates go into a sticky disk's folders of mode %s", async (mode) => {
  const id = `sticky${mode}`;
  const group = { EphemeralDisk: { Sticky: true }, ...NO_RETRIES };
  async function run(text: string, paths: string[], command: string) {
    const runs = linesIn(cluster, id).length;
    const Templates = paths.map((DestPath) => ({ EmbeddedTmpl: text, DestPath }));
    const script = `${command}; echo $NOMAD_ALLOC_ID >> ${cluster.dir}/${id}; exec sleep 600`;
    await cluster.submit({ id, group, script, task: { Templates } });
    const alloc = await cluster.api(`/v1/allocation/${await until("it runs", () => linesIn(cluster, id)[runs])}`);
    return allocPath(cluster, alloc, "main");
  }
  await run("old", ["local/conf/deep/a"], `chmod ${mode} local/conf/deep local/conf local`);
  const paths = ["local/conf/deep/a", "local/conf/deep/b", "local/conf/new/c"];
  const folder = await run("new", paths, "true");
  expect(paths.map((path) => readFileSync(join(folder, path), "utf8"))).toEqual(["new", "new", "new"]);
  expect(statSync(join(folder, "local/conf/deep")).mode & 0o777).toBe(Number.parseInt(mode, 8));
});

test("a task that has made its logs read-only restarts", async () => {
  await cluster.submit({ id: "logs", group: NO_RETRIES, script: "chmod -R a-w ../alloc; echo up; exec sleep 600" });
  const alloc = await allocationOnce(cluster, "logs", "running");
  await until("it is up", () => stdoutOf(cluster, alloc) === "up\n");
  await cluster.api(`/v1/client/allocation/${alloc.ID}/restart`, {});
  await until("it is up again", () => stdoutOf(cluster, alloc) === "up\nup\n");
});
