import { z } from "zod";
import type { Rights } from "../../model/acl/rights.ts";
import { Refusal } from "../../model/refusal.ts";
import type { EventHead, EventLine } from "../../model/replies/events.ts";
import type { ChangeSet } from "../../region/port.ts";
import { demand } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { maySeeChange, visibleNode } from "../auth/visibility.ts";
import { namespacesOf, wholeParameter } from "../kit/parameters.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { streamOf } from "../kit/streams.ts";
import { headOf, payloadsOf, TOPICS } from "../reads/events.ts";

const HEARTBEAT = "{}\n";
const HEARTBEAT_MS = 10_000;

type Subscription = (head: EventHead) => boolean;

/** `topic` may be repeated. Each is `Topic` or `Topic:key`, where either part may be `*`. */
function subscriptionOf(call: Call): Subscription {
  const written = new URL(call.request.url).searchParams.getAll("topic").filter((topic) => topic !== "");
  const topics = (written.length > 0 ? written : ["*"]).map((text) => {
    const [topic = "", ...key] = text.split(":");
    if (topic !== "*" && !TOPICS.some((known) => known === topic)) {
      throw new Refusal(400, `invalid query: topic: ${JSON.stringify(topic)} is not one of ${TOPICS.join(", ")}`);
    }
    return { topic, key: key.join(":") || "*" };
  });
  const namespaces = namespacesOf(call);
  return ({ Topic, Key, FilterKeys, Namespace }) =>
    (Namespace === "" || namespaces === null || namespaces.includes(Namespace)) &&
    topics.some(
      ({ topic, key }) =>
        (topic === "*" || topic === Topic) && (key === "*" || key === Key || FilterKeys?.includes(key)),
    );
}

/** Events of nodes and pools come with those of any namespace. */
function maySubscribe(rights: Rights, namespace: string): boolean {
  if (rights.inNamespace(namespace, "host-volume-read")) return true;
  return rights.readsServicesIn(namespace) || rights.inArea("node", "read") || rights.onSomePool("read");
}

function asLine(line: EventLine): string {
  return `${JSON.stringify(line)}\n`;
}

/** One commit as a line, or null if none of it is wanted. */
async function lineOf(call: Call, { index, changes }: ChangeSet, wanted: Subscription): Promise<string | null> {
  const events = changes.flatMap((change) => {
    const head = headOf(change);
    return head !== null && wanted(head) && maySeeChange(call.access.rights, change) ? [{ change, head }] : [];
  });
  if (events.length === 0) return null;
  const payloads = await payloadsOf(
    call.store,
    events.map(({ change }) =>
      change.kind === "node" ? { ...change, record: visibleNode(call.access.rights, change.record) } : change,
    ),
  );
  const Events = events.map(({ head }, position) => ({ ...head, Index: index, Payload: payloads[position] }));
  return asLine({ Index: index, Events });
}

/** Why the stream may not go on, if so. A revocation is a commit too, so it wakes the stream. */
async function refusalNow(call: Call): Promise<string | null> {
  try {
    await call.reauthorize();
    return null;
  } catch (error) {
    if (error instanceof Refusal) return error.message;
    throw error;
  }
}

async function* linesAfter(
  call: Call<{ index: number }>,
  startIndex: number,
  wanted: Subscription,
): AsyncGenerator<string, void> {
  let index = startIndex;
  // A client that has gone is noticed only when something is written to it.
  let heartbeatAtMs = Date.now() + HEARTBEAT_MS;
  for (let isFirst = true; ; isFirst = false) {
    const wakeAtMs = Math.min(heartbeatAtMs, call.access.lease.untilMs);
    const commits = await call.region.changesSince(index, Math.max(1, wakeAtMs - Date.now()));
    const refusal = await refusalNow(call);
    if (refusal !== null) {
      // No decoder accepts this line, so a client cannot take the end for a clean one.
      yield `error: ${refusal}\n`;
      return;
    }
    for (const commit of commits) {
      if (commit.missed) {
        // Without an `Index`, Nomad's clients take this line for a heartbeat. They notice that the stream ends.
        yield asLine({ Missed: { From: index + 1, Through: commit.index } });
        if (!isFirst || call.query.index === 0) return;
      }
      index = commit.index;
      const line = await lineOf(call, commit, wanted);
      if (line !== null) yield line;
    }
    if (Date.now() < heartbeatAtMs) continue;
    yield HEARTBEAT;
    heartbeatAtMs = Date.now() + HEARTBEAT_MS;
  }
}

export const eventStreamRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/event/stream",
    summary: "Stream changes as lines of JSON, from an index or from now",
    permission: allow.anyToken,
    query: z.object({ topic: z.string().optional(), index: wholeParameter.default(0) }),
    async handle(call) {
      const wanted = subscriptionOf(call);
      demand(call.namespace === "*" || maySubscribe(call.access.rights, call.namespace));
      await call.region.counters();
      await call.region.changesSince(call.region.index, 0);
      const after = call.query.index > 0 ? call.query.index - 1 : call.region.index;
      const body = streamOf(HEARTBEAT, linesAfter(call, after, wanted));
      return new Response(body, { headers: { "Content-Type": "application/json", "Cache-Control": "no-cache" } });
    },
  }),
];
