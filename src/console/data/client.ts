import type { FilledPath, Path, ReplyOf, RoutePath, RoutesFor } from "../../model/replies/paths.ts";
import { pathTo } from "../../model/replies/paths.ts";
import { parameter } from "../navigation/location.ts";
import type { JobName } from "../navigation/pages.ts";
import { SharedValue } from "../parts/shared-value.ts";

const TOKEN_KEY = "drover.token";
/** The status of a request that got no reply. */
export const UNREACHABLE = 0;

export const token = new SharedValue(localStorage.getItem(TOKEN_KEY) ?? "");

// Signing out of one tab signs out of them all.
addEventListener("storage", () => token.set(localStorage.getItem(TOKEN_KEY) ?? ""));

export function keepToken(secret: string): void {
  if (secret === "") localStorage.removeItem(TOKEN_KEY);
  else localStorage.setItem(TOKEN_KEY, secret);
  token.set(secret);
}

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** A body that breaks off, or is not JSON, also means that the API was not reached. */
export function asApiError(error: unknown): ApiError {
  return error instanceof ApiError ? error : new ApiError(UNREACHABLE, "The server cannot be reached.");
}

export type Query = Record<string, string | number | boolean | undefined>;

export function withQuery<Route extends RoutePath>(path: Path<Route>, query: Query): FilledPath<Route> {
  const url = new URL(path, location.origin);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== "") url.searchParams.set(name, String(value));
  }
  return (url.pathname + url.search) as FilledPath<Route>;
}

type JobRoute = Extract<RoutePath, `${string}/job/:id${string}`>;

export function jobRoute<Route extends JobRoute>(
  route: Route,
  { JobID, Namespace }: JobName,
  query: Query = {},
): FilledPath<Route> {
  const path = pathTo<JobRoute>(route, JobID) as FilledPath<Route>;
  return withQuery(path, { namespace: Namespace, ...query });
}

interface RequestOptions {
  method?: "GET" | "POST" | "DELETE";
  body?: unknown;
  signal?: AbortSignal;
  secret?: string;
}

/** Asks the chosen region, and throws unless the reply is a success. */
export async function request(path: Path<RoutePath>, options: RequestOptions = {}): Promise<Response> {
  const { method = "GET", body, signal, secret = token.value } = options;
  const response = await fetch(withQuery(path, { region: parameter("region") }), {
    method,
    signal,
    cache: "no-store",
    headers: secret === "" ? {} : { "X-Nomad-Token": secret },
    body: body === undefined ? undefined : JSON.stringify(body),
  });
  if (!response.ok) throw new ApiError(response.status, await response.text());
  return response;
}

export async function read<Route extends RoutesFor<"GET">>(
  path: Path<Route>,
  signal?: AbortSignal,
): Promise<ReplyOf<"GET", Route>> {
  return (await request(path, { signal })).json();
}

export async function post<Route extends RoutesFor<"POST">>(
  path: Path<Route>,
  body: unknown = {},
  signal?: AbortSignal,
): Promise<ReplyOf<"POST", Route>> {
  return (await request(path, { method: "POST", body, signal })).json();
}
