import type { Context } from "hono";
import { Refusal } from "../../model/refusal.ts";
import { databaseOf, regionSetting } from "../../store/databases.ts";
import { RecordReader } from "../../store/reader.ts";
import type { Env } from "../env.ts";
import { checked, queryOf, readJson } from "./input.ts";
import { requireLoopback } from "./loopback-guard.ts";
import { blockingQuery, commonQuery } from "./parameters.ts";
import { RegionClient } from "./region-client.ts";
import type { Call, Route } from "./route.ts";

export type AppContext = Context<{ Bindings: Env }>;

/** Runs before anything else of a request is read. */
export function admit(context: AppContext, next: () => Promise<void>): Promise<void> {
  requireLoopback(context.req.raw, new URL(context.req.url));
  return next();
}

export async function serve(route: Route, context: AppContext): Promise<Response> {
  const parameters = queryOf(new URL(context.req.url));
  const call = await callOf(route, context, parameters);
  if (route.watch !== undefined) {
    const { index, wait } = checked(blockingQuery, parameters, "query");
    if (index > 0) await call.region.waitForChange(route.watch(call), index, wait);
  }
  let response: Response;
  try {
    const result = await route.handle(call);
    response = result instanceof Response ? result : Response.json(result);
  } catch (error) {
    // A "not found" carries the index too, so that a client can wait for the record to appear.
    response = responseToError(error);
  }
  return withIndex(response, call.region.index ?? call.store.index);
}

async function callOf(route: Route, context: AppContext, parameters: Record<string, string>): Promise<Call> {
  const { env } = context;
  const common = checked(commonQuery, parameters, "query");
  const query = route.query && checked(route.query, parameters, "query");
  const body = route.body && checked(route.body, await readJson(context.req.raw), "request");
  const { name } = regionSetting(env, route.regionOf ? route.regionOf(body, common.region) : common.region);
  let store: RecordReader | undefined;
  return {
    request: context.req.raw,
    env,
    query,
    body,
    namespace: common.namespace,
    region: new RegionClient(env, name),
    get store(): RecordReader {
      store ??= new RecordReader(databaseOf(env, name), () => new RegionClient(env, name).counters());
      return store;
    },
    param: (part) => context.req.param(part) ?? "",
    waitUntil: (work) => context.executionCtx.waitUntil(work),
  };
}

function withIndex(response: Response, index: number | null): Response {
  if (index === null || response.webSocket) return response;
  const stamped = new Response(response.body, response);
  stamped.headers.set("X-Nomad-Index", String(Math.max(index, 1)));
  stamped.headers.set("X-Nomad-LastContact", "0");
  stamped.headers.set("X-Nomad-KnownLeader", "true");
  return stamped;
}

export function plainText(status: number, message: string): Response {
  const headers = { "Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff" };
  return new Response(message, { status, headers });
}

/** The one path from an error to a reply. */
export function responseToError(error: unknown): Response {
  if (error instanceof Refusal) return plainText(error.status, error.message);
  console.error(error);
  return plainText(500, "internal error; the server's log has the cause");
}
