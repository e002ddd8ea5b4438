import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { lookupRoute } from "../../src/model/protocol/lookup.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
let instances: Json[];

function group(Name: string, Tags: string[], Provider = "nomad") {
  return { Networks: [{ DynamicPorts: [{ Label: "http" }] }], Services: [{ Name, PortLabel: "http", Tags, Provider }] };
}

beforeAll(async () => {
  cluster = await Cluster.start({ strict: {}, nodes: [{ name: "a" }] });
  await cluster.api("/v1/namespace", { Name: "team" });
  await cluster.submit({ id: "web", count: 3, group: group("web", ["b", "a"]) });
  await cluster.submit({ id: "db", group: group("db", [], "consul"), job: { Namespace: "team" } });
  await until("db is registered", async () => (await cluster.api("/v1/service/db?namespace=team")).length === 1);
  await until("web is registered", async () => (await cluster.api("/v1/service/web")).length === 3);
  instances = await cluster.api("/v1/service/web");
});
afterAll(() => cluster?.stop());

test("services of both providers are listed by namespace", async () => {
  const web = { Namespace: "default", Services: [{ ServiceName: "web", Tags: ["a", "b"] }] };
  const db = { Namespace: "team", Services: [{ ServiceName: "db", Tags: [] }] };
  expect(await cluster.api("/v1/services")).toEqual([web]);
  expect(await cluster.api("/v1/services?namespace=*")).toEqual([web, db]);
  expect(await cluster.api("/v1/services?prefix=x")).toEqual([]);
  const ofNoJob = `filter=${encodeURIComponent("JobID == none")}`;
  expect(await cluster.api(`/v1/services?prefix=w&${ofNoJob}`)).toEqual([]);
  expect(await cluster.api(`/v1/services?prefix=web&${ofNoJob}`)).toEqual([web]);
  expect(await cluster.api("/v1/service/db")).toEqual([]);
});

test("instances are found by service, job and allocation", async () => {
  const [first] = instances;
  expect(first).toMatchObject({ ServiceName: "web", JobID: "web", Address: "127.0.0.1", Tags: ["b", "a"] });
  expect(await cluster.api("/v1/job/web/services")).toEqual(instances);
  expect(await cluster.api(`/v1/allocation/${first.AllocID}/services`)).toEqual([first]);
  expect((await cluster.request("/v1/job/none/services")).status).toBe(404);
  expect((await cluster.request(`/v1/allocation/${randomUUID()}/services`)).status).toBe(404);
});

test("choose gives the same instances for the same key", async () => {
  const chosen = await cluster.api("/v1/service/web?choose=2|key");
  expect(chosen).toHaveLength(2);
  expect(await cluster.api("/v1/service/web?choose=2|key")).toEqual(chosen);
  expect(await cluster.api("/v1/service/web?choose=9|key")).toEqual(instances);
  expect(await (await cluster.request("/v1/service/web?choose=2")).text()).toContain("'<number>|<key>'");
});

describe("every kind of list", () => {
  const idsOf = (items: Json[]) => items.map((item) => item.ID ?? item.Name ?? item.KeyID);

  test("of a job's, a node's or a deployment's records takes a prefix", async () => {
    const { AllocID, NodeID } = instances[0];
    const { EvalID, DeploymentID } = await cluster.api(`/v1/allocation/${AllocID}`);
    const wanted = {
      "job/web/allocations": AllocID,
      "job/web/evaluations": EvalID,
      "job/web/deployments": DeploymentID,
      [`node/${NodeID}/allocations`]: AllocID,
      [`evaluation/${EvalID}/allocations`]: AllocID,
      [`deployment/allocations/${DeploymentID}`]: AllocID,
      "node/pool/default/nodes": NodeID,
    };
    for (const [path, id] of Object.entries(wanted)) {
      expect(idsOf(await cluster.api(`/v1/${path}?prefix=${id.slice(0, 18)}`)), path).toEqual([id]);
      expect(await cluster.api(`/v1/${path}?prefix=zz`), path).toEqual([]);
    }
    expect(await cluster.api("/v1/job/web/services?prefix=zz")).toEqual([]);
  });

  test("that is read whole takes a prefix, a filter and pages", async () => {
    for (const Name of ["q1", "q2", "q3", "r1"]) await cluster.api("/v1/quota", { Name });
    const path = `/v1/quotas?prefix=q&reverse=true&per_page=1&filter=${encodeURIComponent("Name != q2")}`;
    const first = await cluster.request(path);
    const second = await cluster.request(`${path}&next_token=${first.headers.get("X-Nomad-NextToken")}`);
    expect([idsOf(await first.json()), idsOf(await second.json())]).toEqual([["q3"], ["q1"]]);
    expect(second.headers.get("X-Nomad-NextToken")).toBeNull();

    const ofTeam = `namespace=*&filter=${encodeURIComponent("Namespace == team")}`;
    expect(await cluster.api(`/v1/services?${ofTeam}`)).toMatchObject([{ Namespace: "team" }]);
    expect(await cluster.api(`/drover/v1/services?${ofTeam}`)).toMatchObject([{ Name: "db", JobIDs: ["db"] }]);
    expect(await cluster.api("/v1/operator/keyring/keys?prefix=zz")).toEqual([]);
  });

  test.each(["/drover/v1/queue", "/drover/v1/history"])("that cannot be narrowed says so, as %s", async (path) => {
    const reply = await cluster.request(`${path}?prefix=a`);
    expect([reply.status, await reply.text()]).toEqual([400, "invalid query: prefix: this list does not take it"]);
  });
});

