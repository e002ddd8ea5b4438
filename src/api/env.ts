import type { DatabaseEnv } from "../store/databases.ts";
import type { RelayPort } from "./relay/port.ts";

/** The bindings in wrangler.toml. Each region's database is found through `REGIONS`. */
export interface Env extends DatabaseEnv {
  readonly REGION: DurableObjectNamespace;
  readonly KEYRING: DurableObjectNamespace;
  readonly RELAY: DurableObjectNamespace<RelayPort>;
  readonly DISKS: R2Bucket;
  /** Only `drover server` has it, as Cloudflare's R2 neither fills up nor shares its room with D1. */
  readonly DISK_ROOM?: Fetcher;
  readonly ASSETS: Fetcher;
  readonly HEARTBEAT_TTL_MS: number;
  /** With it every route needs a token. Without it the Worker answers only on loopback. */
  readonly ROOT_SECRET?: string;
}
