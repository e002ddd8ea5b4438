import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { sendSignal } from "./processes.ts";
import { until } from "./until.ts";

export const ROOT = fileURLToPath(new URL("../../", import.meta.url));
export const DROVER = [process.execPath, join(ROOT, "dist/cli/main.js")];

/** Extra certificates are among them, as loading a machine's bundle triples the time that Node.js takes to start. */
const OWN_SETTINGS = /^(NOMAD_|DROVER_(?!TRANSPORT$)|NODE_EXTRA_CA_CERTS$)/;

export interface RunOptions {
  env?: Record<string, string>;
  cwd?: string;
  /** Null leaves the input open, as a terminal would. */
  input?: string | Uint8Array | null;
}

export interface Outcome {
  code: number | null;
  stdout: string;
  stderr: string;
  /** Both streams, in the order they came. */
  output: string;
}

export function temporaryFolder() {
  return realpathSync(mkdtempSync(join(tmpdir(), "drover-test-")));
}

/** A program in a process group of its own, as a shell would start it. It never sees the developer's own settings. */
export class Program {
  readonly child: ChildProcess;
  readonly ended: Promise<Outcome>;
  stdout = "";
  stderr = "";
  output = "";

  constructor([command = "", ...args]: string[], { env, cwd, input }: RunOptions = {}) {
    const inherited = Object.entries(process.env).filter(([name]) => !OWN_SETTINGS.test(name));
    this.child = spawn(command, args, { cwd, detached: true, env: { ...Object.fromEntries(inherited), ...env } });
    for (const stream of ["stdout", "stderr"] as const) {
      this.child[stream]?.setEncoding("utf8").on("data", (text) => {
        this[stream] += text;
        this.output += text;
      });
    }
    this.child.stdin?.on("error", () => {});
    if (input !== null) this.child.stdin?.end(input);
    this.ended = once(this.child, "close").then(([code]) => {
      return { code, stdout: this.stdout, stderr: this.stderr, output: this.output };
    });
  }

  get pid() {
    return this.child.pid ?? Number.NaN;
  }

  get running() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Waits for the output to match, and fails at once if the program ends first. */
  async says(pattern: RegExp) {
    await until(`the output matches ${pattern}`, () => pattern.test(this.output) || !this.running).catch(() => {});
    if (!this.running) await this.ended;
    const match = pattern.exec(this.output);
    if (!match) throw new Error(`Expected ${pattern} in:\n${this.output}`);
    return match;
  }

  /** Signals the whole group, as a terminal does on Ctrl-C. */
  signal(signal: NodeJS.Signals) {
    if (this.running) sendSignal(-this.pid, signal);
  }

  async kill(signal: NodeJS.Signals = "SIGKILL") {
    if (!this.running) return;
    const exited = once(this.child, "exit");
    this.signal(signal);
    await exited;
  }
}

export function run(command: string[], options?: RunOptions) {
  return new Program(command, options).ended;
}
