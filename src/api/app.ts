import { Hono } from "hono";
import { serveConsole } from "./console-pages.ts";
import type { Env } from "./env.ts";
import { methodsOf, type Route } from "./kit/route.ts";
import { SectionRouter } from "./kit/section-router.ts";
import { responseToError, serve, turnAway } from "./kit/serve.ts";

export function createApp(routes: readonly Route[]): Hono<{ Bindings: Env }> {
  const app = new Hono<{ Bindings: Env }>({ router: new SectionRouter() });
  // The console's files hold nothing of the cluster, and someone without a token needs them to sign in.
  app.get("/", (context) => context.redirect(`/ui/${new URL(context.req.url).search}`));
  app.get("/ui/*", serveConsole);
  for (const path of [...new Set(routes.map((route) => route.path))].sort(mostSpecificFirst)) {
    for (const route of routes.filter((each) => each.path === path)) {
      app.on(methodsOf(route), path, (context) => serve(route, context));
    }
    app.all(path, (context) => turnAway(context, 405, "Invalid method"));
  }
  app.notFound((context) => turnAway(context, 404, `Drover has no route ${context.req.path}`));
  app.onError(responseToError);
  return app;
}

/** `/v1/node/pools` before `/v1/node/:id`, and `/v1/job/:id/plan` before `/v1/job/:id`. */
function mostSpecificFirst(a: string, b: string): number {
  const fixedLength = (path: string): number => (path.includes(":") ? path.indexOf(":") : Number.MAX_SAFE_INTEGER);
  return fixedLength(b) - fixedLength(a) || b.split("/").length - a.split("/").length;
}
