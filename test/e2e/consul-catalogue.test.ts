import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { freePort } from "../support/free-port.ts";
import { routesThroughUpdate, webJob } from "../support/traefik.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
let consul: string;
let prometheus: string;

const UNTAGGED = 'service {\n name = "untagged"\n port = "http"\n }';

// There is no retry middleware, so Traefik must hear of each instance in time.
function deploy(version: string) {
  const job = webJob(version, { provider: "consul", tags: ["metrics"], group: UNTAGGED });
  return cluster.exits(0, "job", "run", cluster.file("web.hcl", job));
}

beforeAll(async () => {
  const port = await freePort();
  consul = `127.0.0.1:${port}`;
  cluster = await Cluster.start({ nodes: [{ name: "a", args: ["--consul-api-port", `${port}`] }, { name: "b" }] });

  // It starts first, so that it must follow the catalogue through all that the tests do.
  prometheus = `127.0.0.1:${await freePort()}`;
  const discovery = { server: consul, tags: ["metrics"], refresh_interval: "1s" };
  const scrape = { job_name: "services", scrape_interval: "1s", consul_sd_configs: [discovery] };
  cluster.launch([
    "prometheus",
    `--config.file=${cluster.file("prometheus.yml", JSON.stringify({ scrape_configs: [scrape] }))}`,
    `--storage.tsdb.path=${cluster.dir}/prometheus`,
    `--web.listen-address=${prometheus}`,
  ]);
});
afterAll(() => cluster?.stop());

test("Traefik's consulCatalog provider routes every request through a rolling update", async () => {
  const provider = [
    `--providers.consulCatalog.endpoint.address=${consul}`,
    "--providers.consulCatalog.exposedByDefault=false",
    "--providers.consulCatalog.watch=true",
  ];
  expect(await routesThroughUpdate(cluster, provider, deploy)).not.toMatch(/ERR/);
});

test("Prometheus's consul_sd_configs finds the tagged instances, and scrapes them", async () => {
  await deploy("v2");
  const instances: Json[] = await cluster.api("/v1/service/web");
  // Prometheus takes in changes only every few seconds, so it may still have an instance from before its first check.
  const targets = await until("two targets of v2 are up and passing, and there is no other", async () => {
    const reply: Json = await (await fetch(`http://${prometheus}/api/v1/targets`)).json();
    const active: Json[] = reply.data.activeTargets;
    const isWanted = ({ health, discoveredLabels }: Json) =>
      health === "up" &&
      discoveredLabels.__meta_consul_health === "passing" &&
      discoveredLabels.__meta_consul_service_metadata_version === "v2";
    return active.length === 2 && active.every(isWanted) && active;
  });
  for (const { ID, Address, Port } of instances) {
    expect(targets.map(({ discoveredLabels }) => discoveredLabels)).toContainEqual(
      expect.objectContaining({
        __address__: `${Address}:${Port}`,
        __meta_consul_service: "web",
        __meta_consul_service_id: ID,
        __meta_consul_dc: "dc1",
        __meta_consul_node: expect.stringMatching(/^[ab]$/),
      }),
    );
  }
  expect(instances).toHaveLength(2);
});
