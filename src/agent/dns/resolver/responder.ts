import { randomInt } from "node:crypto";
import { type Answer, decode, encode, type Packet, type Question, RECURSION_DESIRED } from "dns-packet";
import { addCount } from "../../../model/counts.ts";
import type { Listener } from "../messages.ts";
import { Askers, type View } from "./askers.ts";
import type { Knowledge } from "./knowledge.ts";
import { domainOf, type Subject, subjectOf } from "./names.ts";
import {
  type Asked,
  authorityOf,
  consulRecords,
  nodeRecords,
  type Records,
  serviceRecords,
  spelledRecords,
} from "./records.ts";
import { OPCODE_BITS, type Outcome, replyTo } from "./replies.ts";
import type { Peer } from "./socket-owner.ts";
import { forward, type Upstream } from "./upstreams.ts";

/** Queries that wait for an answer. More are dropped, and one address cannot take all the room. */
const MOST_OPEN_QUERIES = 4096;
const MOST_OPEN_QUERIES_OF_ONE = 1024;
const MOST_ALIASES = 3;
const QUERY_IDS = 65_536;

/** Who asks, and where. */
type Standpoint = View & { readonly listener: Listener };

/** The kernel drops a packet from outside that claims one of the machine's own addresses. */
function isFromMachine({ host }: Listener, { address }: Peer): boolean {
  return address === host || host.startsWith("127.");
}

function decoded(bytes: Buffer | null): Packet | null {
  try {
    return bytes && decode(bytes);
  } catch {
    return null;
  }
}

/** Turns a query into its reply. */
export class Responder {
  readonly #knowledge: Knowledge;
  readonly #askers: Askers;
  readonly #upstreams: () => readonly Upstream[];
  readonly #openByAddress = new Map<string, number>();
  #open = 0;

  constructor(knowledge: Knowledge, upstreams: () => readonly Upstream[]) {
    this.#knowledge = knowledge;
    this.#askers = new Askers(knowledge);
    this.#upstreams = upstreams;
  }

  /** Null if there is to be no reply. */
  async respond(bytes: Buffer, listener: Listener, peer: Peer): Promise<Buffer | null> {
    const query = decoded(bytes);
    const isBusy = (this.#openByAddress.get(peer.address) ?? 0) >= MOST_OPEN_QUERIES_OF_ONE;
    if (listener.kind === "machine" && !isFromMachine(listener, peer)) return null;
    if (query?.type !== "query" || isBusy || this.#open >= MOST_OPEN_QUERIES) return null;
    this.#count(peer, 1);
    try {
      const outcome = await this.#outcomeOf(query, bytes, listener, peer);
      return outcome === null || Buffer.isBuffer(outcome) ? outcome : replyTo(query, outcome, peer.transport);
    } finally {
      this.#count(peer, -1);
    }
  }

  #count({ address }: Peer, change: number): void {
    this.#open += change;
    addCount(this.#openByAddress, address, change);
  }

  async #outcomeOf(query: Packet, bytes: Buffer, listener: Listener, peer: Peer): Promise<Outcome | Buffer | null> {
    const [question, second] = query.questions ?? [];
    if (question === undefined || second !== undefined) return { code: "FORMERR" };
    const domain = domainOf(question.name);
    // A task that is slow to be known asks again after silence, and gives up at a refusal.
    const toStranger: Outcome | null = listener.kind === "bridge" ? null : { code: "REFUSED" };
    if (domain === null) {
      if (!(await this.#askers.mayForward(listener, peer))) return toStranger;
      return (await forward(bytes, peer.transport, this.#upstreams())) ?? { code: "SERVFAIL" };
    }
    // It tells nothing, and shows the agent that the resolver can be reached.
    if (question.type === "SOA" && question.name.toLowerCase() === domain) {
      return { code: "NOERROR", answers: [authorityOf(domain)] };
    }
    const asker = await this.#askers.identify(listener, peer);
    if (asker === "stranger") return toStranger;
    if (asker === "unheard") return { code: "SERVFAIL" };
    if ((query.flags ?? 0) & OPCODE_BITS || question.class === "CH") return { code: "NOTIMP" };
    return this.#resolve({ ...question, domain }, { ...asker, listener }, MOST_ALIASES);
  }

  async #resolve(asked: Asked & Question, view: Standpoint, aliasesLeft: number): Promise<Outcome> {
    const records = await this.#recordsOf(asked, subjectOf(asked.name), view);
    if (typeof records === "string") return { code: records };
    const [first] = records?.answers ?? [];
    if (!records || !first) return { code: records ? "NOERROR" : "NXDOMAIN", authorities: [authorityOf(asked.domain)] };
    if (first.type !== "CNAME" || !["A", "AAAA"].includes(asked.type)) return { code: "NOERROR", ...records };
    // A task's C library does not follow an alias for itself.
    const behind = await this.#behindAlias({ type: asked.type, name: first.data }, view, aliasesLeft - 1);
    return behind === null ? { code: "SERVFAIL" } : { code: "NOERROR", answers: [first, ...behind] };
  }

  async #behindAlias(question: Question, view: Standpoint, aliasesLeft: number): Promise<readonly Answer[] | null> {
    if (aliasesLeft < 0) return null;
    const domain = domainOf(question.name);
    if (domain !== null) return (await this.#resolve({ ...question, domain }, view, aliasesLeft)).answers ?? [];
    const query = encode({ type: "query", id: randomInt(QUERY_IDS), flags: RECURSION_DESIRED, questions: [question] });
    return decoded(await forward(query, "udp", this.#upstreams()))?.answers ?? null;
  }

  /** Null if there is no such name. Not to have heard is a failure, and never "no instances". */
  async #recordsOf(asked: Asked, subject: Subject, view: Standpoint): Promise<Records | null | "REFUSED" | "SERVFAIL"> {
    switch (subject.kind) {
      case "service": {
        const { namespace } = view;
        const isOwn = [undefined, namespace.toLowerCase()].includes(subject.namespace);
        if (!view.readsServices || !isOwn) return "REFUSED";
        const copy = await this.#knowledge.copyOf({ kind: "services", namespace });
        if (copy === undefined) return "SERVFAIL";
        if (copy.denied) return "REFUSED";
        const { consulApi } = this.#knowledge;
        const services = this.#knowledge.servicesIn(copy);
        const found = serviceRecords(asked, subject, services);
        if (found !== null || consulApi === null || services.has("consul")) return found;
        return consulRecords(asked, subject, consulApi, view.listener);
      }
      case "node": {
        if (!view.readsNodes) return "REFUSED";
        const copy = await this.#knowledge.copyOf({ kind: "nodes" });
        if (copy === undefined) return "SERVFAIL";
        const nodes = copy.parts.map(([, node]) => node);
        return copy.denied ? "REFUSED" : nodeRecords(asked, subject, nodes);
      }
      case "addr":
        return spelledRecords(asked, subject.hex);
      case "branch":
        return { answers: [], additionals: [] };
      case "nothing":
        return null;
    }
  }
}
