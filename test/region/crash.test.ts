// The real Worker, Durable Object and D1 on workerd, killed without warning while clients write.
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { processTrees, sendSignal } from "../support/processes.ts";
import { until } from "../support/until.ts";

const KILLS = 20;
const CLIENTS = 4;

let cluster: Cluster;
beforeAll(async () => {
  const node = { cpu: 100_000, memory: 100_000 };
  cluster = await Cluster.start({ nodes: ["a", "b"].map((name) => ({ name, ...node })) });
});
afterAll(() => cluster.stop());

/** workerd goes first, so that nothing has the chance to shut it down in good order. */
async function killServer() {
  const { pid: serverPid } = cluster.program("server");
  const children = processTrees(({ pid }) => pid === serverPid).filter(({ pid }) => pid !== serverPid);
  expect(children).not.toEqual([]);
  for (const { pid } of children) sendSignal(pid, "SIGKILL");
  await cluster.kill("server");
}

/** Submits jobs one after another until the server is gone. */
async function keepSubmitting(prefix, acknowledge) {
  for (let serial = 0; ; serial++) {
    const id = `${prefix}-${serial}`;
    const Job = cluster.job({
      id,
      type: "batch",
      script: "true",
      cpu: 1,
      memory: 10,
      group: { EphemeralDisk: { SizeMB: 10 } },
    });
    const reply = await cluster.request("/v1/jobs", { Job }).catch(() => null);
    if (!reply?.ok) return;
    acknowledge(id);
  }
}

test(`${KILLS} kills during submissions lose no acknowledged job and place nothing twice`, async () => {
  const acknowledged = [];
  for (let kill = 0; kill < KILLS; kill++) {
    const goal = acknowledged.length + 1 + (kill % 6);
    let clients = [];
    // The kill comes on the heels of an acknowledgement, with the other clients' requests in flight.
    await new Promise((resolve) => {
      const acknowledge = (id) => acknowledged.push(id) >= goal && resolve();
      clients = Array.from({ length: CLIENTS }, (_, client) => keepSubmitting(`k${kill}c${client}`, acknowledge));
      Promise.all(clients).then(resolve);
    });
    await killServer();
    await Promise.all(clients);
    expect(acknowledged.length).toBeGreaterThanOrEqual(goal);
    await cluster.startServer();
  }

  const jobs = await until("every job has finished", async () => {
    const listed = await cluster.api("/v1/jobs");
    return listed.every((job) => job.Status === "dead") && listed.map((job) => job.ID);
  });
  expect(jobs).toEqual(expect.arrayContaining(acknowledged));

  // A job that landed unacknowledged counts too: each has one allocation, and its task ran once.
  const allocations = await cluster.api("/v1/allocations");
  expect(allocations.map((alloc) => alloc.JobID).sort()).toEqual(jobs.toSorted());
  for (const { ID, JobID } of allocations) expect(cluster.started(JobID).map(({ allocId }) => allocId)).toEqual([ID]);
}, 600_000);
