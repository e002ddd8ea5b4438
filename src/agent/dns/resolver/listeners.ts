import { execFileSync } from "node:child_process";
import { isDeepStrictEqual } from "node:util";
import { log, messageOf } from "../../log.ts";
import { pause } from "../../pause.ts";
import type { Listener } from "../messages.ts";
import type { Responder } from "./responder.ts";
import { serve } from "./serve.ts";

const RETRY_MS = 2;

/** The bridges' address is on the loopback interface, which every container reaches by its default route. */
function changeAddress(verb: "replace" | "del", { host }: Listener): void {
  try {
    execFileSync("ip", ["address", verb, `${host}/32`, "dev", "lo", "scope", "host"], { stdio: "pipe" });
  } catch (error) {
    const { code, stderr } = error as NodeJS.ErrnoException & { stderr?: Buffer };
    throw new Error(code === "ENOENT" ? "there is no `ip`; install iproute2" : String(stderr ?? error).trim());
  }
}

/** Where the resolver listens: at most one place of each kind. */
export class Listeners {
  readonly #responder: Responder;
  readonly #open = new Map<Listener["kind"], { readonly listener: Listener; readonly close: () => void }>();

  constructor(responder: Responder) {
    this.#responder = responder;
  }

  /** Gives the obstacle, if there is one. A port that a predecessor holds is tried until `freeByMs`. */
  async open(listener: Listener, freeByMs: number): Promise<string | null> {
    if (this.#isOpen(listener)) return null;
    this.close(listener.kind);
    try {
      if (listener.kind === "bridge") changeAddress("replace", listener);
    } catch (error) {
      return `cannot give the node the address ${listener.host}: ${messageOf(error)}`;
    }
    for (; ; await pause(RETRY_MS)) {
      try {
        this.#open.set(listener.kind, { listener, close: await serve(listener, this.#responder) });
        return null;
      } catch (error) {
        if (performance.now() < freeByMs) continue;
        this.#giveUpAddress(listener);
        return `cannot listen on ${listener.host}:${listener.port}: ${messageOf(error)}`;
      }
    }
  }

  close(kind: Listener["kind"], except: Listener | null = null): void {
    const open = this.#open.get(kind);
    if (open === undefined || (except !== null && this.#isOpen(except))) return;
    this.#open.delete(kind);
    open.close();
    this.#giveUpAddress(open.listener);
  }

  all(): Listener[] {
    return [...this.#open.values()].map(({ listener }) => listener);
  }

  closeAll(): void {
    for (const kind of [...this.#open.keys()]) this.close(kind);
  }

  #isOpen(listener: Listener): boolean {
    return isDeepStrictEqual(this.#open.get(listener.kind)?.listener, listener);
  }

  #giveUpAddress(listener: Listener): void {
    try {
      if (listener.kind === "bridge") changeAddress("del", listener);
    } catch (error) {
      log(`cannot remove the address ${listener.host}`, error);
    }
  }
}
