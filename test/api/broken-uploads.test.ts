import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { diskRoute } from "../../src/model/protocol/disks.ts";
import { Cluster } from "../support/cluster.ts";
import { blobFolder, storedBytes } from "../support/stored-bytes.ts";
import { until } from "../support/until.ts";
import { ScriptedNode } from "./scripted-node.ts";

const PART = "x".repeat(100_000);
let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ heartbeatTtl: "10m" });
});

afterAll(() => cluster?.stop());

/** Drains a node from under a migrating disk, which the region then waits for. */
async function wantedDisk(id: string) {
  const node = await ScriptedNode.join(cluster, id, { pool: id });
  await cluster.submit({ id, job: { NodePool: id }, group: { EphemeralDisk: { Migrate: true } } });
  await node.obey();
  const [{ ID }] = await cluster.allocations(id);
  await cluster.api(`/v1/node/${node.id}/drain`, { DrainSpec: { Deadline: -1 } });
  await node.obey();
  return { node, route: diskRoute(node.id, ID) };
}

/** Begins an upload and sends one part. Gives the step that completes it. */
async function sendPart(route: string) {
  const { uploadId } = await cluster.api(`${route}/uploads`, {}, "POST");
  const part = await cluster.api(`${route}/parts/1?upload=${uploadId}`, PART);
  return () => cluster.request(`${route}/complete?upload=${uploadId}`, { parts: [part] }, "POST");
}

async function openRestore() {
  const restore = `/drover/v1/restores/${(await cluster.api("/drover/v1/restores", {}, "POST")).ID}`;
  return { disk: () => `${restore}/disks/${randomUUID()}`, giveUp: () => cluster.api(restore, undefined, "DELETE") };
}

function holdsParts(count: number) {
  return until(`the server holds ${count} parts`, () => storedBytes(cluster) === count * PART.length);
}

test("an upload takes the place of the one before it, and goes with its node", async () => {
  const { node, route } = await wantedDisk("again");
  const completeFirst = await sendPart(route);
  await (await sendPart(route))();
  await sendPart(route);
  await holdsParts(1);
  expect((await completeFirst()).status).toBe(400);

  await cluster.api(`/v1/node/${node.id}/purge`, {});
  await holdsParts(0);
});

test("a restore that is given up leaves nothing, and takes nothing from another", async () => {
  const [first, second] = [await openRestore(), await openRestore()];
  for (const { disk } of [first, second]) {
    await (await sendPart(disk()))();
    await sendPart(disk());
  }
  await holdsParts(4);
  await first.giveUp();
  await holdsParts(2);
  await second.giveUp();
  await holdsParts(0);
});

test("a server that was killed keeps whole disks, and drops parts and stray files", async () => {
  const { disk, giveUp } = await openRestore();
  const whole = disk();
  await (await sendPart(whole))();
  const complete = await sendPart(disk());
  await cluster.kill("server");
  writeFileSync(join(blobFolder(cluster), "ab".repeat(40)), PART);
  await cluster.startServer();

  expect(storedBytes(cluster)).toBe(PART.length);
  expect((await complete()).status).toBe(400);
  expect(await (await cluster.request(`/drover/v1/snapshots/disks/${whole.split("/").at(-1)}`)).text()).toBe(PART);
  await giveUp();
  await holdsParts(0);
});

test("an upload goes when its node falls silent", async () => {
  await cluster.stop();
  cluster = await Cluster.start({ heartbeatTtl: "12s" });
  await sendPart((await wantedDisk("silent")).route);
  await holdsParts(0);
});
