import { useEffect, useMemo, useState } from "preact/hooks";
import type { Path, ReplyOf, RoutePath, RoutesFor } from "../../model/replies/paths.ts";
import { SharedValue, useShared } from "../parts/shared-value.ts";
import { type ApiError, asApiError, request, withQuery } from "./client.ts";

const RETRY_MS = 2000;
const LEAST_GAP_MS = 250;
const UNFOCUSED_GAP_MS = 2000;
/** A large reply is asked for less often, which spares both the region and the browser. */
const GAP_MS_PER_CHARACTER = 1 / 1000;

/** `data` outlasts an error, so that a page keeps what it last knew. */
export interface Loaded<T> {
  readonly data?: T;
  readonly error?: ApiError;
}

export interface Live<T> extends Loaded<T> {
  /** Rises when the data may have changed. */
  readonly index?: number;
}

/** How a reading stays fresh: by blocking queries, by the clock, or whenever another reading's index moves. */
export type Freshness = "blocking" | { readonly everyMs: number } | { readonly follows: unknown };

type Presence = "focused" | "visible" | "hidden";

function presenceNow(): Presence {
  if (document.hidden) return "hidden";
  return document.hasFocus() ? "focused" : "visible";
}

/** A browser allows six connections to a host among all its tabs, so only the focused one holds any open. */
export const presence = new SharedValue(presenceNow());

for (const name of ["focus", "blur", "visibilitychange"]) addEventListener(name, () => presence.set(presenceNow()));

export function pause(durationMs: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, durationMs));
}

function changeOf(shared: SharedValue<unknown>, seen: unknown): Promise<void> {
  return new Promise((resolve) => {
    if (shared.value !== seen) return resolve();
    const unsubscribe = shared.subscribe(() => {
      if (shared.value === seen) return;
      unsubscribe();
      resolve();
    });
  });
}

interface Watch<T> {
  readonly path: Path<RoutePath>;
  readonly blocks: boolean;
  readonly gapMs: number;
  readonly leader: SharedValue<unknown> | null;
  readonly signal: AbortSignal;
  publish(reading: Live<T>): void;
}

async function watch<T>({ path, blocks, gapMs, leader, signal, publish }: Watch<T>): Promise<void> {
  let index = 0;
  while (!signal.aborted) {
    const seen = leader?.value;
    try {
      const response = await request(blocks && index > 0 ? withQuery(path, { index, wait: "60s" }) : path, { signal });
      const text = await response.text();
      index = Number(response.headers.get("X-Nomad-Index"));
      publish({ data: JSON.parse(text), error: undefined, index });
      await pause(gapMs + text.length * GAP_MS_PER_CHARACTER);
      if (leader) await changeOf(leader, seen);
    } catch (cause) {
      if (signal.aborted) return;
      const error = asApiError(cause);
      index = 0;
      publish([403, 404].includes(error.status) ? { error, data: undefined } : { error });
      await pause(Math.max(RETRY_MS, gapMs));
    }
  }
}

/** Reads a route, and keeps reading it. A null path reads nothing. */
export function useLive<Route extends RoutesFor<"GET">>(
  path: Path<Route> | null,
  freshness: Freshness,
): Live<ReplyOf<"GET", Route>> {
  type Reading = Live<ReplyOf<"GET", Route>>;
  const [reading, setReading] = useState<Reading & { path?: string }>({});
  const shown = useShared(presence);
  const follows = typeof freshness === "object" && "follows" in freshness;
  const followed = follows ? freshness.follows : null;
  const leader = useMemo(() => new SharedValue<unknown>(null), []);
  useEffect(() => leader.set(followed), [leader, followed]);

  const blocks = freshness === "blocking" && shown === "focused";
  const ownGapMs = freshness === "blocking" && !blocks ? UNFOCUSED_GAP_MS : LEAST_GAP_MS;
  const gapMs = typeof freshness === "object" && "everyMs" in freshness ? freshness.everyMs : ownGapMs;
  const hidden = shown === "hidden";
  useEffect(() => {
    if (path === null || hidden) return;
    const controller = new AbortController();
    const publish = (news: Reading): void => setReading((old) => ({ ...(old.path === path && old), ...news, path }));
    void watch({ path, blocks, gapMs, leader: follows ? leader : null, signal: controller.signal, publish });
    return () => controller.abort();
  }, [path, hidden, blocks, gapMs, follows, leader]);

  return reading.path === path ? reading : {};
}
