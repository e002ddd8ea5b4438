import type { Context } from "hono";
import { Refusal } from "../../model/refusal.ts";
import { RETRY_AFTER_SECONDS } from "../../model/region-limits.ts";
import { regionSetting } from "../../store/databases.ts";
import type { Access } from "../auth/access.ts";
import { authorOf } from "../auth/author.ts";
import { authorize } from "../auth/permission.ts";
import type { Env } from "../env.ts";
import { MAX_BODY_BYTES } from "../limits.ts";
import { causeInWords, refusalOf } from "./failures.ts";
import { checked, queryOf, readJson } from "./input.ts";
import { jsonResponse } from "./json-response.ts";
import { requireLoopback } from "./loopback-guard.ts";
import { blockingQuery, commonQuery } from "./parameters.ts";
import { readerOf } from "./reader.ts";
import { RegionClient } from "./region-client.ts";
import { readText } from "./request-body.ts";
import type { Call, Route } from "./route.ts";
import { isForNodes, shedRead } from "./shedding.ts";

const PRETTY_INDENT = 4;
/** A blocking query may always end early. This is long enough that a client's loop does not spin. */
const UNWATCHED_PAUSE_MS = 2000;
const NARROWING_PARAMETERS = ["prefix", "filter"];

export type AppContext = Context<{ Bindings: Env }>;

/** Runs before anything else of a request is read. */
function admittedUrl({ env, req }: AppContext): URL {
  const url = new URL(req.url);
  if (!env.ROOT_SECRET) requireLoopback(req.raw, url);
  return url;
}

/** Answers a request that no route takes. */
export async function turnAway(context: AppContext, status: number, message: string): Promise<Response> {
  admittedUrl(context);
  return plainText(status, message);
}

export function serve(route: Route, context: AppContext): Promise<Response> {
  return answer(route, context).catch((error: unknown) => responseToError(errorFor(route, error)));
}

/** Storage's overload is not always a 429: that says that nothing has changed, and agents take any 4xx for final. */
function errorFor(route: Route, error: unknown, call?: Call): unknown {
  const refusal = error instanceof Refusal ? null : refusalOf(error);
  if (refusal === null) return error;
  const mayHaveWritten = route.method !== "GET" && call !== undefined && call.region.index > 0;
  if (mayHaveWritten) return new Refusal(503, `the write may have been made, and then: ${refusal.message}`);
  return isForNodes(route.path) ? new Refusal(503, refusal.message) : refusal;
}

async function answer(route: Route, context: AppContext): Promise<Response> {
  const parameters = queryOf(admittedUrl(context));
  const call = await callOf(route, context, parameters);
  refuseUnusedNarrowing(call, parameters);
  if (route.watch !== undefined) {
    const { index, wait } = checked(blockingQuery, parameters, "query");
    if (index > 0) await block(call, route.watch(call), index, wait);
  }
  let response: Response;
  try {
    const result = await route.handle(call);
    response = result instanceof Response ? editable(result) : jsonResponse(result, call.indent);
  } catch (error) {
    // A "not found" carries the index too, so that a client can wait for the record to appear.
    response = responseToError(errorFor(route, error, call));
  }
  return withIndex(response, call.region.index || call.store.index);
}

/** A client acts on what it takes for the matches, so a list that cannot be narrowed says so. */
function refuseUnusedNarrowing({ query }: Call, parameters: Record<string, string>): void {
  if (typeof query !== "object" || query === null || !("per_page" in query)) return;
  const unused = NARROWING_PARAMETERS.find((name) => name in parameters && !(name in query));
  if (unused) throw new Refusal(400, `invalid query: ${unused}: this list does not take it`);
}

/** The wait also ends when the token expires or changes, and what is read after it is judged afresh. */
async function block(call: Call, keys: readonly string[] | null, index: number, waitMs: number): Promise<void> {
  if (keys === null) return scheduler.wait(Math.min(waitMs, UNWATCHED_PAUSE_MS));
  const { lease } = call.access;
  // An index from the future would sleep through a revocation.
  const after = Math.min(index, lease.index || index);
  await call.region.waitForChange([...keys, ...lease.keys], after, Math.min(waitMs, lease.untilMs - Date.now()));
  await call.reauthorize();
}

async function callOf(route: Route, context: AppContext, parameters: Record<string, string>): Promise<Call> {
  const { env } = context;
  const request = context.req.raw;
  const { namespace, region: queried, pretty } = checked(commonQuery, parameters, "query");
  if (route.method === "GET") shedRead(route.path, env, queried);
  const param = (part: string): string => context.req.param(part) ?? "";
  const accessIn = (regionName: string): Promise<Access> =>
    authorize(route.permission, { request, env, regionName, namespace, param });

  // A stranger's body is not parsed, unless only the body can tell whose tokens apply.
  const isRouted = route.regionOf !== undefined && env.REGIONS.length > 1;
  const early = isRouted ? null : await accessIn(regionSetting(env, route.regionOf ? undefined : queried).name);
  const body = await bodyOf(route, request);
  const { name } = regionSetting(env, route.regionOf ? route.regionOf(body, queried) : queried);
  const access = early ?? (await accessIn(name));
  const call = {
    request,
    env,
    access,
    query: route.query && checked(route.query, parameters, "query"),
    body,
    namespace,
    indent: pretty ? PRETTY_INDENT : 0,
    region: new RegionClient(env, name, authorOf(access.caller)),
    store: readerOf(env, name),
    async reauthorize(): Promise<Access> {
      call.access = await accessIn(name);
      return call.access;
    },
    param,
    waitUntil: (work: Promise<unknown>) => context.executionCtx.waitUntil(work),
  };
  return call;
}

async function bodyOf({ body, maxBodyBytes = MAX_BODY_BYTES, streamsBody }: Route, request: Request): Promise<unknown> {
  if (body) return checked(body, await readJson(request, maxBodyBytes), "request");
  if (!streamsBody) await readText(request, maxBodyBytes);
  return undefined;
}

/** The headers of a response that came from another object are immutable. */
function editable(response: Response): Response {
  return response.webSocket ? response : new Response(response.body, response);
}

function withIndex(response: Response, index: number | null): Response {
  if (index === null || response.webSocket) return response;
  const { headers } = response;
  headers.set("X-Nomad-Index", String(Math.max(index, 1)));
  headers.set("X-Nomad-LastContact", "0");
  headers.set("X-Nomad-KnownLeader", "true");
  return response;
}

export function plainText(status: number, message: string): Response {
  const headers = { "Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff" };
  const retry = status === 429 && { "Retry-After": String(RETRY_AFTER_SECONDS) };
  return new Response(message, { status, headers: { ...headers, ...retry } });
}

/** The one path from an error to a reply. */
export function responseToError(error: unknown): Response {
  return plainText(refusalOf(error)?.status ?? 500, causeInWords(error));
}
