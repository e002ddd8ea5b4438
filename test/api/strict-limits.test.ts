import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { PAGE_BYTES } from "../../src/store/page-query.ts";
import { DOCUMENTED } from "../strict/cloudflare.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { refusal } from "./scripted-node.ts";

const JOBS = 150;
const PARENTS = 15;

let cluster: Cluster;

beforeAll(async () => {
  const serverArgs = ["--var", "LOCATION=weur"];
  cluster = await Cluster.start({ heartbeatTtl: "1h", rootSecret: "r".repeat(40), strict: {}, serverArgs });
  const ids = (stem: string, length: number) => Array.from({ length }, (_, number) => `${stem}-${number}`);
  const group = { Scaling: { Min: 0, Max: 5 } };
  const system = { type: "system", job: { Priority: 60 } } as const;
  const nodes = cluster.file("nodes.json", JSON.stringify([{ name: "one", cpu: 400_000, memory: 800_000 }]));
  const env = { DROVER_JOIN_TOKEN: await cluster.joinToken() };
  await cluster
    .launch([...DROVER, "fleet", "--server", cluster.url, "--file", nodes, "--idle"], { env })
    .says(/joined/);
  await Promise.all([
    ...ids("web", JOBS).map((id, number) => cluster.submit({ id, count: number % 3, group })),
    ...ids("huge", 30).map((id) => cluster.submit({ id, memory: 900_000 })),
    ...ids("parent", PARENTS).map((id) => cluster.submit({ id, type: "batch", job: { ParameterizedJob: {} } })),
    cluster.submit({ id: "everywhere", ...system }),
    cluster.submit({ id: "wide", count: 1100, cpu: 1, memory: 10, group: { EphemeralDisk: { SizeMB: 10 } } }),
  ]);
  await Promise.all(
    ids("parent", PARENTS).map((id, number) =>
      cluster.api(`/drover/v1/job/${id}/dispatch`, { Rows: Array(1 + (number % 2)).fill({}) }),
    ),
  );
  await until("all is placed", async () => (await cluster.allocations("wide")).length === 1100);
});
afterEach(async () => {
  await cluster.strict.fail();
  await cluster.strict.set(DOCUMENTED);
  await until("nothing is shed", async () => (await cluster.request("/v1/namespaces")).ok);
});
afterAll(() => cluster.stop());

async function follow(query: string) {
  const reply = await cluster.request(`/v1/event/stream?${query}`);
  const stream = { text: "", headers: reply.headers, cancel: new AbortController(), ended: Promise.resolve() };
  const sink = new WritableStream({
    write(chunk) {
      stream.text += chunk;
    },
  });
  const { signal } = stream.cancel;
  stream.ended = reply.body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(sink, { signal })
    .catch(() => {});
  return stream;
}

test.each([
  ["/v1/jobs/statuses?include_children=true"],
  ["/v1/jobs/statuses?per_page=2000"],
  ["/v1/jobs?meta=true"],
  [`/v1/jobs?filter=${encodeURIComponent("TaskGroups is not empty")}`],
  ["/v1/allocations?resources=true"],
  [`/v1/allocations?filter=${encodeURIComponent('Job.Type == "service"')}`],
  ["/v1/evaluations"],
  ["/v1/scaling/policies"],
  ["/v1/search/fuzzy", { Text: "main", Context: "jobs" }],
])("%s makes a few queries for a page, and none for each result", async (path, body) => {
  await cluster.strict.takeCounts();
  const reply = await cluster.api(path, body);
  expect((reply.Matches?.groups ?? reply).length).toBeGreaterThan(40);
  expect((await cluster.strict.counts()).workerQueries).toBeLessThanOrEqual(14);
});

test("jobs that share a read each get their own allocations and children", async () => {
  const statuses = new Map<string, Json>((await cluster.api("/v1/jobs/statuses")).map((job: Json) => [job.ID, job]));
  for (const id of ["web-0", "web-1", "web-2", "web-149", "wide", "everywhere", "parent-1"]) {
    const own = (await cluster.allocations(id)).map(({ ID }) => ID);
    expect(statuses.get(id).Allocs?.map(({ ID }: Json) => ID) ?? [], id).toEqual(own);
  }
  const children = ["parent-0", "parent-1", "parent-10", "web-1"].map((id) => statuses.get(id).ChildStatuses?.length);
  expect(children).toEqual([1, 2, 1, undefined]);
});

