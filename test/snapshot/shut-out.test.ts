// A restore gives nobody back the access that was taken from them after the snapshot.
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { allocationOnce } from "../agent/sketches.ts";
import { ROOT_SECRET } from "../security/callers.ts";
import { Cluster, type Json } from "../support/cluster.ts";

let cluster: Cluster;
let tokens: Record<string, Json>;
let joinTokens: Record<string, Json>;
let rules: Record<string, Json>;

async function addMethod(Name: string) {
  const Config = { JWKSURL: "https://provider.example/keys", BoundAudiences: ["drover"] };
  await cluster.api("/v1/acl/auth-method", { Name, Type: "JWT", MaxTokenTTL: "1h", Config });
}
const addRule = (AuthMethod: string) => cluster.api("/v1/acl/binding-rule", { AuthMethod, BindType: "management" });
const readAs = ({ SecretID }: Json) => fetch(`${cluster.url}/v1/jobs`, { headers: { "X-Nomad-Token": SecretID } });

beforeAll(async () => {
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET, nodes: [{ name: "purged" }] });
  const addToken = (Name: string) => cluster.api("/v1/acl/token", { Name, Type: "management" });
  const addJoinToken = () => cluster.api("/drover/v1/join-tokens", {}, "POST");
  tokens = { kept: await addToken("kept"), revoked: await addToken("revoked") };
  joinTokens = { kept: await addJoinToken(), revoked: await addJoinToken() };
  for (const name of ["kept", "deleted", "renewed"]) await addMethod(name);
  rules = { kept: await addRule("kept"), deleted: await addRule("kept") };
  await addRule("deleted");
  await cluster.api("/v1/acl/auth-method/renewed", undefined, "DELETE");
  await addMethod("renewed");
  await cluster.submit();
  await allocationOnce(cluster, "app", "running");
  await cluster.exits(0, "snapshot", "save", "early.snap");
  tokens.later = await addToken("later");
  await addRule("deleted");
  await cluster.exits(0, "snapshot", "save", "late.snap");

  await cluster.api(`/v1/acl/token/${tokens.revoked.AccessorID}`, undefined, "DELETE");
  await cluster.api(`/drover/v1/join-tokens/${joinTokens.revoked.ID}`, undefined, "DELETE");
  await cluster.api(`/v1/node/${(await cluster.node("purged")).ID}/purge`, {});
  await cluster.runsOn([]);
  await cluster.exits(0, "snapshot", "restore", "early.snap");
  await cluster.api("/v1/acl/auth-method/deleted", undefined, "DELETE");
  await cluster.api(`/v1/acl/binding-rule/${rules.deleted.ID}`, undefined, "DELETE");
  await cluster.exits(0, "snapshot", "restore", "late.snap");
});
afterAll(() => cluster?.stop());

test("a revoked token stays revoked, and one that only an earlier restore took away comes back", async () => {
  const replies = await Promise.all([tokens.revoked, tokens.kept, tokens.later].map(readAs));
  expect(replies.map(({ status }) => status)).toEqual([403, 200, 200]);
});

test("a revoked join token stays revoked", async () => {
  const listed = (await cluster.api("/drover/v1/join-tokens")).map(({ ID }: Json) => ID);
  expect(listed).toContain(joinTokens.kept.ID);
  expect(listed).not.toContain(joinTokens.revoked.ID);
});

test("a deleted auth method or binding rule stays deleted, and a later method of the same name does not", async () => {
  expect(await cluster.api("/v1/acl/auth-methods")).toMatchObject([{ Name: "kept" }, { Name: "renewed" }]);
  expect(await cluster.api("/v1/acl/binding-rules")).toMatchObject([{ ID: rules.kept.ID }]);
});

test("the auth methods can be narrowed and waited on, also with no token", async () => {
  const path = "/v1/acl/auth-methods?prefix=re&filter=Name!=renewed";
  const before = await fetch(cluster.url + path);
  expect(await before.json()).toEqual([]);
  const blocking = `${path}&index=${before.headers.get("X-Nomad-Index")}`;
  const waiting = cluster.api(`${blocking}&wait=5m`);
  expect(await (await fetch(`${cluster.url}${blocking}&wait=100ms`)).json()).toEqual([]);
  await addMethod("recent");
  expect(await waiting).toMatchObject([{ Name: "recent" }]);
});

test("a purged node stays out, although its join token is in the snapshot", async () => {
  await cluster.kill("purged");
  const { agent } = await cluster.launchAgent({ name: "purged" });
  await agent.says(/purged/);
  expect(await cluster.api("/v1/nodes")).toEqual([]);
});

test("its work goes to a node that joins, whose join token other users cannot read", async () => {
  const { Secret } = joinTokens.kept;
  await cluster.startAgent({ name: "new", args: ["--join-token", Secret], env: { DROVER_JOIN_TOKEN: "" } });
  await cluster.runsOn(["new"]);
  const commandLine = readFileSync(`/proc/${cluster.program("new").pid}/cmdline`, "utf8");
  expect(commandLine).toContain("--join-token *");
  expect(commandLine).not.toContain(Secret);
});
