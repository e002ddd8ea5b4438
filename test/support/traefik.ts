import { expect } from "vitest";
import type { Cluster } from "./cluster.ts";
import { freePort } from "./free-port.ts";
import { until } from "./until.ts";

const SERVER = `http
  .createServer((request, reply) => reply.end(
    request.url === "/metrics" ? "visits 1\\n" : process.env.VERSION + " " + process.env.NOMAD_ALLOC_INDEX))
  .listen(process.env.NOMAD_PORT_http, "127.0.0.1")`;

interface WebJob {
  provider: "nomad" | "consul";
  /** Beside those that have Traefik route every path to the service. */
  tags: string[];
  /** More HCL for the group. */
  group?: string;
}

/**
 * Two instances of the service `web`, which answer with their version and index. Traefik has the `shutdown_delay` to
 * hear that one is going, so that is longer than any stall of a busy machine.
 */
export function webJob(version: string, { provider, tags, group = "" }: WebJob) {
  return `job "web" {
    update { min_healthy_time = "1s" }
    group "web" {
      count          = 2
      shutdown_delay = "10s"
      network {
        port "http" {}
      }
      service {
        name     = "web"
        port     = "http"
        provider = "${provider}"
        tags     = ${JSON.stringify(["traefik.enable=true", "traefik.http.routers.web.rule=PathPrefix(`/`)", ...tags])}
        meta { version = "${version}" }
        check {
          type     = "http"
          path     = "/"
          interval = "1s"
          timeout  = "30s"
        }
      }
      ${group}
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
}

/** Asks through Traefik all the while that `deploy` takes a `webJob` from v1 to v2. Gives what Traefik has logged. */
export async function routesThroughUpdate(
  cluster: Cluster,
  providerFlags: string[],
  deploy: (version: string) => Promise<unknown>,
) {
  const address = `127.0.0.1:${await freePort()}`;
  const traefik = cluster.launch([
    "traefik",
    "--global.checkNewVersion=false",
    "--global.sendAnonymousUsage=false",
    `--entryPoints.web.address=${address}`,
    "--providers.providersThrottleDuration=1ms",
    ...providerFlags,
  ]);
  const seen: string[] = [];
  async function ask() {
    const reply = await fetch(`http://${address}`).catch(() => null);
    seen.push(`${reply?.status} ${await reply?.text()}`);
  }
  async function untilServedBy(version: string) {
    const isServed = async () => {
      for (let request = 0; request < 4; request++) await ask();
      return [...new Set(seen.slice(-4))].sort().join() === `200 ${version} 0,200 ${version} 1`;
    };
    await until(`both instances of ${version} answer, and no other`, isServed, 120_000);
  }

  await deploy("v1");
  await untilServedBy("v1");
  seen.length = 0;
  await Promise.all([deploy("v2"), untilServedBy("v2")]);
  expect([...new Set(seen)].sort(), traefik.output).toEqual(["200 v1 0", "200 v1 1", "200 v2 0", "200 v2 1"]);
  return traefik.output;
}