test("a list that breaks off says so in a last line", async () => {
  await cluster.strict.fail({ d1: "reset", matching: 'from "allocations"', after: 1 });
  const reply = await cluster.request("/v1/allocations");
  expect(reply.status).toBe(200);
  expect(await reply.text()).toMatch(/^\[\{.*\nerror: the region's storage did not answer; try again\n$/s);

  await cluster.strict.fail({ d1: "reset", matching: 'from "allocations"', after: 1 });
  expect(await cluster.exits(1, "job", "allocs", "wide")).toMatch(/broke off: the region's storage did not answer/);
});

test("D1's overload is a 429, after which reads are shed unasked; a passing error is a 503", async () => {
  await cluster.strict.fail({ d1: "connectionLost", times: 1 });
  expect(await refusal(cluster.request("/v1/jobs"))).toMatch(/^503 .*try again/);

  await cluster.strict.set({ clockIsHeld: true });
  await cluster.strict.fail({ d1: "overloaded" });
  // An agent takes any 4xx for final.
  expect(await refusal(cluster.request("/drover/v1/agent/node/disks/alloc"))).toMatch(/^503 .*overloaded/);
  const write = await cluster.request("/v1/var/a", { Items: { a: "b" } });
  expect([write.status, write.headers.get("Retry-After")]).toEqual([429, "2"]);
  await cluster.strict.takeCounts();
  expect(await refusal(cluster.request("/v1/jobs"))).toMatch(/^429 .*overloaded/);
  expect((await cluster.strict.counts()).workerQueries).toBe(0);
});

test("a commit whose answer is an overload lands once", async () => {
  await cluster.strict.fail({ d1: "timeout", matching: 'insert into "variables"', times: 1, lands: true });
  const written = await cluster.api("/v1/var/once?cas=0", { Items: { a: "b" } });
  expect((await cluster.strict.takeCounts()).injectedFaults).toBeGreaterThan(0);
  expect(await until("it is read", () => cluster.api("/v1/var/once"))).toEqual(written);
});

test("an event stream reads nothing while nothing concerns it, and outlasts its queries and a failed one", async () => {
  const streams = await Promise.all([follow("topic=Node"), follow("topic=NodePool:last")]);
  expect(streams[0].headers.get("Cache-Control")).toContain("no-transform");
  const scale = (Count: number) => cluster.api("/v1/job/web-0/scale", { Target: { Group: "main" }, Count });
  await scale(1);
  await cluster.strict.takeCounts();
  for (let round = 0; round < 10; round++) await scale(round % 2);
  // Each request reads its own token.
  expect((await cluster.strict.counts()).workerQueries).toBeLessThan(15);
  for (const { cancel } of streams) cancel.abort();

  const all = await follow("topic=*");
  await cluster.strict.takeCounts();
  await cluster.strict.fail({ d1: "codeUpdated", matching: '"versions"', times: 1 });
  let requests = 0;
  while ((await cluster.strict.counts()).queries - 2 * requests < 1200) {
    for (let round = 0; round < 20; round++) await scale(requests++ % 2);
  }
  await cluster.submit({ id: "last" });
  await until("the last event arrives", () => all.text.includes('"Key":"last"') || all.text.includes("\nerror:"));
  all.cancel.abort();
  expect(all.text).not.toContain("\nerror:");
  expect((await cluster.strict.counts()).locations).toEqual({ REGION: ["weur"], RELAY: ["weur"] });
});

test("a stream from a later index still ends when its token is revoked", async () => {
  const { SecretID, AccessorID, CreateIndex } = await cluster.api("/v1/acl/token", { Type: "management" });
  const headers = { "X-Nomad-Token": SecretID };
  const reply = await fetch(`${cluster.url}/v1/event/stream?index=${CreateIndex + 3}`, { headers });
  await cluster.api(`/v1/acl/token/${AccessorID}`, undefined, "DELETE");
  for (const id of ["secret-1", "secret-2", "secret-3"]) await cluster.submit({ id });
  // The revocation may come before the stream has said that it cannot start at that index.
  expect(await reply.text()).toMatch(/^\{\}\n(\{"Missed":.*\n)?error: Permission denied: ACL token not found\n$/);
});

test("pages of large records are cut by bytes, and nothing is left out", async () => {
  const ids = Array.from({ length: 16 }, (_, number) => `large-${10 + number}`);
  for (const id of ids) await cluster.submit({ id, count: 0, job: { Meta: { text: id.repeat(110_000) } } });
  await cluster.strict.takeCounts();
  const jobs = await cluster.api("/v1/jobs?prefix=large&meta=true");
  expect(jobs.map(({ Meta }: Json) => Meta.text.slice(0, 8))).toEqual(ids);
  expect((await cluster.strict.counts()).largestResultBytes).toBeLessThan(PAGE_BYTES + 1_000_000);
});

test("a stream that an eviction has cost events ends with an error, and a load of large records is cut by bytes", async () => {
  const large = {
    count: 0,
    job: { Datacenters: Array.from({ length: 300 }, (_, number) => `${number}`.padEnd(200, "x")) },
  };
  await Promise.all(Array.from({ length: 100 }, (_, number) => cluster.submit({ id: `spread-${number}`, ...large })));
  const stream = await follow("topic=NodePool");
  await cluster.strict.takeCounts();
  await cluster.strict.fail({ object: "codeUpdated", matching: "changesSince" });
  const putVariable = () => cluster.api("/v1/var/unheard", { Items: { at: `${Date.now()}` } });
  await until(
    "the stream is kept away",
    async () => (await putVariable()) && (await cluster.strict.counts()).injectedFaults,
  );
  await putVariable();
  await cluster.strict.evict();
  await cluster.strict.fail();
  await stream.ended;
  expect(stream.text).toMatch(/\{"Missed":.*\}\nerror: the stream has missed events\n$/);

  expect((await cluster.strict.counts()).largestResultBytes).toBeLessThan(PAGE_BYTES + 1_000_000);
  await cluster.api("/v1/job/spread-99/evaluate", {});
});
