import { databaseOf } from "../../store/databases.ts";
import { RecordReader } from "../../store/reader.ts";
import type { Env } from "../env.ts";
import { RegionClient } from "./region-client.ts";

/** A new view of a region's database, whose index is that of its own first read. */
export function readerOf(env: Env, regionName: string): RecordReader {
  return new RecordReader(databaseOf(env, regionName), () => new RegionClient(env, regionName).counters());
}
