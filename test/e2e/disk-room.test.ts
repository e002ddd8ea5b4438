import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, mkdirSync, statfsSync, statSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { DISK_PART_BYTES } from "../../src/model/protocol/disks.ts";
import { allocationOnce, allocPath, eventMessages, linesIn, MS } from "../agent/sketches.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { blobFolder, storedBytes } from "../support/stored-bytes.ts";
import { until } from "../support/until.ts";

const MB = 2 ** 20;
const SERVER_MB = 100;
const SMALL_NODE_MB = 30;

let cluster: Cluster;
const mounts: string[] = [];

function mountSmall(name: string, megabytes: number) {
  const folder = join(cluster.dir, name);
  mkdirSync(folder, { recursive: true });
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${megabytes}m`, "none", folder]);
  mounts.push(folder);
}

beforeAll(async () => {
  cluster = await Cluster.start();
  await cluster.kill("server");
  mountSmall("server", SERVER_MB);
  mountSmall("small", SMALL_NODE_MB);
  await cluster.startServer();
  for (const name of ["a", "b", "small"]) await cluster.startAgent({ name, pool: name, args: ["--disk", "9000"] });
});

afterAll(async () => {
  for (const folder of mounts) execFileSync("umount", ["--lazy", folder]);
  await cluster?.stop();
});

/** The first run fills the disk, and each notes how much it then holds. */
function submit(id: string, pool: string, megabytes: number) {
  const fill = `[ -e ${cluster.dir}/${id} ] || head -c ${megabytes}M /dev/urandom > local/blob`;
  const script = `${fill}; cat local/blob | wc -c >> ${cluster.dir}/${id}; exec sleep 600`;
  const ReschedulePolicy = { Delay: 5000 * MS, DelayFunction: "constant", Unlimited: true };
  return cluster.submit({
    id,
    script,
    job: { NodePool: pool },
    group: { EphemeralDisk: { Migrate: true }, ReschedulePolicy },
  });
}

async function megabytesAtRun(id: string, run: number) {
  return Number(await until(`${id} has run ${run} times`, () => linesIn(cluster, id)[run - 1], 120_000)) / MB;
}

function freeOnServer() {
  const { bavail, bsize } = statfsSync(join(cluster.dir, "server"));
  return bavail * bsize;
}

const nothingIsStored = () => until("the server holds no disk", () => storedBytes(cluster) === 0);

test("disks that the server has no room for fail alone and visibly, and their sources keep them", async () => {
  const jobs = ["one", "two", "three"];
  for (const id of jobs) await submit(id, "a", SERVER_MB);
  for (const id of jobs) await megabytesAtRun(id, 1);

  let leastFree = freeOnServer();
  const watch = setInterval(() => {
    leastFree = Math.min(leastFree, freeOnServer());
  }, 2);
  try {
    for (const id of jobs) await submit(id, "b", SERVER_MB);
    for (const id of jobs) expect(await megabytesAtRun(id, 2)).toBe(0);
  } finally {
    clearInterval(watch);
  }
  expect(leastFree).toBeGreaterThan(16 * MB);

  for (const id of jobs) {
    const source = await allocationOnce(cluster, id, "complete");
    const events = async () => eventMessages(await cluster.api(`/v1/allocation/${source.ID}`));
    await eventually(events).toMatch(/Cannot send the disk: .*no space left on the server/);
    expect(statSync(allocPath(cluster, source, "main/local/blob")).size).toBe(SERVER_MB * MB);
  }
  await nothingIsStored();
});

test("a node with no room for a disk fails its allocation, and the next one gets the disk whole", async () => {
  await submit("large", "a", 40);
  await megabytesAtRun("large", 1);
  await submit("large", "small", 40);
  expect(eventMessages(await allocationOnce(cluster, "large", "failed"))).toContain("no space left on this node");

  await submit("large", "b", 40);
  expect(await megabytesAtRun("large", 2)).toBe(40);
  await nothingIsStored();
});

/** Begins the upload of a restore's disk, and gives the path of each part. */
async function beginUpload() {
  const { ID } = await cluster.api("/drover/v1/restores", {}, "POST");
  const route = `/drover/v1/restores/${ID}/disks/${randomUUID()}`;
  const { uploadId } = await cluster.api(`${route}/uploads`, {}, "POST");
  return (part: number) => `${route}/parts/${part}?upload=${uploadId}`;
}

test("parts that break off take no room, not even in files without a name", async () => {
  const pathOf = await beginUpload();
  const before = freeOnServer();
  for (const part of [1, 2, 3]) {
    const link = connect(Number(new URL(cluster.url).port), "127.0.0.1");
    link.write(`PUT ${pathOf(part)} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: ${DISK_PART_BYTES}\r\n\r\n`);
    await once(link.end(Buffer.alloc(DISK_PART_BYTES - 1)).resume(), "close");
  }
  await eventually(() => before - freeOnServer()).toBeLessThan(8 * MB);
});

test("a restore's disk is refused likewise", async () => {
  const pathOf = await beginUpload();
  const sendAll = async () => {
    for (let part = 1; part * DISK_PART_BYTES < SERVER_MB * MB; part++) {
      await cluster.api(pathOf(part), "x".repeat(DISK_PART_BYTES));
    }
  };
  await expect(sendAll()).rejects.toThrow(/507: no space left on the server/);
  await nothingIsStored();
});

test("a server whose data directory was filled by parts starts, and has its room back", async () => {
  await cluster.kill("server");
  const fill = () => appendFileSync(join(blobFolder(cluster), "ab".repeat(40)), Buffer.alloc(SERVER_MB * MB));
  expect(fill).toThrow(/ENOSPC/);
  await cluster.startServer();
  expect(storedBytes(cluster)).toBe(0);
  await cluster.submit({ id: "after", job: { NodePool: "b" } });
  await cluster.runsOn(["b"], "after");
});
