import { expect, onTestFinished, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";

test("in a large cluster, nodes are grouped by reason even if their amounts differ", async () => {
  const cluster = await Cluster.start();
  onTestFinished(() => cluster.stop());
  const nodes = Array.from({ length: 40 }, (_, index) => {
    const pool = index < 30 ? "default" : "other";
    return { name: `n${index}`, datacenter: "dc1", pool, meta: {}, cpu: 1000, memory: 300 + index };
  });
  const file = cluster.file("nodes.json", JSON.stringify(nodes));
  cluster.launch([...DROVER, "fleet", "--server", cluster.url, "--file", file]);
  await until("all have joined", async () => (await cluster.api("/v1/nodes")).length === nodes.length);
  await cluster.submit({ memory: 500 });

  const grouped = await cluster.exits(0, "job", "explain", "app");
  expect(grouped).toMatch(/30 nodes: n0, n1, n2, n3, n4 and 25 more\n +- memory: needs 500 MB, has 300.*on n0/);
  expect(grouped).toMatch(/10 nodes: n30, .*\n +- node pool is other/);
  expect(await cluster.exits(0, "job", "explain", "--verbose", "app")).toMatch(
    /n17\n +- memory: needs 500 MB, has 317/,
  );
});
