import { databaseOf } from "../../store/databases.ts";
import { RecordReader } from "../../store/reader.ts";
import { type BoundQuery, readRows } from "../../store/statements.ts";
import { troubleOf } from "../../store/trouble.ts";
import type { Env } from "../env.ts";
import { MAX_DIRECT_QUERIES } from "../limits.ts";
import { objectIn } from "./objects.ts";
import { RegionClient } from "./region-client.ts";
import { noteOverload } from "./shedding.ts";

/** A new view of a region's database, whose index is that of its own first read. */
export function readerOf(env: Env, regionName: string): RecordReader {
  const read = (queries: readonly BoundQuery[]): Promise<object[][]> =>
    send(env, regionName, queries).catch((error: unknown) => {
      if (troubleOf(error) === "overloaded") noteOverload(regionName);
      throw error;
    });
  return new RecordReader(read, () => new RegionClient(env, regionName).counters());
}

/** Cloudflare allows an invocation 1,000 queries. Each call to an object is one of its own, so a relay makes the rest. */
async function send(env: Env, regionName: string, queries: readonly BoundQuery[]): Promise<object[][]> {
  const { invocation } = env;
  if (invocation === undefined || invocation.queries++ < MAX_DIRECT_QUERIES) {
    return readRows(databaseOf(env, regionName), queries);
  }
  invocation.relayId ??= env.RELAY.newUniqueId();
  return objectIn(env, regionName, env.RELAY, invocation.relayId).read(regionName, queries);
}
