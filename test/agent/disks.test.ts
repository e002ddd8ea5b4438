import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { unmountBelow } from "../support/processes.ts";
import { until } from "../support/until.ts";
import { allocationOnce, allocPath, eventMessages, linesIn } from "./sketches.ts";

const BREAK_AFTER_BYTES = 5_000_000;

let cluster: Cluster;
const breaks = { upload: 0, download: 0 };
const sockets = new Set<Socket>();

/** Passes connections on to the server, but cuts the first large one in each direction. */
const flakyLink = createServer((agent) => {
  const server = connect(Number(new URL(cluster.url).port), "127.0.0.1");
  for (const [from, to, direction] of [
    [agent, server, "upload"],
    [server, agent, "download"],
  ] as const) {
    sockets.add(from);
    from.pipe(to);
    from.on("error", () => {}).on("close", () => to.destroy());
    from.on("data", () => {
      if (from.bytesRead < BREAK_AFTER_BYTES || breaks[direction] > 0) return;
      breaks[direction] += 1;
      from.destroy();
    });
  }
});

beforeAll(async () => {
  cluster = await Cluster.start();
  await once(flakyLink.listen(0, "127.0.0.1"), "listening");
  const args = ["--server", `http://127.0.0.1:${(flakyLink.address() as AddressInfo).port}`];
  await Promise.all(["a", "b"].map((name) => cluster.startAgent({ name, pool: name, args })));
});

afterAll(async () => {
  await cluster?.stop();
  for (const socket of sockets) socket.destroy();
  flakyLink.close();
});

/** Each run fills its disk if it is empty, and then notes a checksum of what is there. */
function submit(id: string, pool: string, disk: object, { megabytes = 1, version = "1" } = {}) {
  const fill = `head -c ${megabytes}000000 /dev/urandom > ../alloc/data/big; echo $$ > local/small; ln -s /etc local/link`;
  const describe = "echo $(cat ../alloc/data/big local/small | cksum) $(readlink local/link) $(ls -I api.sock secrets)";
  const script = `[ -e local/small ] || { ${fill}; }; ${describe} >> ${cluster.dir}/${id}; touch secrets/key; exec sleep 600`;
  return cluster.submit({
    id,
    script,
    job: { NodePool: pool },
    group: { EphemeralDisk: disk },
    task: { Env: { version } },
  });
}

function runs(id: string, count: number) {
  return until(`${id} has run ${count} times`, () => linesIn(cluster, id).length === count && linesIn(cluster, id));
}

test("a sticky disk passes to the next allocation on its node", async () => {
  await submit("sticky", "a", { Sticky: true });
  await runs("sticky", 1);
  await submit("sticky", "a", { Sticky: true }, { version: "2" });
  const [before, after] = await runs("sticky", 2);
  expect(after).toBe(before);
});

test("a migrating disk of several parts arrives whole, without secrets, over a link that breaks", async () => {
  await submit("moving", "a", { Migrate: true }, { megabytes: 40 });
  await runs("moving", 1);
  await submit("moving", "b", { Migrate: true }, { megabytes: 40 });
  const [before, after] = await runs("moving", 2);
  expect(before).toMatch(/^\d+ 400000\d\d \/etc$/);
  expect(after).toBe(before);
  expect(breaks).toEqual({ upload: 1, download: 1 });
  await cluster.runsOn(["b"], "moving");
});

test("what a task wrote outlives updates that rename the task, on one node and across two", async () => {
  const script = `echo $NOMAD_TASK_NAME >> local/ledger; echo $(cat local/ledger) >> ${cluster.dir}/renamed; exec sleep 600`;
  const steps = [
    ["main", "a"],
    ["second", "a"],
    ["third", "b"],
    ["main", "b"],
  ];
  for (const [position, [Name, NodePool]] of steps.entries()) {
    const group = { EphemeralDisk: { Migrate: true } };
    await cluster.submit({ id: "renamed", script, job: { NodePool }, group, task: { Name } });
    await runs("renamed", position + 1);
  }
  expect(linesIn(cluster, "renamed")).toEqual(["main", "second", "third", "main main"]);
  await until("an event names what is unused", async () =>
    eventMessages(await allocationOnce(cluster, "renamed", "running")).includes(
      "No task uses second/local, third/local",
    ),
  );
});

test("a disk that has vanished is not passed off as an empty one", async () => {
  await submit("vanished", "a", { Migrate: true });
  await runs("vanished", 1);
  const folder = allocPath(cluster, await allocationOnce(cluster, "vanished", "running"));
  unmountBelow(folder);
  rmSync(folder, { recursive: true });
  await submit("vanished", "b", { Migrate: true });
  await until("the successor says so", async () => {
    const successor = (await cluster.allocations("vanished")).find(({ NodeName }) => NodeName === "b");
    return eventMessages(successor).includes("Starting with an empty disk");
  });
});

test("only a disk that the region waits for can be uploaded", async () => {
  await submit("staying", "a", { Migrate: true });
  const { ID, NodeID } = await allocationOnce(cluster, "staying", "running");
  const statusOf = async (node: string, path: string, method: string) =>
    (await cluster.request(`/drover/v1/agent/${node}/disks/${path}`, undefined, method)).status;
  expect(await statusOf(NodeID, `${ID}/uploads`, "POST")).toBe(409);
  expect(await statusOf(randomUUID(), `${ID}/uploads`, "POST")).toBe(404);
  expect(await statusOf(NodeID, "..%2Fother/uploads", "POST")).toBe(400);
  expect(await statusOf(NodeID, ID, "GET")).toBe(404);
});
