import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { methodsOf } from "../../src/api/kit/route.ts";
import { ROUTES } from "../../src/api/route-table.ts";
import { Cluster } from "../support/cluster.ts";
import { refusal, ScriptedNode } from "./scripted-node.ts";

// Only the table is read here. The routes themselves run in workerd.
vi.mock("cloudflare:workers", () => ({ DurableObject: class {} }));

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ heartbeatTtl: "10m" });
});
afterAll(() => cluster.stop());

const indexOf = async (path: string) => Number((await cluster.request(path)).headers.get("X-Nomad-Index"));

/** `fetch` does not let a caller set these headers. */
function getWith(headers: Record<string, string>) {
  return new Promise<string>((done, fail) => {
    request(`${cluster.url}/v1/jobs`, { headers }, async (reply) => done(`${reply.statusCode} ${await text(reply)}`))
      .on("error", fail)
      .end();
  });
}

test("a new region has its built-in records, and an index above 0", async () => {
  expect((await cluster.api("/v1/node/pools")).map((pool) => pool.Name)).toEqual(["all", "default"]);
  expect(await cluster.api("/v1/namespace/default")).toMatchObject({ Name: "default" });
  expect(await indexOf("/v1/jobs")).toBeGreaterThan(0);
});

test("only a loopback host with no foreign origin is answered", async () => {
  expect(await getWith({ Host: "localhost:4646" })).toMatch(/^200/);
  expect(await getWith({ Origin: cluster.url })).toMatch(/^200/);
  expect(await getWith({ Host: "localhost.example.com" })).toMatch(/^403 .*only on localhost/);
  expect(await getWith({ Origin: "https://example.com" })).toMatch(/^403 .*other web pages/);
  expect(await getWith({ Origin: "null" })).toMatch(/^403/);
});

test("no method and path is declared twice", () => {
  const declared = ROUTES.flatMap((route) => methodsOf(route).map((method) => `${method} ${route.path}`));
  expect(declared.filter((each, position) => declared.indexOf(each) !== position)).toEqual([]);
});

test.each([
  ["/v1/nothing", undefined, /^404 Drover has no route/],
  ["/v1/nodes", {}, /^405 Invalid method/],
  ["/v1/jobs?region=mars", undefined, /^400 No path to region "mars"/],
  ["/v1/jobs?index=soon", undefined, /^400 .*Invalid index/],
  ["/v1/jobs?index=1&wait=long", undefined, /^400 .*wait/],
  ["/v1/jobs?per_page=-1", undefined, /^400 .*per_page/],
  ["/v1/jobs?filter=ID+=", undefined, /^400 .*filter/],
  ["/v1/allocations?next_token=x", undefined, /^400 .*next_token/],
  ["/v1/job/%E0%A4%A", undefined, /^404 job not found/],
  ["/v1/event/stream?topic=Jobs", undefined, /^400 .*topic/],
  ["/v1/job/web/action", undefined, /^400 .*must name an action/s],
  ["/v1/jobs", "{", /^400 .*not JSON/],
  ["/v1/jobs", "[]", /^400/],
  ["/v1/jobs", {}, /^400 .*Job: must be a job/],
  ["/v1/jobs", { Job: { ID: "a", Priority: "high" } }, /^400 .*Priority/],
  ["/v1/jobs", { Job: {}, PolicyOverride: true }, /^400 .*PolicyOverride/],
  ["/v1/jobs", `${"[".repeat(100_000)}${"]".repeat(100_000)}`, /^400 .*levels deep/],
  ["/v1/namespace", JSON.stringify({ Name: "x".repeat(1_000_000) }), /^413 .*1000000 bytes/],
  ["/v1/namespace", { Name: "a/b" }, /^400 .*Name/],
  ["/v1/namespace", {}, /^400 .*Name/],
  ["/v1/namespace", { Name: "a", Quota: "q" }, /^400 .*nonexistent quota "q"/],
  ["/v1/node/pool/a", { Name: "b" }, /^400 .*Name/],
  ["/v1/node/x/eligibility", { Eligibility: "maybe" }, /^400 .*Eligibility/],
  ["/v1/node/x/drain", { DrainSpec: {}, Meta: { "drover.surge": "perhaps" } }, /^400 .*drover.surge/],
  ["/drover/v1/nodes/drain", { DrainSpec: {}, Selector: {} }, /^400 .*NodeIDs or a Selector/],
])("%s (case %#) is refused with its cause, and changes nothing", async (path, body, expected) => {
  const before = await indexOf("/v1/jobs");
  expect(await refusal(cluster.request(path, body))).toMatch(expected);
  expect(await indexOf("/v1/jobs")).toBe(before);
});

