// Requests to an identity provider. Anyone can set one off by trying to log in, so each is bounded, and what can be is kept.
import { createRemoteJWKSet, customFetch as joseFetch } from "jose";
import * as oauth from "oauth4webapi";
import { messageOf } from "../../model/error-message.ts";
import { Refusal } from "../../model/refusal.ts";
import { sharedFetch } from "./shared-fetch.ts";

const TIMEOUT_MS = 10_000;
const MAX_REPLY_BYTES = 1_000_000;
const CACHED_MS = 300_000;
/** A JWT that names an unknown key has the keys fetched again, but no more often than this. */
const REFETCH_GAP_MS = 2000;
const MAX_CACHED = 200;

export type KeySet = ReturnType<typeof createRemoteJWKSet>;

const descriptions = new Map<string, { server: oauth.AuthorizationServer; untilMs: number }>();
const keySets = new Map<string, KeySet>();

/** Over plain HTTP, anyone on the way could put in keys of their own. */
export function isSafeUrl(text: string): boolean {
  const url = URL.parse(text);
  if (url === null || url.username !== "" || url.password !== "") return false;
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
  return url.protocol === "https:" || (url.protocol === "http:" && isLoopback);
}

export function providerFault(what: string, cause: unknown): Refusal {
  if (cause instanceof Refusal) return cause;
  return new Refusal(503, `the identity provider ${what}: ${messageOf(cause)}`);
}

export function safeUrl(text: string | undefined, field: string): URL {
  if (text !== undefined && isSafeUrl(text)) return new URL(text);
  throw providerFault("cannot be used", `its ${field} is not an https URL`);
}

async function boundedBody({ body }: Response): Promise<Blob> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.byteLength;
    if (bytes > MAX_REPLY_BYTES) throw new Error(`its reply is larger than ${MAX_REPLY_BYTES} bytes`);
    chunks.push(chunk);
  }
  return new Blob(chunks);
}

type Sent = Pick<RequestInit, "method" | "headers" | "body">;

async function fetchFromProvider(address: string, request: Sent): Promise<Response> {
  const url = safeUrl(address, "endpoint");
  try {
    const response = await fetch(url, { ...request, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
    return new Response(await boundedBody(response), response);
  } catch (error) {
    throw providerFault(`at ${url.host} did not answer`, error);
  }
}

/** For what the provider tells anyone: its discovery document and its keys. */
function fetchPublished(address: string, request: Sent): Promise<Response> {
  return sharedFetch(address, TIMEOUT_MS, async () => {
    const response = await fetchFromProvider(address, request);
    if (response.status === 200) return response;
    const isRedirect = response.headers.has("Location");
    throw new Error(`it answered ${response.status}${isRedirect ? ", and a redirect is not followed" : ""}`);
  });
}

/** The library's own check of the scheme is off, as ours also knows the loopback. */
export const THROUGH_OUR_FETCH = { [oauth.customFetch]: fetchFromProvider, [oauth.allowInsecureRequests]: true };

function remember<Value>(cache: Map<string, Value>, url: string, value: Value): Value {
  if (cache.size >= MAX_CACHED) cache.clear();
  cache.set(url, value);
  return value;
}

export async function discover(issuer: string): Promise<oauth.AuthorizationServer> {
  const cached = descriptions.get(issuer);
  if (cached && Date.now() < cached.untilMs) return cached.server;
  try {
    const options = { ...THROUGH_OUR_FETCH, [oauth.customFetch]: fetchPublished };
    const response = await oauth.discoveryRequest(new URL(issuer), options);
    const server = await oauth.processDiscoveryResponse(new URL(issuer), response);
    return remember(descriptions, issuer, { server, untilMs: Date.now() + CACHED_MS }).server;
  } catch (error) {
    throw providerFault("has no discovery document for the OIDCDiscoveryURL", error);
  }
}

export function keySetAt(url: URL): KeySet {
  const options = { cacheMaxAge: CACHED_MS, cooldownDuration: REFETCH_GAP_MS, [joseFetch]: fetchPublished };
  return keySets.get(url.href) ?? remember(keySets, url.href, createRemoteJWKSet(url, options));
}
