import { afterEach, expect, test, vi } from "vitest";
import { RegionClient } from "../../src/api/kit/region-client.ts";
import { responseToError } from "../../src/api/kit/serve.ts";
import { shedRead } from "../../src/api/kit/shedding.ts";
import { RETRY_AFTER_SECONDS } from "../../src/model/region-limits.ts";

vi.mock("cloudflare:workers", () => ({ DurableObject: class {} }));
afterEach(() => vi.useRealTimers());

const behind = async () => ({ ok: true, value: {}, index: 1, overloaded: true });
const refusedByCloudflare = () =>
  Promise.reject(Object.assign(new Error("Durable Object is overloaded."), { overloaded: true }));

test.each([
  ["says that it is behind", behind],
  ["is refused by Cloudflare", refusedByCloudflare],
])(
  "once a region %s, the Worker sheds its reads and new jobs for a moment, and nothing else",
  async (name, heartbeat) => {
    vi.useFakeTimers();
    const execute = vi.fn(async () => ({ ok: true, value: {}, index: 1 }));
    const env = {
      REGIONS: [{ name }, { name: "other" }],
      REGION: { idFromName: String, get: () => ({ heartbeat, execute }) },
    };
    const region = new RegionClient(env, name);
    const read = (path, queried?) => () => shedRead(path, env, queried);
    await region.heartbeat("node").catch(() => {});

    const reply = responseToError(await region.execute("registerJob", {}).catch((error) => error));
    expect([reply.status, reply.headers.get("Retry-After")]).toEqual([429, `${RETRY_AFTER_SECONDS}`]);
    expect(read("/v1/jobs")).toThrow(/overloaded/);
    expect(read("/v1/jobs", "other")).not.toThrow();
    expect(read("/drover/v1/agent/:nodeId/disks/:allocId")).not.toThrow();
    await region.execute("stopJob", {});
    await region.execute("reportAllocations", {});
    expect(execute.mock.calls.map(([command]) => command)).toEqual(["stopJob", "reportAllocations"]);

    vi.advanceTimersByTime(RETRY_AFTER_SECONDS * 1000);
    expect(read("/v1/jobs")).not.toThrow();
  },
);
