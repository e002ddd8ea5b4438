import { createInterface } from "node:readline";
import type { DockerConfig } from "../../../model/job/drivers/docker.ts";
import { formatDuration, toMs } from "../../../model/job/duration.ts";
import { Refusal } from "../../../model/refusal.ts";
import { messageOf } from "../../log.ts";
import { pause } from "../../pause.ts";
import { type Engine, nullIfMissing } from "./engine.ts";

const FIRST_PROGRESS_EVENT_MS = 2000;
const LONGEST_PROGRESS_GAP_MS = 120_000;
const BYTES_PER_MIB = 2 ** 20;

type Tell = (message: string) => void;

export interface ImageName {
  readonly full: string;
  readonly repository: string;
  /** A tag or a digest. */
  readonly version: string;
}

export function parseImageName(written: string): ImageName {
  const full = written.replace(/^https?:\/\//, "");
  const pattern = /^(?<repository>(?:[\w.[\]:-]+\/)*[\w.-]+)(?::(?<tag>[\w.-]+))?(?:@(?<digest>\w+:[\da-f]+))?$/;
  const { repository, tag = "latest", digest } = pattern.exec(full)?.groups ?? {};
  if (!repository || full.includes("..")) throw new Refusal(400, `"${written}" is not the name of an image`);
  return { full, repository, version: digest ?? tag };
}

export async function hasImage(engine: Engine, name: string): Promise<boolean> {
  return (await engine.call("GET", `/images/${name}/json`).catch(nullIfMissing)) !== null;
}

export async function stopSignalOf(engine: Engine, config: DockerConfig): Promise<string> {
  type Details = { readonly Config?: { readonly StopSignal?: string } };
  const { Config } = await engine.call<Details>("GET", `/images/${parseImageName(config.image).full}/json`);
  return Config?.StopSignal || "SIGTERM";
}

/** Pulls an image that is missing, has `force_pull`, or has the moving tag `latest`. */
export async function ensureImage(
  engine: Engine,
  config: DockerConfig,
  tell: Tell,
  signal: AbortSignal,
): Promise<void> {
  const image = parseImageName(config.image);
  const usable = !config.force_pull && (await hasImage(engine, image.full));
  if (usable && image.version !== "latest") return;

  tell("Downloading image");
  const pulling = new AbortController();
  const abort = (): void => pulling.abort(signal.reason);
  signal.addEventListener("abort", abort);
  const timeoutNs = config.image_pull_timeout;
  void pause(toMs(timeoutNs), pulling.signal).then(() => {
    pulling.abort(new Error(`image_pull_timeout of ${formatDuration(timeoutNs)} has passed`));
  });
  try {
    signal.throwIfAborted();
    await pull(engine, image, config.auth, tell, pulling.signal);
  } catch (error) {
    const message = `Failed to pull \`${image.full}\`: ${messageOf(pulling.signal.reason ?? error)}`;
    if (!usable || signal.aborted) throw new Error(message);
    tell(`${message}. Using the copy on this node`);
  } finally {
    signal.removeEventListener("abort", abort);
    pulling.abort();
  }
}

interface PullMessage {
  readonly id?: string;
  readonly status?: string;
  readonly error?: string;
  readonly errorDetail?: { readonly message?: string };
  readonly progressDetail?: { readonly current?: number; readonly total?: number };
}

async function pull(
  engine: Engine,
  { repository, version }: ImageName,
  auth: DockerConfig["auth"],
  tell: Tell,
  signal: AbortSignal,
): Promise<void> {
  const progress = new PullProgress();
  void announce(progress, tell, signal);
  const query = { fromImage: repository, tag: version };
  const headers = auth ? { "x-registry-auth": encodeAuth(auth, repository) } : undefined;
  const input = await engine.stream("POST", "/images/create", { query, headers, signal });
  try {
    // The status is 200 before the pull has begun, so a failure arrives as a line.
    for await (const line of createInterface({ input })) {
      const message: PullMessage = JSON.parse(line || "{}");
      const failure = message.errorDetail?.message ?? message.error;
      if (failure) throw new Error(failure);
      progress.note(message);
    }
  } finally {
    // Otherwise readline would pass on a later reset of the connection, with nobody left to catch it.
    input.destroy();
  }
}

/** The gaps grow, as a task keeps only its last few events. */
async function announce(progress: PullProgress, tell: Tell, signal: AbortSignal): Promise<void> {
  for (let gapMs = FIRST_PROGRESS_EVENT_MS; ; gapMs = Math.min(gapMs * 4, LONGEST_PROGRESS_GAP_MS)) {
    await pause(gapMs, signal);
    if (signal.aborted) return;
    tell(`Docker image pull progress: ${progress.describe()}`);
  }
}

/** The engine wants the URL-safe alphabet, with padding. */
function encodeAuth(auth: NonNullable<DockerConfig["auth"]>, repository: string): string {
  const [first = "", ...rest] = repository.split("/");
  const registry = rest.length > 0 && /[.:]|^localhost$/.test(first) ? first : "docker.io";
  const { username, password, email, server_address } = auth;
  const json = JSON.stringify({ username, password, email, serveraddress: server_address || registry });
  return Buffer.from(json).toString("base64").replaceAll("+", "-").replaceAll("/", "_");
}

class PullProgress {
  readonly #layers = new Map<string, { currentBytes: number; totalBytes: number; done: boolean }>();

  note({ id, status = "", progressDetail }: PullMessage): void {
    if (!id || status.startsWith("Pulling from")) return;
    const layer = this.#layers.get(id) ?? { currentBytes: 0, totalBytes: 0, done: false };
    this.#layers.set(id, layer);
    if (status === "Downloading") {
      layer.currentBytes = progressDetail?.current ?? 0;
      layer.totalBytes = Math.max(progressDetail?.total ?? 0, layer.currentBytes);
    } else if (["Download complete", "Pull complete", "Already exists"].includes(status)) {
      layer.currentBytes = layer.totalBytes;
      layer.done = true;
    }
  }

  describe(): string {
    const layers = [...this.#layers.values()];
    if (layers.length === 0) return "waiting for the registry";
    const mib = (field: "currentBytes" | "totalBytes"): string =>
      (layers.reduce((sum, layer) => sum + layer[field], 0) / BYTES_PER_MIB).toFixed(1);
    const done = layers.filter((layer) => layer.done).length;
    return `pulled ${done}/${layers.length} layers (${mib("currentBytes")}/${mib("totalBytes")} MiB)`;
  }
}
