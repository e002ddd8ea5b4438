import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start();
});

afterAll(() => cluster?.stop());

test("the root and deep links lead to the console, under its security policy", async () => {
  for (const path of ["/", "/ui", "/ui/jobs/site.css@default", "/ui/allocations/0a1b"]) {
    const reply = await cluster.request(path);
    expect(reply.headers.get("Content-Type")).toBe("text/html; charset=utf-8");
    expect(reply.headers.get("Content-Security-Policy")).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(await reply.text()).toContain('src="/ui/static/main.js"');
  }
});

test("only the console's own files are served", async () => {
  expect((await cluster.request("/ui/static/main.js")).headers.get("Content-Type")).toContain("text/javascript");
  for (const file of ["absent.js", "", "..%2Fworker%2Fworker.js"]) {
    expect((await cluster.request(`/ui/static/${file}`)).status).toBe(404);
  }
});

test("the map counts like allocations, and leaves those of other namespaces nameless", async () => {
  const nodes = cluster.file("nodes.json", JSON.stringify([{ name: "only", cpu: 1000, memory: 2000 }]));
  cluster.launch([...DROVER, "fleet", "--server", cluster.url, "--file", nodes]);
  await cluster.api("/v1/namespace", { Name: "other" });
  await cluster.submit({ count: 4, cpu: 300, memory: 100 });

  const map = await until("three run", async () => {
    const reply = await cluster.api("/drover/v1/map?namespace=*");
    return reply.Nodes[0]?.Stacks.join() === "0,running,3" && reply;
  });
  expect(map.Nodes).toMatchObject([{ Name: "only", CPU: 1000, MemoryMB: 2000 }]);
  expect(map.Shapes).toEqual([{ Namespace: "default", JobID: "app", Group: "main", CPU: 300, MemoryMB: 100 }]);
  expect(map.Concerns).toMatchObject([
    { Kind: "blocked", JobID: "app", Count: 1, Reason: expect.stringMatching(/cpu/i) },
  ]);

  const narrowed = await cluster.api("/drover/v1/map?namespace=other");
  expect(narrowed.Shapes).toEqual([{ Namespace: "", JobID: "", Group: "", CPU: 300, MemoryMB: 100 }]);
  expect(narrowed.Concerns).toEqual([]);
});
