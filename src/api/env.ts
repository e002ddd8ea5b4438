import type { DatabaseEnv } from "../store/databases.ts";
import type { RelayPort } from "./relay/port.ts";

/** The bindings in wrangler.toml. Each region's database and bucket are found through `REGIONS`. */
export interface Env extends DatabaseEnv {
  readonly REGION: DurableObjectNamespace;
  readonly KEYRING: DurableObjectNamespace;
  readonly RELAY: DurableObjectNamespace<RelayPort>;
  /** Only `drover server` has it, as Cloudflare's R2 neither fills up nor shares its room with D1. */
  readonly DISK_ROOM?: Fetcher;
  readonly ASSETS: Fetcher;
  readonly HEARTBEAT_TTL_MS: number;
  /** With it every route needs a token. Without it the Worker answers only on loopback. */
  readonly ROOT_SECRET?: string;
  /** The URL at which outside services reach the Worker, if that is not the one that agents use. */
  readonly OIDC_ISSUER?: string;
  /** Not a binding: how often the request has read D1, and the relay that reads for it. Objects have none. */
  readonly invocation?: { queries: number; relayId?: DurableObjectId };
}
