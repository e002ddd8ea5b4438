import type { Route } from "./kit/route.ts";
import { agentProtocolRoutes } from "./routes/agent-protocol.ts";
import { lookupRoutes } from "./routes/lookup.ts";
import { serviceRoutes } from "./routes/services.ts";
import { variableRoutes } from "./routes/variables.ts";

/** Every route that the Worker serves. */
export const ROUTES: readonly Route[] = [
  // One line for each file of routes, in any order.
  ...agentProtocolRoutes,
  ...lookupRoutes,
  ...serviceRoutes,
  ...variableRoutes,
];
