import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { type Api, ApiFailure } from "../../src/cli/client/api.ts";
import { Lease } from "../../src/cli/commands/var/lease.ts";
import { SECOND_NS } from "../../src/model/job/duration.ts";

setFlagsFromString("--expose-gc");
const collectGarbage: () => void = runInNewContext("gc");

test("a lease ends with its TTL though a renewal hangs and garbage is collected meanwhile", async () => {
  const put = async (_route: string, _body: unknown, _query: unknown, signal?: AbortSignal): Promise<void> => {
    if (signal === undefined) return;
    setImmediate(collectGarbage);
    await once(signal, "abort");
    throw new ApiFailure(0, "no answer");
  };
  const lease = new Lease({ put } as unknown as Api, "leader", { ttl: SECOND_NS, delay: 0 });
  await lease.acquire(undefined);
  expect(await lease.keep(new AbortController().signal)).toBe("it could not be renewed within its TTL");
});