test("the health of services lists one that has no instance, and reads no job from D1", async () => {
  await cluster.submit({ id: "idle", count: 0, group: group("idle", []) });
  await cluster.strict.takeCounts();
  const listed = await cluster.api("/drover/v1/services");
  expect((await cluster.strict.counts()).workerQueries).toBeLessThanOrEqual(2);
  expect(listed).toMatchObject([
    { Name: "idle", Instances: 0 },
    { Name: "web", Instances: 3 },
  ]);
});

describe("a template lookup", () => {
  const lookUp = (nodeId: string, queries: unknown[]) =>
    cluster.request(lookupRoute(nodeId), { allocId: instances[0].AllocID, task: "main", queries }, "POST");

  test("costs D1 one query for a change, however many tasks ask and whatever else they ask", async () => {
    const paths = Array.from({ length: 40 }, (_, number) => `many/${number}`);
    for (const path of paths) await cluster.api(`/v1/var/${path}?namespace=default`, { Items: { path } });
    const queries = [...paths.map((path) => ({ kind: "variable", path })), { kind: "service", name: "web" }];
    const ask = async () => (await lookUp(instances[0].NodeID, [...queries, { kind: "nodes" }])).json();
    const commits = async () =>
      (await cluster.api("/v1/metrics")).Counters.find(({ Name }) => /commits/.test(Name)).Count;

    for (const value of ["first", "second"]) {
      await cluster.api("/v1/var/many/0", { Items: { value } });
      const commitsBefore = await commits();
      await cluster.strict.takeCounts();
      const replies = await Promise.all(Array.from({ length: 30 }, ask));
      const counts = await cluster.strict.counts();
      expect(counts.workerQueries).toBe(0);
      // The agent may report meanwhile.
      expect(counts.queries).toBeLessThanOrEqual(1 + (await commits()) - commitsBefore);
      for (const { answers } of replies) {
        expect([answers[0].found.items, answers[39].found.items]).toEqual([[["value", value]], [["path", "many/39"]]]);
        expect(answers[40].found).toHaveLength(instances.length);
      }
    }
    for (const path of paths) await cluster.request(`/v1/var/${path}`, undefined, "DELETE");
  });

  test("sees only its allocation's namespace", async () => {
    const own = await cluster.api("/v1/var/own", { Items: { a: "1" } });
    await cluster.api("/v1/var/other?namespace=team", { Items: { a: "2" } });
    const reply = await lookUp(instances[0].NodeID, [
      { kind: "variable", path: "own" },
      { kind: "variable", path: "other" },
      { kind: "variables", prefix: "", withItems: false },
      { kind: "service", name: "db" },
      { kind: "services" },
    ]);
    const { index, answers } = await reply.json();
    expect(index).toBeGreaterThan(own.ModifyIndex);
    expect(answers.map(({ found }: Json) => found)).toMatchObject([
      { path: "own", items: [["a", "1"]] },
      null,
      [{ path: "own", items: [] }],
      [],
      [{ name: "web" }],
    ]);
  });

  test("is refused to another node, and past its limit", async () => {
    expect((await lookUp(randomUUID(), [{ kind: "variable", path: "own" }])).status).toBe(404);
    expect((await lookUp(instances[0].NodeID, Array(51).fill({ kind: "services" }))).status).toBe(400);
  });
});

test("a blocking query ends when a stopped job's instances go", async () => {
  const index = (await cluster.request("/v1/service/db?namespace=team")).headers.get("X-Nomad-Index");
  const waiting = cluster.api(`/v1/service/db?namespace=team&index=${index}&wait=60s`);
  await cluster.api("/v1/job/db?namespace=team", undefined, "DELETE");
  expect(await waiting).toEqual([]);
});

test("an instance is deleted by its service's name and its id, in its own namespace", async () => {
  const [{ ID }, ...others] = instances;
  const statusOf = async (path: string) => (await cluster.request(path, undefined, "DELETE")).status;
  expect(await statusOf(`/v1/service/web/${ID}?namespace=team`)).toBe(404);
  expect(await statusOf(`/v1/service/db/${ID}`)).toBe(404);
  await until(
    "no report is to come",
    async () => (await cluster.api("/v1/job/web/deployment")).Status === "successful",
  );
  await cluster.exits(0, "service", "delete", "web", ID);
  expect(await cluster.api("/v1/service/web")).toEqual(others);
  expect(await statusOf(`/v1/service/web/${ID}`)).toBe(404);
});
