import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { allocationOnce, allocPath, eventTypes, MS } from "./sketches.ts";

const SECOND = 1000 * MS;

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }] });
});
afterAll(() => cluster?.stop());

const restart = async ({ ID }: Json) => (await cluster.request(`/v1/client/allocation/${ID}/restart`, {})).text();
const instancesOf = (name: string): Promise<Json[]> => cluster.api(`/v1/service/${name}?all=true`);
const rendered = (alloc: Json, file: string) => readFileSync(allocPath(cluster, alloc, "main/local", file), "utf8");

function scriptCheck(script: string, fields: object = {}) {
  const timing = { Interval: SECOND, Timeout: 30 * SECOND };
  return { Type: "script", TaskName: "main", Command: "/bin/sh", Args: ["-c", script], ...timing, ...fields };
}

/** The time in it makes a new output of any change to what it reads. */
function countTemplate(name: string, ChangeMode: string) {
  const EmbeddedTmpl = `{{ len (service "${name}") }} {{ timestamp }}`;
  return { EmbeddedTmpl, DestPath: `local/${ChangeMode}`, ChangeMode, Splay: 0 };
}

const counts = (alloc: Json, file: string, count: number) =>
  until(`the ${file} template counts ${count}`, () => rendered(alloc, file).startsWith(`${count} `));

describe.concurrent("peers that list one another in a template that restarts them", () => {
  test.each([
    ["group", "nomad", false],
    ["group", "consul", true],
    ["task", "nomad", false],
    ["task", "consul", true],
  ])("settle, with a service of the %s and provider %s", async (level, Provider, isChecked) => {
    const id = `${level}-${Provider}`;
    const Services = [{ Name: id, Provider, Checks: isChecked ? [scriptCheck("sleep 0.3")] : [] }];
    const Templates = [countTemplate(id, "restart"), countTemplate(id, "noop")];
    const group = { ShutdownDelay: 200 * MS, ...(level === "group" && { Services }) };
    await cluster.submit({ id, count: 2, group, task: { Templates, ...(level === "task" && { Services }) } });
    const settled = () =>
      until("each runs on the whole list", async () => {
        const [allocations, instances] = [await cluster.allocations(id), await instancesOf(id)];
        const isCurrent = (alloc: Json) => {
          const state = `${cluster.dir}/a/state/${alloc.ID}/tasks/main/template-0.json`;
          const isTold = !JSON.parse(readFileSync(state, "utf8")).state.untold;
          const isWhole = ["restart", "noop"].every((file) => rendered(alloc, file).startsWith("2 "));
          return isTold && isWhole && eventTypes(alloc).at(-1) === "Started";
        };
        const isUp = instances.filter(({ Healthy, Restarting }) => Healthy && !Restarting).length === 2;
        return isUp && allocations.every(isCurrent) && allocations;
      });
    const allocations: Json[] = await settled();
    const lists = () => allocations.map((alloc) => rendered(alloc, "restart"));
    const before = lists();
    await restart(allocations[0]);
    await settled();
    expect(lists()).toEqual(before);
  });
});

/** A service whose check passes while a file exists, which its first run ends by removing, and a client of it. */
async function runWatched(id: string, group: object, check: object = {}) {
  const well = `${cluster.dir}/${id}.well`;
  const script = `trap 'rm ${well}; exit' INT; mkdir local/begun && touch ${well}; while :; do sleep 0.05; done`;
  const Services = [{ Name: id, Checks: [scriptCheck(`test -e ${well} || exit 2`, check)] }];
  await cluster.submit({ id, script, group: { Services, ...group } });
  await until("it is listed", async () => (await cluster.api(`/v1/service/${id}`)).length === 1);
  const Templates = [countTemplate(id, "restart"), countTemplate(id, "noop")];
  await cluster.submit({ id: `${id}-client`, task: { Templates } });
  const [server, client] = await Promise.all(
    [id, `${id}-client`].map((job) => allocationOnce(cluster, job, "running")),
  );
  return { server, client };
}

test.concurrent.each([
  ["pending", {}],
  ["assumed", { InitialStatus: "passing" }],
])("an instance whose check is %s after a restart counts as restarting until a probe passes", async (id, check) => {
  const { server, client } = await runWatched(id, {}, check);
  const list = rendered(client, "restart");
  await restart(server);
  await counts(client, "noop", 0);
  await until("its check has failed", async () => {
    const checks = await cluster.api(`/v1/client/allocation/${server.ID}/checks`);
    return Object.values<Json>(checks).some(({ Status }) => Status === "failure");
  });
  await until("the region has heard of it", async () => !(await instancesOf(id))[0].Healthy);
  expect(await instancesOf(id)).toMatchObject([{ Healthy: false, Restarting: true }]);
  cluster.file(`${id}.well`, "");
  await until("it is well again", async () => !(await instancesOf(id))[0].Restarting);
  await counts(client, "noop", 1);
  expect(rendered(client, "restart")).toBe(list);
});

test.concurrent("an instance that is not well again by its healthy_deadline is dropped by every template", async () => {
  const Update = { MinHealthyTime: 100 * MS, HealthyDeadline: 3 * SECOND };
  const { server, client } = await runWatched("relapse", { Update });
  await restart(server);
  await counts(client, "restart", 0);
  expect(await instancesOf("relapse")).toMatchObject([{ Healthy: false, Restarting: false }]);
});

test("a new agent keeps the mark of an instance that is being drained", async () => {
  const { server, client } = await runWatched("handed", { ShutdownDelay: 3 * SECOND });
  const list = rendered(client, "restart");
  const reply = restart(server);
  await counts(client, "noop", 0);
  await cluster.restart("a");
  await reply;
  await until("it has started again", async () => (await cluster.allocations("handed"))[0].TaskStates.main.Restarts);
  cluster.file("handed.well", "");
  await counts(client, "noop", 1);
  expect(rendered(client, "restart")).toBe(list);
});

test("a new agent keeps a check that only warns as it was", async () => {
  // Later probes hang, so whatever the new agent reports comes from its notes.
  const script = `mkdir ${cluster.dir}/probed || exec sleep 600; exit 1`;
  const Services = [{ Name: "warned", Checks: [scriptCheck(script, { Timeout: 600 * SECOND })] }];
  await cluster.submit({ id: "warned", group: { Services } });
  await until("it is listed", async () => (await cluster.api("/v1/service/warned")).length === 1);
  await cluster.restart("a");
  const alloc = await allocationOnce(cluster, "warned", "running");
  const signal = () => cluster.request(`/v1/client/allocation/${alloc.ID}/signal`, { Signal: "SIGCONT" });
  await until("the task is found again", async () => (await signal()).ok);
  await until("that is reported", async () =>
    eventTypes((await cluster.allocations("warned"))[0]).includes("Signaling"),
  );
  expect(await cluster.api("/v1/service/warned")).toMatchObject([{ Healthy: false }]);
});
