import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { routesThroughUpdate, webJob } from "../support/traefik.ts";

// As with Nomad, an instance is listed a moment before it listens, which is what the retries are for.
const RETRIES = ["traefik.http.routers.web.middlewares=again", "traefik.http.middlewares.again.retry.attempts=3"];

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }, { name: "b" }] });
});
afterAll(() => cluster?.stop());

async function deploy(version: string) {
  const file = cluster.file("web.hcl", webJob(version, { provider: "nomad", tags: RETRIES }));
  const { code, output } = await cluster.nomad("job", "run", file);
  expect(code, output).toBe(0);
}

test("Traefik's Nomad provider routes every request through a rolling update", async () => {
  const provider = [
    `--providers.nomad.endpoint.address=${cluster.url}`,
    "--providers.nomad.exposedByDefault=false",
    "--providers.nomad.refreshInterval=500ms",
  ];
  await routesThroughUpdate(cluster, provider, deploy);
});
