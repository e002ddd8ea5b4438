import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { freePort } from "../support/free-port.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }, { name: "b" }] });
});
afterAll(() => cluster?.stop());

const SERVER = `http
  .createServer((_, reply) => reply.end(process.env.VERSION + " " + process.env.NOMAD_ALLOC_INDEX))
  .listen(process.env.NOMAD_PORT_http, "127.0.0.1")`;

// As with Nomad, an instance is listed a moment before it listens, which is what the retries are for.
const jobFile = (version: string) => `job "web" {
  update { min_healthy_time = "1s" }
  group "web" {
    count          = 2
    shutdown_delay = "3s"
    network {
      port "http" {}
    }
    service {
      name     = "web"
      port     = "http"
      provider = "nomad"
      tags = [
        "traefik.enable=true",
        "traefik.http.routers.web.rule=PathPrefix(\`/\`)",
        "traefik.http.routers.web.middlewares=again",
        "traefik.http.middlewares.again.retry.attempts=3",
      ]
      check {
        type     = "http"
        path     = "/"
        interval = "1s"
        timeout  = "10s"
      }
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

async function deploy(version: string) {
  const { code, output } = await cluster.nomad("job", "run", cluster.file("web.hcl", jobFile(version)));
  expect(code, output).toBe(0);
}

test("Traefik's Nomad provider routes every request through a rolling update", async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const traefik = cluster.launch([
    "traefik",
    "--global.checkNewVersion=false",
    "--global.sendAnonymousUsage=false",
    `--entryPoints.web.address=${address}`,
    `--providers.nomad.endpoint.address=${cluster.url}`,
    "--providers.nomad.exposedByDefault=false",
    "--providers.nomad.refreshInterval=250ms",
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
});
