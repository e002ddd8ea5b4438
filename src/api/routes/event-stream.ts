import * as z from "zod";
import type { Rights } from "../../model/acl/rights.ts";
import { Refusal } from "../../model/refusal.ts";
import type { EventHead, EventLine, EventPayload } from "../../model/replies/events.ts";
import { partsOf, touchedBy, type WatchedPart } from "../../model/watch-keys.ts";
import type { ChangeSet } from "../../region/port.ts";
import { type Access, demand, namespaceInWords } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { maySeeChange, visibleNode } from "../auth/visibility.ts";
import { patiently } from "../kit/failures.ts";
import { flagParameter, namespacesOf, wholeParameter } from "../kit/parameters.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { streamOf } from "../kit/streams.ts";
import { headOf, payloadsOf, TOPICS } from "../reads/events.ts";

const HEARTBEAT = "{}\n";
const HEARTBEAT_MS = 10_000;

type CommitLine = { Index: number; Events: (EventHead & { Index: number; Payload?: EventPayload })[] };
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

function demandRightToSubscribe({ namespace, access }: Call): void {
  const needs = `read-job or host-volume-read in ${namespaceInWords(namespace)}, or to read nodes or a pool`;
  demand(namespace === "*" || maySubscribe(access.rights, namespace), `this needs ${needs}`);
}

function asLine(line: EventLine): string {
  return `${JSON.stringify(line)}\n`;
}

/** A line for each commit of which something is wanted. They share their reads, so a stream that is behind catches up. */
async function linesOf(
  call: Call,
  commits: readonly ChangeSet[],
  wanted: Subscription,
): Promise<Map<ChangeSet, CommitLine>> {
  const { rights } = call.access;
  const events = commits.flatMap((commit) =>
    commit.changes.flatMap((change) => {
      const head = headOf(change);
      return head !== null && wanted(head) && maySeeChange(rights, change) ? [{ commit, change, head }] : [];
    }),
  );
  const changes = events.map(({ change }) =>
    change.kind === "node" ? { ...change, record: visibleNode(rights, change.record) } : change,
  );
  const payloads = await patiently(() => payloadsOf(call.store, changes));
  const lines = new Map<ChangeSet, CommitLine>();
  for (const [position, { commit, head }] of events.entries()) {
    const line = lines.get(commit) ?? { Index: commit.index, Events: [] };
    line.Events.push({ ...head, Index: commit.index, Payload: payloads[position] });
    lines.set(commit, line);
  }
  return lines;
}

/** A revocation is a commit too, so the token is read again only if one of these may concern it. */
function mayHaveLapsed({ untilMs, keys, index }: Access["lease"], commits: readonly ChangeSet[]): boolean {
  if (Date.now() >= untilMs) return true;
  const watched = keys.map(partsOf);
  const isWatched = ([topic, subject]: WatchedPart): boolean =>
    watched.some((parts) => parts[0] === topic && parts[1] === subject);
  const concernsIt = ({ missed, changes }: ChangeSet): boolean =>
    missed ?? changes.some((change) => touchedBy(change).some(isWatched));
  return keys.length > 0 && commits.some((commit) => commit.index > index && concernsIt(commit));
}

async function* linesAfter(
  call: Call<{ index: number; gapless: boolean }>,
  startIndex: number,
  wanted: Subscription,
): AsyncGenerator<string, void> {
  let index = startIndex;
  // A stream that starts later than its token was read has not seen the commits in between.
  let vouchedThrough = call.access.lease.index;
  // A client that has gone is noticed only when something is written to it.
  let heartbeatAtMs = Date.now() + HEARTBEAT_MS;
  for (let isFirst = true; ; isFirst = false) {
    const wakeAtMs = Math.min(heartbeatAtMs, call.access.lease.untilMs);
    const commits = await patiently(() => call.region.changesSince(index, Math.max(1, wakeAtMs - Date.now())));
    if (index > vouchedThrough || mayHaveLapsed(call.access.lease, commits)) {
      await patiently(() => call.reauthorize());
      demandRightToSubscribe(call);
    }
    vouchedThrough = Math.max(call.access.lease.index, commits.at(-1)?.index ?? vouchedThrough);
    const lines = await linesOf(call, commits, wanted);
    for (const commit of commits) {
      if (commit.missed) {
        // Without an `Index`, Nomad's clients take this line for a heartbeat. They notice the error that follows.
        yield asLine({ Missed: { From: index < commit.index ? index + 1 : 1, Through: commit.index } });
        if (!isFirst || call.query.index === 0 || call.query.gapless)
          throw new Refusal(503, "the stream has missed events");
      }
      index = commit.index;
      const line = lines.get(commit);
      if (line !== undefined) yield asLine(line);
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
    query: z.object({ topic: z.string().optional(), index: wholeParameter.default(0), gapless: flagParameter }),
    async handle(call) {
      const wanted = subscriptionOf(call);
      demandRightToSubscribe(call);
      await call.region.counters();
      await call.region.changesSince(call.region.index, 0);
      const after = call.query.index > 0 ? call.query.index - 1 : call.region.index;
      const body = streamOf(HEARTBEAT, linesAfter(call, after, wanted));
      // A proxy that compressed the stream would hold back its latest lines.
      const headers = { "Content-Type": "application/json", "Cache-Control": "no-cache, no-transform" };
      return new Response(body, { headers });
    },
  }),
];
