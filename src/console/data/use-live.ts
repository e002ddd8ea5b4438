import { useEffect, useMemo, useState } from "preact/hooks";
import type { Path, ReplyOf, RoutePath, RoutesFor } from "../../model/replies/paths.ts";
import { SharedValue, useShared } from "../parts/shared-value.ts";
import { type ApiError, asApiError, request, UNREACHABLE, withQuery } from "./client.ts";
import { useLapse } from "./lapses.ts";

export const RETRY_MS = 2000;
const BLOCKING_WAIT_S = 60;
const BLOCKING_PATIENCE_MS = (BLOCKING_WAIT_S + 15) * 1000;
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
export type Freshness =
  "blocking" | { readonly everyMs: number; readonly patienceMs?: number } | { readonly follows: unknown };

type Presence = "focused" | "visible" | "hidden";

function presenceNow(): Presence {
  if (document.hidden) return "hidden";
  return document.hasFocus() ? "focused" : "visible";
}

/** A browser allows six connections to a host among all its tabs, so only the focused one holds any open. */
export const presence = new SharedValue(presenceNow());

for (const name of ["focus", "blur", "visibilitychange"]) addEventListener(name, () => presence.set(presenceNow()));

/** Rises when the server is back. Every reading then starts afresh, as it may be asleep or on a dead connection. */
const comebacks = new SharedValue(0);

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
  readonly patienceMs: number | undefined;
  readonly leader: SharedValue<unknown> | null;
  readonly signal: AbortSignal;
  publish(reading: Live<T>): void;
}

async function watch<T>({ path, blocks, gapMs, patienceMs, leader, signal, publish }: Watch<T>): Promise<void> {
  let index = 0;
  let wasAway = false;
  const noteAbsence = (isAway: boolean): void => {
    if (wasAway && !isAway) comebacks.set(comebacks.value + 1);
    wasAway = isAway;
  };
  while (!signal.aborted) {
    const seen = leader?.value;
    try {
      const response = await (blocks && index > 0
        ? request(withQuery(path, { index, wait: `${BLOCKING_WAIT_S}s` }), { signal, patienceMs: BLOCKING_PATIENCE_MS })
        : request(path, { signal, patienceMs }));
      const text = await response.text();
      index = Number(response.headers.get("X-Nomad-Index"));
      publish({ data: JSON.parse(text), error: undefined, index });
      noteAbsence(false);
      await pause(gapMs + text.length * GAP_MS_PER_CHARACTER);
      if (leader) await changeOf(leader, seen);
    } catch (cause) {
      if (signal.aborted) return;
      const error = asApiError(cause);
      index = 0;
      publish([403, 404].includes(error.status) ? { error, data: undefined } : { error });
      noteAbsence(error.status === UNREACHABLE);
      await pause(error.passes ? RETRY_MS : Math.max(RETRY_MS, gapMs));
    }
  }
}

/** Reads a route, and keeps reading it. While that fails, the page says that it is out of date. A null path reads nothing. */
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
  const clocked = typeof freshness === "object" && "everyMs" in freshness ? freshness : null;
  const gapMs = clocked?.everyMs ?? ownGapMs;
  const patienceMs = clocked?.patienceMs;
  const comeback = useShared(comebacks);
  const hidden = shown === "hidden";
  useEffect(() => {
    if (path === null || hidden) return;
    const controller = new AbortController();
    const publish = (news: Reading): void => setReading((old) => ({ ...(old.path === path && old), ...news, path }));
    const { signal } = controller;
    void watch({ path, blocks, gapMs, patienceMs, leader: follows ? leader : null, signal, publish });
    return () => controller.abort();
  }, [path, hidden, blocks, gapMs, patienceMs, follows, leader, comeback]);

  const current: Reading = reading.path === path ? reading : {};
  useLapse(current.data !== undefined || current.error?.passes ? current.error : undefined);
  return current;
}
