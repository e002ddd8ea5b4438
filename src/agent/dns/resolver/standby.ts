// Tasks have no other nameserver: musl asks all of its servers at once, so a second one could deny a service's name.
// While no agent is there to start the resolver again, a shell waits to do so.
import { type ChildProcess, spawn } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { readState, writeState } from "../../files/state-file.ts";
import { log } from "../../log.ts";
import type { ToResolver } from "../messages.ts";

/** Its input ends when this process does, however that comes about. */
const WAIT_AND_START = 'read -r _; eval "exec $RESOLVER_COMMAND"';
/** Set for a resolver that a standby has started. */
const REVIVED = "RESOLVER_COMMAND";

function quoted(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

export class Standby {
  readonly #path: string;
  readonly #command: readonly string[];
  #shell: ChildProcess | null = null;
  #isRevived = REVIVED in process.env;

  constructor(folder: string, command: readonly string[]) {
    this.#path = join(folder, "orders.json");
    this.#command = command;
  }

  /** What the resolver that this one stands in for had been told. Empty if an agent has started it. */
  inheritedOrders(): ToResolver[] {
    return (this.#isRevived && readState<ToResolver[]>(this.#path)) || [];
  }

  /** An agent has come at the very moment of the revival, and started a resolver of its own. */
  get isSuperseded(): boolean {
    return this.#isRevived && !existsSync(this.#path);
  }

  post(orders: readonly ToResolver[]): void {
    if (this.#shell !== null) return;
    try {
      writeState(this.#path, orders);
    } catch (error) {
      log("cannot save the resolver's orders, so only an agent can start it again", error);
      return;
    }
    const env = { ...process.env, [REVIVED]: this.#command.map(quoted).join(" ") };
    this.#shell = spawn("/bin/sh", ["-c", WAIT_AND_START, this.#path], { env, stdio: ["pipe", "ignore", "inherit"] });
    this.#shell.on("error", (error) => log("cannot start the resolver's standby", error));
  }

  dismiss(): void {
    this.#shell?.kill("SIGKILL");
    this.#shell = null;
    this.#isRevived = false;
    rmSync(this.#path, { force: true });
  }
}
