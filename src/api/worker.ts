import { createApp } from "./app.ts";
import { ROUTES } from "./route-table.ts";

export { Keyring } from "./keyring/keyring.ts";
export { Relay } from "./relay/relay.ts";

export default createApp(ROUTES);
export { Region } from "../region/durable-object.ts";
