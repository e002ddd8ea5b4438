import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../../model/error-message.ts";
import { log } from "../../log.ts";
import { pause } from "../../pause.ts";
import { DNS_PORT, type Listener } from "../messages.ts";
import { addRedirect, isRedirectLost, removeRedirect, runNetworkTool } from "./redirect.ts";
import type { Responder } from "./responder.ts";
import { type Serving, serve } from "./serve.ts";

const RETRY_MS = 2;

/** The bridges' address is on the loopback interface, which every container reaches by its default route. */
function changeAddress(verb: "replace" | "del", { kind, host }: Listener): string | null {
  if (kind !== "bridge") return null;
  return runNetworkTool("ip", ["address", verb, `${host}/32`, "dev", "lo", "scope", "host"]);
}

function giveUpAddress(listener: Listener): void {
  const failure = changeAddress("del", listener);
  if (failure !== null) log(`cannot remove the address ${listener.host}`, failure);
}

function isRedirected({ kind, port }: Listener): boolean {
  return kind !== "machine" && port !== DNS_PORT;
}

/** Where the resolver listens: at most one place of each kind. */
export class Listeners {
  readonly #responder: Responder;
  readonly #open = new Map<Listener["kind"], { readonly listener: Listener; readonly serving: Serving }>();

  constructor(responder: Responder) {
    this.#responder = responder;
  }

  /** Gives the obstacle, if there is one. A port that a predecessor holds is tried until `freeByMs`. */
  async open(listener: Listener, freeByMs: number): Promise<string | null> {
    const { kind, host } = listener;
    if (this.#isOpen(listener)) return null;
    // Tasks keep their address when its port changes, and are answered throughout.
    if (kind === "machine" || this.#open.get(kind)?.listener.host !== host) this.close(kind);
    const earlier = this.#open.get(kind);
    const failure = changeAddress("replace", listener);
    if (failure !== null) return `cannot give the node the address ${host}: ${failure}`;
    try {
      this.#open.set(kind, { listener, serving: await this.#serve(listener, freeByMs) });
    } catch (error) {
      if (earlier === undefined) giveUpAddress(listener);
      return messageOf(error);
    }
    await earlier?.serving.answered();
    earlier?.serving.close();
    return null;
  }

  close(kind: Listener["kind"], except: Listener | null = null): void {
    const open = this.#open.get(kind);
    if (open === undefined || (except !== null && this.#isOpen(except))) return;
    this.#open.delete(kind);
    open.serving.close();
    removeRedirect(open.listener);
    giveUpAddress(open.listener);
  }

  all(): Listener[] {
    return [...this.#open.values()].map(({ listener }) => listener);
  }

  closeAll(): void {
    for (const kind of [...this.#open.keys()]) this.close(kind);
  }

  /** A firewall that is loaded anew drops everyone's rules. */
  async restoreRedirects(): Promise<void> {
    try {
      for (const listener of this.all().filter(isRedirected)) {
        if ((await isRedirectLost(listener)) && this.#isOpen(listener)) addRedirect(listener);
      }
    } catch (error) {
      log(`cannot redirect port ${DNS_PORT} to the resolver`, error);
    }
  }

  #isOpen(listener: Listener): boolean {
    return isDeepStrictEqual(this.#open.get(listener.kind)?.listener, listener);
  }

  async #serve(listener: Listener, freeByMs: number): Promise<Serving> {
    const serving = await this.#bind(listener, freeByMs);
    try {
      (isRedirected(listener) ? addRedirect : removeRedirect)(listener);
      return serving;
    } catch (error) {
      serving.close();
      removeRedirect(listener);
      throw new Error(`cannot share port ${DNS_PORT} with another server: ${messageOf(error)}`);
    }
  }

  async #bind(listener: Listener, freeByMs: number): Promise<Serving> {
    for (; ; await pause(RETRY_MS)) {
      try {
        return await serve(listener, this.#responder);
      } catch (error) {
        if (performance.now() < freeByMs) continue;
        throw new Error(`cannot listen on ${listener.host}:${listener.port}: ${messageOf(error)}`);
      }
    }
  }
}
