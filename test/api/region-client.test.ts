import { expect, test, vi } from "vitest";
import { RegionClient } from "../../src/api/kit/region-client.ts";
import { OBJECT_ERRORS } from "../strict/cloudflare.ts";

vi.stubGlobal("scheduler", { wait: async () => {} });
vi.spyOn(console, "error").mockImplementation(() => {});

const RESET = new Error("Durable Object reset because its code was updated.");
const RESTARTING = { ok: false, status: 503, message: "restarting" };
const DONE = { ok: true, value: {}, index: 7 };

/** A region that gives these outcomes in turn, and then the last one for ever. */
function regionThat(...outcomes) {
  const send = vi.fn(async () => {
    const outcome = outcomes.length > 1 ? outcomes.shift() : outcomes[0];
    if (outcome instanceof Error) throw outcome;
    return outcome;
  });
  const REGION = { idFromName: (name) => name, get: () => ({ execute: send, waitForChange: send, poll: send }) };
  return { client: new RegionClient({ REGION, REGIONS: [{ name: "global" }] }, "global"), send };
}

test("a repeatable write rides out a restart", async () => {
  const { client } = regionThat(RESET, RESTARTING, DONE);
  await client.execute("reportAllocations", { nodeId: "n", reports: [] });
  expect(client.index).toBe(7);
});

test("a write that must not happen twice is sent once, and its caller is told that its fate is unknown", async () => {
  const { client, send } = regionThat(RESET, DONE);
  const forced = client.execute("forcePeriodic", { namespace: "default", jobId: "cron" });
  await expect(forced).rejects.toMatchObject({ status: 503, message: expect.stringContaining("may or may not") });
  expect(send).toHaveBeenCalledOnce();
});

test("a blocking query ends without an error if the region stays away", async () => {
  await expect(regionThat(RESET).client.waitForChange(["job"], 1, 1000)).resolves.toBe(true);
});

test("an overloaded region is not asked again", async () => {
  const { client, send } = regionThat(Object.assign(new Error("Durable Object is overloaded."), { overloaded: true }));
  await expect(client.waitForChange(["job"], 1, 1000)).rejects.toMatchObject({ status: 429 });
  expect(send).toHaveBeenCalledOnce();
});

test("a region that runs out of memory may have made the write, and is not asked again", async () => {
  const { client, send } = regionThat(Object.assign(new Error(), OBJECT_ERRORS.outOfMemory), DONE);
  const reported = client.execute("reportAllocations", { nodeId: "n", reports: [] });
  await expect(reported).rejects.toMatchObject({ status: 503, message: expect.stringContaining("may or may not") });
  expect(send).toHaveBeenCalledOnce();
});

test("an error of the region's own code is not met twice", async () => {
  const bug = Object.assign(new TypeError("undefined is not a function"), { remote: true });
  const { client, send } = regionThat(bug, DONE);
  await expect(client.execute("reportAllocations", { nodeId: "n", reports: [] })).rejects.toBe(bug);
  expect(send).toHaveBeenCalledOnce();
});

test("a poll that a restart has failed is left to its agent", async () => {
  const { client, send } = regionThat(RESET, DONE);
  await expect(client.poll("n", { known: {}, nodeRevision: 1, watches: {} })).rejects.toMatchObject({ status: 503 });
  expect(send).toHaveBeenCalledOnce();
});
