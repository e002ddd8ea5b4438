import type { FilledPath, Path, ReplyOf, RoutePath, RoutesFor } from "../../model/replies/paths.ts";
import { pathTo } from "../../model/replies/paths.ts";
import { parameter } from "../navigation/location.ts";
import type { JobName } from "../navigation/pages.ts";
import { SharedValue } from "../parts/shared-value.ts";

const TOKEN_KEY = "drover.token";
const TOKEN_REGION_KEY = "drover.token-region";
const OWN_TOKEN = "/v1/acl/token/self";
const USUAL_PATIENCE_MS = 30_000;
/** The status of a request that got no reply. */
export const UNREACHABLE = 0;

export const token = new SharedValue(localStorage.getItem(TOKEN_KEY) ?? "");
/** The server has stopped taking the token that this tab had, and nobody has signed in since. */
export const tokenLapsed = new SharedValue(false);

// Signing out of one tab signs out of them all.
addEventListener("storage", () => {
  const secret = localStorage.getItem(TOKEN_KEY) ?? "";
  if (secret !== token.value) token.set(secret);
});

export function keepToken(secret: string): void {
  if (secret === "") localStorage.removeItem(TOKEN_KEY);
  else localStorage.setItem(TOKEN_KEY, secret);
  localStorage.setItem(TOKEN_REGION_KEY, parameter("region"));
  token.set(secret);
}

token.subscribe(() => tokenLapsed.set(tokenLapsed.value && token.value === ""));

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }

  /** The same request may well succeed later. */
  get passes(): boolean {
    return this.status === UNREACHABLE || this.status === 429 || this.status >= 500;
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
  region?: string;
  /** How long the reply may take to begin. */
  patienceMs?: number;
}

let isCheckingToken = false;

/** A refusal does not say whether the token lacks a right or is void. The region that took it at sign-in can tell. */
async function signOutIfVoid(secret: string): Promise<void> {
  if (isCheckingToken || secret === "" || secret !== token.value) return;
  isCheckingToken = true;
  try {
    await request(OWN_TOKEN, { secret, region: localStorage.getItem(TOKEN_REGION_KEY) ?? "" });
  } catch (error) {
    if (asApiError(error).status !== 403 || secret !== token.value) return;
    keepToken("");
    tokenLapsed.set(true);
  } finally {
    isCheckingToken = false;
  }
}

/** Asks the chosen region, and throws unless the reply is a success. */
export async function request(path: Path<RoutePath>, options: RequestOptions = {}): Promise<Response> {
  const { method = "GET", body, signal, secret = token.value } = options;
  const { region = parameter("region"), patienceMs = USUAL_PATIENCE_MS } = options;
  const impatience = new AbortController();
  const doubt = method === "GET" ? "" : " It may yet do what was asked.";
  const silence = new ApiError(UNREACHABLE, `The server does not answer.${doubt}`);
  const timer = setTimeout(() => impatience.abort(silence), patienceMs);
  const response = await fetch(withQuery(path, { region }), {
    method,
    signal: signal ? AbortSignal.any([signal, impatience.signal]) : impatience.signal,
    cache: "no-store",
    headers: secret === "" ? {} : { "X-Nomad-Token": secret },
    body: body === undefined ? undefined : JSON.stringify(body),
  }).finally(() => clearTimeout(timer));
  if (response.status === 403) void signOutIfVoid(secret);
  if (!response.ok) throw await refusalIn(response);
  return response;
}

async function refusalIn(response: Response): Promise<ApiError> {
  const text = await response.text();
  // The API refuses in plain text. A page of markup comes from a proxy on the way to it.
  const isFromProxy = text === "" || response.headers.get("Content-Type")?.includes("html");
  if (!isFromProxy) return new ApiError(response.status, text);
  const message = `The server cannot be reached: a proxy answers ${response.status}.`;
  return new ApiError(UNREACHABLE, message);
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
