import { spawn } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync, readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Topic } from "../../model/protocol/discovery.ts";
import { SEARCH_PATH } from "../drivers/process/launch.ts";
import { pinnedPath } from "../files/confine.ts";
import { sendSignal } from "../machine/processes.ts";
import {
  CONTROL_SOCKET,
  type FromResolver,
  type Greeting,
  type KnownTask,
  type Listener,
  receive,
  send,
  type ToResolver,
} from "./messages.ts";

/** The build puts it beside the agent's own files. */
const PROGRAM = fileURLToPath(new URL("resolver.js", import.meta.url));
const ANSWER_TIMEOUT_MS = 15_000;

/** Where `ip` and its like are. */
export const SYSTEM_ENV = { PATH: `${SEARCH_PATH}:/usr/sbin:/sbin` };

/** The agent's connection to its resolver. */
export class ResolverLink {
  readonly closed: Promise<void>;
  onWanted: (topic: Topic) => void = () => {};
  /** Those that the resolver, or the one that it replaces, knew of from an earlier agent. */
  tasks: readonly KnownTask[] = [];
  readonly #socket: Socket;
  readonly #greeting: Promise<Greeting | null>;
  readonly #listening = new Map<Listener["kind"], (obstacle: string | null) => void>();

  private constructor(folder: string, name: string) {
    // The folder's own path may be too long for a socket.
    const fd = openSync(folder, "r");
    this.#socket = connect(join(pinnedPath({ fd }), name)).on("error", () => {});
    this.closed = new Promise((resolve) => this.#socket.on("close", () => resolve(closeSync(fd))));
    this.#greeting = new Promise((resolve) => {
      void this.closed.then(() => resolve(null));
      receive<FromResolver>(this.#socket, (message) => {
        if (message.kind === "greeting") resolve(message);
        else if (message.kind === "wanted") this.onWanted(message.topic);
        else this.#listening.get(message.listener)?.(message.obstacle);
      });
    });
  }

  /** Finds the resolver that runs, or starts one. One of another version is replaced at the first `listen`. */
  static async open(folder: string): Promise<ResolverLink> {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const program = createHash("sha256").update(readFileSync(PROGRAM)).digest("hex");
    const found = new ResolverLink(folder, CONTROL_SOCKET);
    const greeting = await found.#inTime(found.#greeting);
    found.tasks = greeting?.tasks ?? [];
    if (greeting?.program === program) return found;
    // While the old one is connected it does not end, so its pid cannot become another's.
    try {
      const started = new ResolverLink(folder, await startResolver(folder, program, greeting?.pid));
      started.tasks = found.tasks;
      void started.closed.then(() => found.close());
      return started;
    } catch (error) {
      found.close();
      throw error;
    }
  }

  /** Ends the resolver that an earlier agent left, if there is one. */
  static async endLeftOver(folder: string): Promise<void> {
    if (!existsSync(join(folder, CONTROL_SOCKET))) return;
    const found = new ResolverLink(folder, CONTROL_SOCKET);
    const greeting = await found.#inTime(found.#greeting);
    if (greeting !== null) sendSignal(greeting.pid, "SIGTERM");
    await found.#inTime(found.closed);
  }

  send(message: ToResolver): void {
    send(this.#socket, message);
  }

  /** Gives the obstacle, if there is one. */
  listen(listener: Listener): Promise<string | null> {
    const answer = new Promise<string | null>((resolve) => this.#listening.set(listener.kind, resolve));
    this.send({ kind: "listen", listener });
    return this.#inTime(Promise.race([answer, this.closed.then(() => "the resolver has ended")]));
  }

  /** The resolver goes on if it was last told that it is needed. */
  close(): void {
    this.#socket.end();
  }

  #inTime<Answer>(answer: Promise<Answer>): Promise<Answer> {
    const timer = setTimeout(() => this.#socket.destroy(), ANSWER_TIMEOUT_MS);
    return answer.finally(() => clearTimeout(timer));
  }
}

/** Gives the name of its socket. */
async function startResolver(folder: string, program: string, predecessor: number | undefined): Promise<string> {
  const name = `${randomUUID().slice(0, 8)}.sock`;
  const logFile = join(folder, "resolver.log");
  const logFd = openSync(logFile, "a");
  const args = ["--max-semi-space-size=1", PROGRAM, folder, program, name, String(predecessor ?? "")];
  const child = spawn(process.execPath, args, { detached: true, env: SYSTEM_ENV, stdio: ["ignore", "pipe", logFd] });
  closeSync(logFd);
  await once(child, "spawn");
  const timer = setTimeout(() => child.kill("SIGKILL"), ANSWER_TIMEOUT_MS);
  const isReady = await new Promise((resolve) => {
    child.stdout?.once("data", () => resolve(true));
    child.once("exit", () => resolve(false));
  });
  clearTimeout(timer);
  child.stdout?.destroy();
  if (!isReady) throw new Error(`the resolver did not start; see ${logFile}`);
  return name;
}