test("no route fails on a body of the wrong shape or an unknown id", async () => {
  const failures = [];
  for (const route of ROUTES.filter(({ path }) => path !== "/v1/event/stream")) {
    const [method] = methodsOf(route);
    for (const body of method === "GET" ? [undefined] : ["", "null", '"text"', '{"__proto__":{"a":1}}']) {
      const path = route.path.replace(/:\w+(\{[^}]*\})?/g, "constructor");
      const outcome = await refusal(cluster.request(path, body, method));
      if (outcome.startsWith("5")) failures.push(`${method} ${path} ${body}: ${outcome}`);
    }
  }
  expect(failures).toEqual([]);
});

test("a body may start with a byte-order mark, and its keys may be in any case", async () => {
  await cluster.api("/v1/namespace", '\ufeff{"name":"marked",\r\n"meta":{"__proto__":"kept"}}');
  expect(Object.entries((await cluster.api("/v1/namespace/marked")).Meta)).toEqual([["__proto__", "kept"]]);
});

test.each(["/v1/namespace/default", "/v1/namespaces", "/v1/namespaces?per_page=1"])(
  "pretty indents %s",
  async (path) => {
    const textWith = async (query) => (await cluster.request(path + (path.includes("?") ? "&" : "?") + query)).text();
    const plain = await textWith("pretty=0");
    expect(plain).not.toContain("\n ");
    for (const query of ["pretty", "pretty=true"]) {
      expect(await textWith(query)).toContain('\n    "Name": "');
      expect(JSON.parse(await textWith(query))).toEqual(JSON.parse(plain));
    }
  },
);

describe("a blocking query", () => {
  test("waits through other changes for its own", async () => {
    const index = await indexOf("/v1/namespace/awaited");
    const waiting = cluster.request(`/v1/namespace/awaited?index=${index}`);
    await cluster.api("/v1/namespace", { Name: "other" });
    await cluster.api("/v1/namespace", { Name: "awaited" });
    const reply = await waiting;
    expect(await reply.json()).toMatchObject({ Name: "awaited" });
    expect(Number(reply.headers.get("X-Nomad-Index"))).toBeGreaterThan(index);
  });

  test("gives the current data when its time is up", async () => {
    const index = await indexOf("/v1/nodes");
    expect(await cluster.api(`/v1/nodes?index=${index}&wait=50ms&stale=`)).toEqual([]);
  });
});

test("two regions in one deployment are independent", async () => {
  const second = `[[d1_databases]]\nbinding = "EU"\ndatabase_name = "eu"\ndatabase_id = "eu"\nmigrations_dir = "migrations"\n`;
  const config = `${readFileSync("wrangler.toml", "utf8")}\n${second}`
    .replace('database = "DB" }', 'database = "DB" }, { name = "eu", database = "EU" }')
    .replaceAll('"migrations"', JSON.stringify(resolve("migrations")));
  cluster.file("regions.toml", config);
  const both = await Cluster.start({ serverArgs: ["--config", join(cluster.dir, "regions.toml")] });
  try {
    await ScriptedNode.join(both, "home");
    await both.submit({ id: "by-job", job: { Region: "eu" } });
    await both.api("/v1/jobs?region=eu", { Job: both.job({ id: "by-query", job: { Region: "global" } }) });
    await both.submit({ id: "at-home" });
    const idsIn = async (region) => (await both.api(`/v1/jobs?region=${region}`)).map((job) => job.ID);
    expect(await both.api("/v1/regions")).toEqual(["eu", "global"]);
    expect([await idsIn("eu"), await idsIn("global")]).toEqual([["by-job", "by-query"], ["at-home"]]);
    expect(await both.api("/v1/job/by-query?region=eu")).toMatchObject({ Region: "eu" });
    expect(await both.api("/v1/allocations?region=eu")).toEqual([]);
    expect(await both.api("/v1/allocations")).toHaveLength(1);
  } finally {
    await both.stop();
  }
});
