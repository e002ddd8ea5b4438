import { Hono, type MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { Refusal } from "../model/refusal.ts";
import { serveConsole } from "./console-pages.ts";
import type { Env } from "./env.ts";
import { methodsOf, type Route } from "./kit/route.ts";
import { SectionRouter } from "./kit/section-router.ts";
import { admit, plainText, responseToError, serve } from "./kit/serve.ts";
import { MAX_BODY_BYTES } from "./limits.ts";

export function createApp(routes: readonly Route[]): Hono<{ Bindings: Env }> {
  const app = new Hono<{ Bindings: Env }>({ router: new SectionRouter() });
  // The console's files hold nothing of the cluster, and someone without a token needs them to sign in.
  app.get("/", (context) => context.redirect("/ui/"));
  app.get("/ui/*", serveConsole);
  app.use(admit);
  for (const path of [...new Set(routes.map((route) => route.path))].sort(mostSpecificFirst)) {
    for (const route of routes.filter((each) => each.path === path)) {
      if (route.body !== undefined) app.on(methodsOf(route), path, limitBody(route.maxBodyBytes ?? MAX_BODY_BYTES));
      app.on(methodsOf(route), path, (context) => serve(route, context));
    }
    app.all(path, () => plainText(405, "Invalid method"));
  }
  app.notFound((context) => plainText(404, `Drover has no route ${context.req.path}`));
  app.onError(responseToError);
  return app;
}

/** `/v1/node/pools` before `/v1/node/:id`, and `/v1/job/:id/plan` before `/v1/job/:id`. */
function mostSpecificFirst(a: string, b: string): number {
  const fixedLength = (path: string): number => (path.includes(":") ? path.indexOf(":") : Number.MAX_SAFE_INTEGER);
  return fixedLength(b) - fixedLength(a) || b.split("/").length - a.split("/").length;
}

function limitBody(maxSize: number): MiddlewareHandler {
  return bodyLimit({
    maxSize,
    onError: () => {
      throw new Refusal(413, `the request body is larger than the limit of ${maxSize} bytes`);
    },
  });
}
