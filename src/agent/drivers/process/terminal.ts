import { type ChildProcess, execFile } from "node:child_process";
import type { Duplex, Writable } from "node:stream";
import { Refusal } from "../../../model/refusal.ts";
import { readText } from "../../files/state-file.ts";
import { findSystemProgram, type Launch, SEARCH_PATH } from "./launch.ts";
import { memoryOf } from "./process-tree.ts";
import { quote } from "./wrapper.ts";

/** Clients send their window's size first. For one that does not, the command starts after this long. */
const FIRST_SIZE_WAIT_MS = 1_000;
const DEFAULT_SIZE = { height: 24, width: 80 };
const RESIZE_MS = 10_000;
const MAX_TYPED_AHEAD_MB = 32;
const TYPED_AHEAD_CHECK_MS = 100;

/** `script`, from util-linux, makes the pseudo-terminal, which Node.js cannot do without a native addon. */
export function underTerminal(command: readonly string[], launch: Launch): { command: string[]; launch: Launch } {
  const { SHELL } = launch.env;
  // A shell drops variables whose names it could not use itself.
  const dropped = Object.entries(launch.env).filter(([name]) => !/^[a-z_]\w*$/i.test(name));
  const restore = dropped.length > 0 ? [systemProgram("env"), "--", ...dropped.map((pair) => pair.join("="))] : [];
  const steps = [
    // Names the terminal on descriptor 3, and waits there until it has been given its size.
    `${quote(systemProgram("tty"))} >&3`,
    "read _ <&3",
    SHELL === undefined ? "unset SHELL" : `SHELL=${quote(SHELL)}`,
    `exec ${[...restore, ...command].map(quote).join(" ")} 3>&-`,
  ];
  return {
    command: [systemProgram("script"), "--quiet", "--return", "--command", steps.join("; "), "/dev/null"],
    launch: { ...launch, env: { TERM: "xterm", ...launch.env, SHELL: "/bin/sh" } },
  };
}

/** The way into a sandbox forks once. */
function scriptPid(leader: number): number {
  const isScript = readText(`/proc/${leader}/comm`) === "script\n";
  return isScript ? leader : Number.parseInt(readText(`/proc/${leader}/task/${leader}/children`) || "0", 10);
}

/** `script` takes in all that is typed, whether or not the command reads it, so its memory needs a bound. */
export function limitTypingAhead(leader: ChildProcess, exceeded: (reason: string) => void): void {
  const check = setInterval(() => {
    if (memoryOf(scriptPid(Number(leader.pid))).rssBytes < MAX_TYPED_AHEAD_MB * 2 ** 20) return;
    clearInterval(check);
    exceeded(`the terminal was closed: ${MAX_TYPED_AHEAD_MB} MiB of its input are unread; send data with -t=false\r\n`);
  }, TYPED_AHEAD_CHECK_MS);
  leader.once("exit", () => clearInterval(check));
}

/** Sets the size of the terminal that `underTerminal` made, in step with what is typed into it. */
export class TerminalWindow {
  readonly #control: Duplex;
  readonly #keyboard: Writable;
  readonly #entrance: readonly string[];
  readonly #stty = systemProgram("stty");
  readonly #firstSize: NodeJS.Timeout;
  #device: Promise<string>;
  #wanted: typeof DEFAULT_SIZE | null = null;

  constructor(control: Duplex, keyboard: Writable, entrance: readonly string[]) {
    this.#control = control;
    this.#keyboard = keyboard;
    this.#entrance = entrance;
    this.#firstSize = setTimeout(() => this.resize(DEFAULT_SIZE.height, DEFAULT_SIZE.width), FIRST_SIZE_WAIT_MS);
    this.#device = new Promise((resolve) => {
      control.on("data", (name) => resolve(String(name).trim()));
      for (const event of ["error", "close"]) control.on(event, () => resolve(""));
    });
  }

  /** Of the sizes that arrive while one is being set, only the last counts. */
  resize(height: number, width: number): void {
    clearTimeout(this.#firstSize);
    const isQueued = this.#wanted !== null;
    this.#wanted = { height, width };
    if (isQueued) return;
    this.#keyboard.cork();
    this.#device = this.#device.then(async (device) => {
      await this.#apply(device);
      this.#keyboard.uncork();
      if (this.#control.writable) this.#control.end("\n");
      return device;
    });
  }

  /** It fails only if the terminal has gone, and then its size no longer matters. */
  #apply(device: string): Promise<unknown> {
    const { height, width } = this.#wanted ?? DEFAULT_SIZE;
    this.#wanted = null;
    const [first = "", ...args] = [
      ...this.#entrance,
      this.#stty,
      "-F",
      device,
      "rows",
      `${height}`,
      "cols",
      `${width}`,
    ];
    return new Promise((resolve) => execFile(first, args, { env: { PATH: SEARCH_PATH }, timeout: RESIZE_MS }, resolve));
  }
}

function systemProgram(name: string): string {
  const path = findSystemProgram(name);
  if (path === undefined) throw new Refusal(400, `a terminal needs the program "${name}" on the node; try -t=false`);
  return path;
}
