import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { opened } from "../relay/exec-client.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { Caller, ROOT_SECRET, runIn } from "./callers.ts";

const who = (words: string) => ({ Name: "who", Command: "/bin/sh", Args: ["-c", `echo ${words}; exit 3`] });

let cluster: Cluster;
let alloc: Json;

beforeAll(async () => {
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET, nodes: [{ name: "a" }] });
  alloc = await runIn(cluster, "default", { id: "app", task: { Actions: [who("I am $NOMAD_JOB_ID")] } });
});
afterAll(() => cluster?.stop());

async function open(secret: string, job: string, changes = {}) {
  const query = new URLSearchParams({ action: "who", allocID: alloc.ID, task: "main", ...changes });
  const socket = new WebSocket(`${cluster.url}/v1/job/${job}/action?${query}`, {
    headers: { "X-Nomad-Token": secret },
  });
  await opened(socket);
  socket.terminate();
}

function callerWith(name: string, namespace: string, capabilities: string[]) {
  return Caller.with(cluster, name, `namespace "${namespace}" { capabilities = ${JSON.stringify(capabilities)} }`);
}

test("job action lists the actions, and runs one with its exit code", async () => {
  expect(await cluster.json("job", "action", "--job", "app")).toEqual([
    { ...who("I am $NOMAD_JOB_ID"), TaskName: "main", TaskGroupName: "main" },
  ]);
  expect(await cluster.exits(3, "action", "-job", "app", "who")).toBe("I am app\n");
  expect(await cluster.exits(1, "job", "action", "--job", "app", "what")).toContain('no action "what"');
});

test("an action needs what exec needs, in the allocation's own namespace", async () => {
  const inContainers = await callerWith("containers", "default", ["read-job", "alloc-exec"]);
  await expect(open(inContainers.secret, "app")).rejects.toThrow(/^403 .*alloc-node-exec/);
  const reader = await callerWith("reader", "default", ["read-job", "alloc-node-exec"]);
  await expect(open(reader.secret, "app")).rejects.toThrow(/^403/);
  const outsider = await callerWith("outsider", "other", ["alloc-exec", "alloc-node-exec"]);
  await expect(open(outsider.secret, "app", { namespace: "other" })).rejects.toThrow(/^404 .*no allocation/);
});

test.each([
  ["other", {}, /^404 job "other" has no allocation/],
  ["app", { group: "other" }, /^400 .*not of group "other"/],
  ["app", { task: "other" }, /^404 .*no task "other"/],
  ["app", { action: "other" }, /^404 .*no action "other"/],
])("job %s with %o is refused", async (job, changes, refusal) => {
  await expect(open(cluster.token, job, changes)).rejects.toThrow(refusal);
});

test("an action is changed without a restart", async () => {
  await cluster.submit({ task: { Actions: [who("changed")] } });
  await until("the allocation is updated", async () => (await cluster.allocations())[0].JobVersion === 1);
  expect(await cluster.exits(3, "job", "action", "--alloc", alloc.ID, "who")).toBe("changed\n");
  expect(cluster.started()).toHaveLength(1);
});
