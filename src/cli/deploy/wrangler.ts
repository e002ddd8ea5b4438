import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import { Failure } from "../failure.ts";

/** Wrangler sends no metrics or crash reports, looks for no update, and prints plain text that can be parsed. */
const QUIET = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_LOG: "log",
  WRANGLER_LOG_SANITIZE: "true",
  FORCE_COLOR: "0",
};

export class WranglerFailure extends Failure {}

/** The package's own wrangler, run in a folder that holds its generated configuration. */
export class Wrangler {
  readonly #folder: string;
  readonly #configPath: string;
  readonly #resultsPath: string;

  constructor(folder: string) {
    this.#folder = folder;
    this.#configPath = join(folder, "wrangler.json");
    this.#resultsPath = join(folder, "results.jsonl");
  }

  configure(config: object): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    writeFileSync(this.#configPath, `${JSON.stringify(config, null, 2)}\n`);
  }

  /** Gives what it prints. With no terminal it asks nothing, and it reads a secret from `input`. */
  async run(args: readonly string[], input = ""): Promise<string> {
    // Not its bin/ wrapper, which reports success when wrangler is killed by a signal.
    const program = createRequire(import.meta.url).resolve("wrangler");
    const { DROVER_ROOT_SECRET: _secret, CLOUDFLARE_ENV: _environment, ...inherited } = process.env;
    rmSync(this.#resultsPath, { force: true });
    const child = spawn(process.execPath, ["--no-warnings", program, ...args, "--config", this.#configPath], {
      cwd: this.#folder,
      env: { ...inherited, ...QUIET, WRANGLER_OUTPUT_FILE_PATH: this.#resultsPath },
    });
    child.stdin.on("error", () => {}).end(input);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    if (code === 0) return stdout;
    const cause = stripVTControlCharacters(stderr.trim() || stdout.trim());
    throw new WranglerFailure(`wrangler ${args.join(" ")} failed:\n${cause}`);
  }

  /** The list that a command prints as JSON, which notices such as that of a proxy may precede. */
  async list<Item>(args: readonly string[]): Promise<Item[]> {
    const printed = await this.run(args);
    const start = printed.search(/^\[/m);
    if (start < 0) throw new Failure(`wrangler ${args.join(" ")} printed no list:\n${printed}`);
    return JSON.parse(printed.slice(start));
  }

  /** Where the last command, a deploy, made the Worker reachable. */
  deployedTargets(): string[] {
    const lines = existsSync(this.#resultsPath) ? readFileSync(this.#resultsPath, "utf8").trim().split("\n") : [];
    const result = lines.map((line) => JSON.parse(line)).find(({ type }) => type === "deploy");
    if (!result?.version_id) throw new Failure("wrangler ended without deploying a version.");
    return result.targets ?? [];
  }
}
