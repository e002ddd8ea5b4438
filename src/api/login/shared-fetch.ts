// Strangers can make the Worker want a provider's public documents at any rate, so those who want one at a time share a fetch.
import { waitUntil } from "cloudflare:workers";

/** A failure is shared for this long too, so that a provider which is in trouble is left in peace. */
const SHARED_MS = 2000;
const LOOK_AGAIN_MS = 20;

/** Plain data, as one request may neither wait on another's I/O nor read its response. */
interface Attempt {
  untilMs: number;
  outcome?: { readonly status: number; readonly text: string } | { readonly error: unknown };
}

const attempts = new Map<string, Attempt>();

async function carryOut(attempt: Attempt, send: () => Promise<Response>): Promise<void> {
  try {
    const response = await send();
    attempt.outcome = { status: response.status, text: await response.text() };
  } catch (error) {
    attempt.outcome = { error };
  }
  attempt.untilMs = Date.now() + SHARED_MS;
}

function attemptAt(url: string, timeoutMs: number, send: () => Promise<Response>): Attempt {
  for (const [each, { untilMs }] of attempts) if (untilMs <= Date.now()) attempts.delete(each);
  const underWay = attempts.get(url);
  if (underWay) return underWay;
  const attempt = { untilMs: Date.now() + timeoutMs + SHARED_MS };
  attempts.set(url, attempt);
  // The others still get their answer if this request's client hangs up.
  waitUntil(carryOut(attempt, send));
  return attempt;
}

/** `send` fetches the URL, and settles within the timeout. */
export async function sharedFetch(url: string, timeoutMs: number, send: () => Promise<Response>): Promise<Response> {
  const attempt = attemptAt(url, timeoutMs, send);
  while (attempt.outcome === undefined && Date.now() < attempt.untilMs) await scheduler.wait(LOOK_AGAIN_MS);
  const { outcome = { error: new Error("the request for it was cut off") } } = attempt;
  if ("error" in outcome) throw outcome.error;
  return new Response(outcome.text, { status: outcome.status });
}
