// Stores a service with a scaling policy, for a version that has no autoscaler of its own:
//   npm run build && npx tsx test/stored/make-scaling-fixture.ts NAME

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Cluster } from "../support/cluster.ts";
import { targetValueCheck } from "../support/scaling-policy.ts";
import { ROOT_SECRET } from "./fixtures.ts";
import { requireAnonymous, versionFolder } from "./packing.ts";

const folder = join(versionFolder(process.argv[2]), "scaling");
const Scaling = { Min: 1, Max: 5, Policy: { check: [targetValueCheck("avg_cpu-allocated", { target: 70 })] } };
const Tasks = [{ Name: "main", Driver: "raw_exec", Config: { command: "/bin/sleep", args: ["600"] } }];

const cluster = await Cluster.start({ rootSecret: ROOT_SECRET });
try {
  await cluster.api("/v1/jobs", { Job: { ID: "scaled", TaskGroups: [{ Name: "main", Scaling, Tasks }] } });
  await cluster.api("/v1/job/scaled/scale", { Target: { Group: "main" }, Count: 3 });
  mkdirSync(folder, { recursive: true });
  await cluster.exits(0, "snapshot", "save", join(folder, "region.snap"));
  requireAnonymous(join(folder, "region.snap"), cluster);
  writeFileSync(join(folder, "facts.json"), `${JSON.stringify({ managementToken: cluster.token }, null, 2)}\n`);
} finally {
  await cluster.stop();
}
