import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROOT_SECRET } from "../security/callers.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { temporaryFolder } from "../support/programs.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;

beforeAll(async () => {
  // Started by its flag, the server is closed and not yet bootstrapped.
  const folder = temporaryFolder();
  const secretFile = join(folder, "root-secret");
  writeFileSync(secretFile, `${ROOT_SECRET}\n`);
  cluster = await Cluster.start({ serverArgs: ["--root-secret-file", secretFile] });
  rmSync(folder, { recursive: true });
});
afterAll(() => cluster?.stop());

async function nomad(token: string, ...args: string[]) {
  const { code, stdout, output } = await cluster.launch(["nomad", ...args], { env: { NOMAD_TOKEN: token } }).ended;
  if (code !== 0) throw new Error(`nomad ${args.join(" ")} exited ${code}:\n${output}`);
  return stdout;
}

test("nomad bootstraps, grants a namespace, and runs a job whose disk follows a drain", async () => {
  await expect(nomad("", "acl", "bootstrap")).rejects.toThrow("Permission denied");
  const manager = JSON.parse(await nomad(ROOT_SECRET, "acl", "bootstrap", "-json")).SecretID;
  await expect(nomad(ROOT_SECRET, "acl", "bootstrap")).rejects.toThrow("ACL bootstrap already done");
  cluster.token = manager;

  await nomad(
    manager,
    "acl",
    "policy",
    "apply",
    "dev",
    cluster.file("dev.hcl", 'namespace "default" { policy = "write" }'),
  );
  const created = await nomad(manager, "acl", "token", "create", "-name=dev", "-policy=dev", "-ttl=1h", "-json");
  const { SecretID: dev, AccessorID } = JSON.parse(created);
  expect(await nomad(manager, "acl", "policy", "info", "dev")).toContain('policy = "write"');
  expect(await nomad(manager, "acl", "token", "update", "-name=renamed", AccessorID)).toContain("renamed");
  expect(await nomad(manager, "acl", "token", "list")).toContain(AccessorID);
  expect(await nomad(manager, "acl", "token", "info", AccessorID)).toContain("renamed");
  expect(await nomad(dev, "acl", "token", "self")).toContain(AccessorID);
  for (const verb of ["list", "self"]) expect(await nomad(dev, "acl", "policy", verb)).toContain("dev");

  const DROVER_JOIN_TOKEN = (await cluster.drover("node", "join-token")).stdout;
  await cluster.startAgent({ name: "a", env: { DROVER_JOIN_TOKEN } });
  const script = "echo on ${node.unique.name} >> ../alloc/data/trail; cat ../alloc/data/trail; exec sleep 600";
  const job = cluster.jobFile({ script, group: { EphemeralDisk: { Sticky: true, Migrate: true } } });
  await expect(nomad("", "job", "run", "-json", job)).rejects.toThrow("Permission denied");
  await nomad(dev, "job", "run", "-json", job);
  const [first] = await cluster.runsOn(["a"]);
  await eventually(() => nomad(dev, "alloc", "logs", first.allocId)).toBe("on a\n");

  await cluster.startAgent({ name: "b", env: { DROVER_JOIN_TOKEN } });
  const drain = ["node", "drain", "-enable", "-yes", (await cluster.node("a")).ID];
  await expect(nomad(dev, ...drain)).rejects.toThrow("Permission denied");
  await nomad(manager, ...drain);
  const [second] = await cluster.runsOn(["b"]);
  await until("its log shows both", async () => (await nomad(dev, "alloc", "logs", second.allocId)) === "on a\non b\n");
  expect(await nomad(manager, "alloc", "exec", "-i=false", second.allocId, "echo", "inside")).toBe("inside\n");

  await nomad(manager, "acl", "token", "delete", AccessorID);
  await nomad(manager, "acl", "policy", "delete", "dev");
  await expect(nomad(dev, "job", "status")).rejects.toThrow("Permission denied");
});
