import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, expect, test } from "vitest";
import { headOf } from "../../src/api/reads/events.ts";
import type { Change } from "../../src/model/records.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { allocationOnce, allocPath } from "./sketches.ts";

const SECOND = 1e9;

let cluster: Cluster;
/** What each check is answered, by its path. Any other gets a 500. */
const statuses = new Map<string, number>();
const checked = createServer(({ url = "" }, reply) => reply.writeHead(statuses.get(url) ?? 500).end());

beforeAll(async () => {
  await once(checked.listen(0, "127.0.0.1"), "listening");
  cluster = await Cluster.start({ nodes: [{ name: "a" }] });
});
afterAll(async () => {
  await cluster?.stop();
  checked.close().closeAllConnections();
});

/** Each of its two instances is tagged with its index, and is checked at `/NAME/INDEX`. */
async function submit(Name: string, Provider: string) {
  const Checks = [{ Type: "http", Path: `/${Name}/\${NOMAD_ALLOC_INDEX}`, Interval: SECOND, Timeout: 30 * SECOND }];
  const Value = (checked.address() as AddressInfo).port;
  const Networks = [{ ReservedPorts: [{ Label: "http", Value, IgnoreCollision: true }] }];
  const Services = [{ Name, Provider, PortLabel: "http", Tags: ["i${NOMAD_ALLOC_INDEX}"], Checks }];
  await cluster.submit({ id: Name, count: 2, group: { Networks, Services } });
  await until("both are registered", async () => (await tagsAt(`/v1/service/${Name}?all=true`)) === "i0,i1");
}

async function tagsAt(path: string) {
  const instances: Json[] = await cluster.api(path);
  return instances
    .flatMap(({ Tags }) => Tags)
    .sort()
    .join();
}

test("under Consul's provider, an instance is handed out only while its check passes", async () => {
  await submit("web", "consul");
  const EmbeddedTmpl = [
    '{{ range service "web" }}{{ .Tags }}{{ end }}',
    '{{ range nomadService "web" }}{{ .Tags }}{{ end }}',
    '{{ range services }}{{ if eq .Name "web" }}{{ .Tags }}{{ end }}{{ end }}',
    '{{ len (service "web|any") }}',
  ].join(" ");
  const Templates = [{ EmbeddedTmpl, DestPath: "local/seen", ChangeMode: "noop", Wait: { Min: 1e7, Max: 1e8 } }];
  await cluster.submit({ id: "client", task: { Templates } });
  const seen = allocPath(cluster, await allocationOnce(cluster, "client", "running"), "main/local/seen");
  const renders = (text: string) => until(`the template has "${text}"`, () => readFileSync(seen, "utf8") === text);

  await renders("   2");
  expect(await cluster.api("/v1/service/web")).toEqual([]);
  expect(await cluster.api("/v1/services")).toEqual([]);
  expect(JSON.stringify(await cluster.exits(1, "service", "info", "web"))).toContain("passes its checks");
  expect(JSON.stringify(await cluster.exits(0, "service", "info", "--all", "web"))).toContain("not passing");
  expect(JSON.stringify(await cluster.exits(0, "service", "list", "--all"))).toContain("i0, i1");

  statuses.set("/web/0", 200);
  await renders("[i0] [i0] [i0] 2");
  const paths = ["service/web", "service/web?per_page=1", "job/web/services"];
  const choices = [..."abcdef"].map((key) => `service/web?choose=1|${key}`);
  for (const path of [...paths, ...choices]) expect([path, await tagsAt(`/v1/${path}`)]).toEqual([path, "i0"]);
  const hidden = (await cluster.api("/v1/service/web?all=true")).find(({ Healthy }: Json) => !Healthy);
  expect(await cluster.api(`/v1/allocation/${hidden.AllocID}/services`)).toEqual([]);

  const index = (await cluster.request("/v1/service/web")).headers.get("X-Nomad-Index");
  const waiting = tagsAt(`/v1/service/web?index=${index}&wait=10m`);
  statuses.delete("/web/0");
  expect(await waiting).toBe("");
  await renders("   2");
});

test("an instance whose check only warns is still handed out", async () => {
  statuses.set("/busy/0", 429);
  await submit("busy", "consul");
  await until("it is listed", async () => (await tagsAt("/v1/service/busy")) === "i0");
  statuses.delete("/busy/0");
  await until("it is hidden", async () => (await tagsAt("/v1/service/busy")) === "");
});

test("under Nomad's provider, an instance is listed whatever its check says", async () => {
  await submit("plain", "nomad");
  expect(await cluster.api("/v1/service/plain")).toMatchObject([{ Healthy: false }, { Healthy: false }]);
  expect(JSON.stringify(await cluster.api("/v1/services"))).toContain("plain");
});

test("the event stream announces an instance as it appears to discovery, and as it goes", () => {
  const [hidden, shown] = [false, true].map((healthy) => ({ provider: "consul", healthy }));
  const eventOf = (previous?: object, record?: object) =>
    headOf({ kind: "service", previous, record: record ?? previous, deleted: !record } as Change)?.Type;
  const life = [undefined, hidden, shown, hidden, undefined];
  const events = life.slice(1).map((record, step) => eventOf(life[step], record));
  expect(events).toEqual([undefined, "ServiceRegistration", "ServiceDeregistration", undefined]);
  expect(eventOf(shown)).toBe("ServiceDeregistration");
});
