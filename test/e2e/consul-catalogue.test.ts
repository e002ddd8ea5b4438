import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { freePort } from "../support/free-port.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
let consul: string;
let prometheus: string;

const SERVER = `http
  .createServer((request, reply) => reply.end(
    request.url === "/metrics" ? "visits 1\\n" : process.env.VERSION + " " + process.env.NOMAD_ALLOC_INDEX))
  .listen(process.env.NOMAD_PORT_http, "127.0.0.1")`;

// There is no retry middleware, so Traefik must hear of each instance in time.
const jobFile = (version: string) => `job "web" {
  update { min_healthy_time = "1s" }
  group "web" {
    count          = 2
    shutdown_delay = "2s"
    network {
      port "http" {}
    }
    service {
      name = "web"
      port = "http"
      tags = ["metrics", "traefik.enable=true", "traefik.http.routers.web.rule=PathPrefix(\`/\`)"]
      meta { version = "${version}" }
      check {
        type     = "http"
        path     = "/"
        interval = "1s"
        timeout  = "10s"
      }
    }
    service {
      name = "untagged"
      port = "http"
    }
    task "server" {
      driver = "raw_exec"
      env { VERSION = "${version}" }
      config {
        command = "${process.execPath}"
        args    = ["-e", ${JSON.stringify(SERVER)}]
      }
    }
  }
}`;

const deploy = (version: string) => cluster.exits(0, "job", "run", cluster.file("web.hcl", jobFile(version)));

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
  const address = `127.0.0.1:${await freePort()}`;
  const traefik = cluster.launch([
    "traefik",
    "--global.checkNewVersion=false",
    "--global.sendAnonymousUsage=false",
    `--entryPoints.web.address=${address}`,
    `--providers.consulCatalog.endpoint.address=${consul}`,
    "--providers.consulCatalog.exposedByDefault=false",
    "--providers.consulCatalog.watch=true",
    "--providers.providersThrottleDuration=1ms",
  ]);
  const seen: string[] = [];
  async function ask() {
    const reply = await fetch(`http://${address}`).catch(() => null);
    seen.push(`${reply?.status} ${await reply?.text()}`);
  }
  async function untilServedBy(version: string) {
    await until(`both instances of ${version} answer, and no other`, async () => {
      for (let request = 0; request < 4; request++) await ask();
      return [...new Set(seen.slice(-4))].sort().join() === `200 ${version} 0,200 ${version} 1`;
    });
  }

  await deploy("v1");
  await untilServedBy("v1");
  seen.length = 0;
  await Promise.all([deploy("v2"), untilServedBy("v2")]);
  expect([...new Set(seen)].sort(), traefik.output).toEqual(["200 v1 0", "200 v1 1", "200 v2 0", "200 v2 1"]);
  expect(traefik.output).not.toMatch(/ERR/);
});

test("Prometheus's consul_sd_configs finds the tagged instances, and scrapes them", async () => {
  await deploy("v2");
  const instances: Json[] = await cluster.api("/v1/service/web");
  const targets = await until("two targets of v2 are up, and there is no other", async () => {
    const reply: Json = await (await fetch(`http://${prometheus}/api/v1/targets`)).json();
    const active: Json[] = reply.data.activeTargets;
    const isWanted = ({ health, discoveredLabels }: Json) =>
      health === "up" && discoveredLabels.__meta_consul_service_metadata_version === "v2";
    return active.length === 2 && active.every(isWanted) && active;
  });
  for (const { ID, Address, Port } of instances) {
    expect(targets.map(({ discoveredLabels }) => discoveredLabels)).toContainEqual(
      expect.objectContaining({
        __address__: `${Address}:${Port}`,
        __meta_consul_service: "web",
        __meta_consul_service_id: ID,
        __meta_consul_dc: "dc1",
        __meta_consul_health: "passing",
        __meta_consul_node: expect.stringMatching(/^[ab]$/),
      }),
    );
  }
  expect(instances).toHaveLength(2);
});
