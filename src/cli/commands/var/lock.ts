import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { parseDuration, toMs, toNs } from "../../../model/job/duration.ts";
import type { TextMap } from "../../../model/replies/fields.ts";
import type { VariableReply } from "../../../model/replies/variable.ts";
import { DEFAULT_LOCK_TIME_MS } from "../../../model/variable.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, subcommand } from "../../client/client-command.ts";
import { Failure } from "../../failure.ts";
import { durationNs, wholeNumber } from "../../option-values.ts";
import { printAside } from "../../terminal/print.ts";
import { GuardedCommand } from "./guarded-command.ts";
import { isPassing, Lease } from "./lease.ts";

const DEFAULT_RETRIES = 5;
const RETRY_MS = 1000;
/** As in Nomad. */
const BACKOFF_TTLS = 1.1;
const LONGEST_GRACE_MS = 10_000;

interface LockOptions extends ClientOptions {
  ttl?: number;
  delay?: number;
  backoff?: number;
  maxRetry?: number;
  earlyReturn?: boolean;
  shell: boolean;
}

/** False if another has the lock, and the caller will not wait. */
async function awaitLock(
  lease: Lease,
  items: TextMap | undefined,
  ttlNs: number,
  options: LockOptions,
): Promise<boolean> {
  for (let failures = 0; ; ) {
    try {
      if (await lease.acquire(items)) return true;
      if (options.earlyReturn) return false;
      if (options.verbose) printAside("Another has the lock. Waiting.");
      failures = 0;
      await sleep(toMs(options.backoff ?? ttlNs * BACKOFF_TTLS));
    } catch (error) {
      if (!isPassing(error) || ++failures > (options.maxRetry ?? DEFAULT_RETRIES)) throw error;
      await sleep(RETRY_MS * failures);
    }
  }
}

/** Takes `PATH`, `@FILE` or `PATH @FILE` off the front of the words. */
async function readArguments(words: string[]): Promise<{ variable: Partial<VariableReply>; command: string[] }> {
  const rest = [...words];
  const path = rest[0]?.startsWith("@") ? undefined : rest.shift();
  const file = rest[0]?.startsWith("@") ? rest.shift()?.slice(1) : undefined;
  const command = rest[0] === "--" ? rest.slice(1) : rest;
  if (command[0]?.startsWith("-") ?? true) throw new Failure("Put options before the path, and a command after it.");
  if (file === undefined) return { variable: { Path: path }, command };
  const written = await (await import("../../files/specification-files.ts")).readVariableFile(file);
  return { variable: { ...written, Path: path ?? written.Path }, command };
}

function timeNs(written: string | undefined): number {
  const ns = written ? parseDuration(`${written}`) : 0;
  if (ns === null) throw new Failure(`The lock's "${written}" is not a duration such as "15s".`);
  return ns || toNs(DEFAULT_LOCK_TIME_MS);
}

async function lock(first: string, words: string[], options: LockOptions): Promise<void> {
  const { variable, command } = await readArguments([first, ...words]);
  const { Path: path = "", Namespace, Items, Lock } = variable;
  const { ttl = timeNs(Lock?.TTL), delay = timeNs(Lock?.LockDelay) } = options;
  const api = new Api({ ...options, namespace: options.namespace || Namespace });
  const lease = new Lease(api, path, { ttl, delay });
  if (!(await awaitLock(lease, Items, ttl, options))) {
    return printAside(`Another has the lock on "${path}", so nothing was run.`);
  }

  const done = new AbortController();
  try {
    const running = new GuardedCommand(
      options.shell ? [process.env.SHELL || "/bin/sh", "-c", command.join(" ")] : command,
    );
    const loss = await Promise.race([running.exitCode.then(() => null), lease.keep(done.signal)]);
    if (loss !== null) {
      // Another may have the lock once the delay is over.
      await running.end(Math.min(toMs(delay) / 2, LONGEST_GRACE_MS));
      throw new Failure(`The lock on "${path}" is lost, so the command was ended: ${loss}`);
    }
    process.exitCode = await running.exitCode;
  } finally {
    done.abort();
    await lease.release().catch(() => printAside(`The lock on "${path}" was not released. It ends by itself.`));
  }
}

export function defineLock(command: Command): void {
  const examples = [
    "var lock db/migration ./migrate.sh",
    "var lock --early-return --no-shell backup restic backup /srv",
  ];
  subcommand(command, "lock <path> <command...>", "Run a command while holding a variable's lock", examples)
    .usage("[options] [path] [@specification] <command...>")
    .option("--ttl <duration>", "how long the lock lasts without a renewal (default: 15s)", durationNs)
    .option("--delay <duration>", "how long nobody gets it after a missed TTL (default: 15s)", durationNs)
    .option("--backoff <duration>", "how long to wait between tries (default: 1.1 TTLs)", durationNs)
    .option("--max-retry <count>", "how often to ask again for the lock if the server fails (default: 5)", wholeNumber)
    .option("--early-return", "run nothing, and exit 0, if another has the lock")
    .option("--no-shell", "run the command itself, and not through $SHELL")
    .passThroughOptions()
    .action(lock);
}
