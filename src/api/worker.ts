import { createApp } from "./app.ts";
import { ROUTES } from "./route-table.ts";

export { Keyring } from "./keyring/keyring.ts";
export { Relay } from "./relay/relay.ts";

// Only `fetch`: the runtime offers every function of this object for RPC.
export default { fetch: createApp(ROUTES).fetch };
export { Region } from "../region/durable-object.ts";
