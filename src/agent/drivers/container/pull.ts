import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { BYTES_PER_MB } from "../../../model/units.ts";
import { pause } from "../../pause.ts";
import type { Credentials } from "./credentials.ts";
import type { Engine } from "./engine.ts";
import type { ImageName } from "./image-name.ts";

const FIRST_PROGRESS_EVENT_MS = 2000;
const LONGEST_PROGRESS_GAP_MS = 120_000;

export type Tell = (message: string) => void;

export interface PullRequest {
  readonly image: ImageName;
  /** Such as `linux/arm64`, or "" for the engine's own. */
  readonly platform: string;
  readonly verifiesTls: boolean;
  readonly credentials: Credentials | null;
  readonly tell: Tell;
  readonly signal: AbortSignal;
}

interface PullMessage {
  readonly id?: string;
  readonly stream?: string;
  readonly status?: string;
  readonly error?: string;
  readonly errorDetail?: { readonly message?: string };
  readonly progressDetail?: { readonly current?: number; readonly total?: number };
}

export async function pull(engine: Engine, request: PullRequest): Promise<void> {
  const progress = new PullProgress();
  const ended = new AbortController();
  void announce(progress, request.tell, ended.signal);
  try {
    await readMessages(await beginPull(engine, request), (message) => progress.note(message));
  } finally {
    ended.abort();
  }
}

function beginPull(
  engine: Engine,
  { image, platform, verifiesTls, credentials, signal }: PullRequest,
): Promise<Readable> {
  const headers = credentials ? { "x-registry-auth": encodeAuth(credentials) } : undefined;
  if (verifiesTls) {
    // Podman may resolve a short name to another registry than the one that the credentials are for.
    const fromImage = credentials ? image.qualified : image.repository;
    const query = { fromImage, tag: image.version, ...(platform && { platform }) };
    return engine.stream("POST", "/images/create", { query, headers, signal });
  }
  // Only Podman's own API can do without TLS for one pull.
  const [OS = "", Arch = "", Variant = ""] = platform.split("/");
  const reference = `${image.qualified}${image.version.includes(":") ? "@" : ":"}${image.version}`;
  const query = { reference, tlsVerify: false, OS, Arch, Variant };
  return engine.stream("POST", "/libpod/images/pull", { query, headers, signal });
}

/** Loads an archive's images, and gives the name or the id of the first. */
export async function load(engine: Engine, archive: Readable, signal: AbortSignal): Promise<string> {
  let said = "";
  const input = await engine.stream("POST", "/images/load", { query: { quiet: true }, body: archive, signal });
  await readMessages(input, ({ stream = "" }) => {
    said += stream;
  });
  const name = /Loaded image(?: ID|\(s\))?: ([^\s,]+)/.exec(said)?.[1];
  if (name === undefined) throw new Error("it holds no image");
  return name;
}

/** The status is 200 before the work has begun, so a failure arrives as a line. */
async function readMessages(input: Readable, note: (message: PullMessage) => void): Promise<void> {
  try {
    for await (const line of createInterface({ input })) {
      const message: PullMessage = JSON.parse(line || "{}");
      const failure = message.errorDetail?.message ?? message.error;
      if (failure) throw new Error(failure);
      note(message);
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
function encodeAuth(credentials: Credentials): string {
  return Buffer.from(JSON.stringify(credentials)).toString("base64").replaceAll("+", "-").replaceAll("/", "_");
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
      (layers.reduce((sum, layer) => sum + layer[field], 0) / BYTES_PER_MB).toFixed(1);
    const done = layers.filter((layer) => layer.done).length;
    return `pulled ${done}/${layers.length} layers (${mib("currentBytes")}/${mib("totalBytes")} MiB)`;
  }
}
