import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { tether } from "../local-server/tether.ts";
import { packageFile } from "../package-files.ts";

const KEPT_OUTPUT_LENGTH = 4000;

/** One `drover` process of a development cluster. */
export class Member {
  readonly name: string;
  readonly args: string[];
  readonly ended: Promise<unknown>;
  /** The end of what it has printed. */
  output = "";
  readonly #child: ChildProcess;

  constructor(name: string, args: string[]) {
    this.name = name;
    this.args = args;
    // A token or a region meant for some other cluster must not reach this one.
    const env = Object.fromEntries(Object.entries(process.env).filter(([key]) => !/^(NOMAD|DROVER)_/.test(key)));
    // In a group of its own, so that Ctrl-C reaches only `drover dev`, which then stops its members in order.
    this.#child = spawn(process.execPath, [packageFile("dist/cli/main.js"), ...args], {
      env,
      detached: true,
      stdio: ["ignore", "pipe", "pipe"],
    });
    tether(this.#child, "TERM");
    this.ended = once(this.#child, "close");
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      stream?.setEncoding("utf8").on("data", (text: string) => {
        this.output = (this.output + text).slice(-KEPT_OUTPUT_LENGTH);
      });
    }
  }

  /** Whether it ended with no chance to clean up. */
  get wasKilled(): boolean {
    return this.#child.signalCode === "SIGKILL";
  }

  /** Settles once it has printed something, or has ended. */
  spoken(): Promise<unknown> {
    const streams = [this.#child.stdout, this.#child.stderr].filter((stream) => stream !== null);
    return Promise.race([this.ended, ...streams.map((stream) => once(stream, "data"))]);
  }

  async stop(): Promise<void> {
    this.#child.kill("SIGTERM");
    await this.ended;
  }
}
