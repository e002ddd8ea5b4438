import type { Route } from "./kit/route.ts";
import { agentProtocolRoutes } from "./routes/agent-protocol.ts";

/** Every route that the Worker serves. */
export const ROUTES: readonly Route[] = [
  // One line for each file of routes, in any order.
  ...agentProtocolRoutes,
];
