import { allow } from "../auth/allow.ts";
import { type Route, route } from "../kit/route.ts";
import { openApiDocument } from "../openapi.ts";

/** Takes a function, as the table that it describes holds this route too. */
export function openApiRoute(routes: () => readonly Route[]): Route {
  let document: string | undefined;
  return route({
    method: "GET",
    path: "/drover/v1/openapi.json",
    summary: "Describe every route, in OpenAPI 3.1",
    permission: allow.anyToken,
    handle(): Response {
      document ??= JSON.stringify(openApiDocument(routes()));
      return new Response(document, { headers: { "Content-Type": "application/json" } });
    },
  });
}
