import { createApp } from "./app.ts";
import type { Env } from "./env.ts";
import { discardBody } from "./kit/request-body.ts";
import { ROUTES } from "./route-table.ts";

export { Keyring } from "./keyring/keyring.ts";
export { Relay } from "./relay/relay.ts";

const app = createApp(ROUTES);

async function fetch(request: Request, env: Env, context: ExecutionContext): Promise<Response> {
  const response = await app.fetch(request, { ...env, invocation: { queries: 0 } }, context);
  await discardBody(request);
  return response;
}

// Only `fetch`: the runtime offers every function of this object for RPC.
export default { fetch };
export { Region } from "../region/durable-object.ts";
