import { allow } from "../auth/allow.ts";
import { type Route, route } from "../kit/route.ts";

/** Takes a function, as the table that it describes holds this route too. */
export function openApiRoute(routes: () => readonly Route[]): Route {
  let document: { openapi: string } | undefined;
  return route({
    method: "GET",
    path: "/drover/v1/openapi.json",
    summary: "Describe every route, in OpenAPI 3.1",
    permission: allow.anyToken,
    async handle() {
      // Imported late, so that no start of the Worker pays for building the replies' schemas.
      document ??= (await import("../openapi.ts")).openApiDocument(routes());
      return document;
    },
  });
}
