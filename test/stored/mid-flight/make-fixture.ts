// Stores a region in the middle of a drain, a rebalance, a canary and a queue, for every later version to finish:
//   npm run build && npx tsx test/stored/mid-flight/make-fixture.ts [NAME]
// NAME is as for ../make-fixtures.ts, which must run first. For an earlier version, copy test/stored into its checkout.

import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Cluster } from "../../support/cluster.ts";
import { packServer, requireAnonymous, versionFolder } from "../packing.ts";
import { PacedNodes } from "./paced-nodes.ts";
import { readRegion } from "./readings.ts";
import { drain, queue, rebalance, services } from "./scenes.ts";

const folder = join(versionFolder(process.argv[2]), "mid-flight");

const cluster = await Cluster.start({ heartbeatTtl: "1h" });
try {
  const nodes = new PacedNodes(cluster);
  const stage = { cluster, nodes };
  const facts = { rebalance: await rebalance(stage), drain: await drain(stage), queue: await queue(stage) };
  await services(stage);

  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  await cluster.exits(0, "snapshot", "save", join(folder, "region.snap"));
  const fresh = await readRegion(cluster, nodes);
  await cluster.kill("server");
  packServer(cluster, folder);

  // What time alone will make of it.
  await cluster.startServer();
  await cluster.api("/v1/system/gc", {});
  const collected = await readRegion(cluster, nodes);

  writeFileSync(join(folder, "readings.json.gz"), gzipSync(JSON.stringify({ fresh, collected })));
  for (const name of readdirSync(folder)) requireAnonymous(join(folder, name), cluster);
  writeFileSync(join(folder, "facts.json"), `${JSON.stringify({ ...facts, nodesMemory: nodes.memory }, null, 2)}\n`);
} finally {
  await cluster.stop();
}
