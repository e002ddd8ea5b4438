import { existsSync } from "node:fs";
import { type ClientRequest, type IncomingMessage, type RequestOptions, request } from "node:http";
import { type Duplex, Readable } from "node:stream";
import { text } from "node:stream/consumers";

/** An engine that lacks this version of the API is spoken to in its nearest one. */
const PREFERRED_API_MINOR = 47;
const CALL_TIMEOUT_MS = 120_000;

export class EngineError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.name = "EngineError";
    this.status = status;
  }
}

/** For `catch`: a thing that is not there gives null. */
export function nullIfMissing(error: unknown): null {
  if (error instanceof EngineError && error.status === 404) return null;
  throw error;
}

export interface Call {
  readonly query?: Readonly<Record<string, string | number | boolean>>;
  /** Bytes and streams are sent as they are, anything else as JSON. */
  readonly body?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
}

export interface EngineVersion {
  readonly version: string;
  readonly isPodman: boolean;
  readonly arch: string;
  readonly apiMinor: number;
}

interface VersionReply {
  Version: string;
  ApiVersion: string;
  MinAPIVersion: string;
  Arch: string;
  Components?: { Name: string }[];
}

/** Where sockets of these names are kept, for root and then for the agent's user. */
export function usualSockets(...names: string[]): string[] {
  const folders = ["/var/run", "/run", process.env.XDG_RUNTIME_DIR].flatMap((folder) => folder || []);
  return folders.flatMap((folder) => names.map((name) => `${folder}/${name}`));
}

/** Null if none of the sockets is there. */
function locate(host: string | readonly string[]): RequestOptions | null {
  if (typeof host !== "string") {
    const socketPath = host.find(existsSync);
    return socketPath ? { socketPath } : null;
  }
  if (host.startsWith("unix://")) return { socketPath: host.slice("unix://".length) };
  const url = URL.parse(host);
  if (url?.protocol !== "tcp:") throw new Error(`its address must begin with unix:// or tcp://, but is "${host}"`);
  if (process.env.DOCKER_TLS_VERIFY) throw new Error("TLS to the engine is not supported; use its unix:// socket");
  return { host: url.hostname.replace(/^\[|\]$/g, ""), port: url.port || 2375 };
}

/** The Docker Engine API, which Podman also serves. */
export class Engine {
  readonly #host: string | readonly string[];
  #version: EngineVersion | null = null;
  /** The `Server` header that came with it, such as `Libpod/5.4.2 (linux)`. */
  #server: string | undefined;

  /** Takes an address such as `DOCKER_HOST` has, or the paths of sockets, of which the first that exists is used. */
  constructor(host: string | readonly string[]) {
    this.#host = host;
  }

  isPresent(): boolean {
    return locate(this.#host) !== null;
  }

  /** Null for an engine that is reached over TCP. */
  get socketPath(): string | null {
    return locate(this.#host)?.socketPath ?? null;
  }

  /** The engine may have been upgraded or stopped. A ping tells, whereas Podman runs dpkg or rpm to give its version. */
  async refreshVersion(signal: AbortSignal): Promise<EngineVersion> {
    if (this.#version !== null && this.#server?.includes(this.#version.version)) {
      const ping = await this.#send("GET", "/_ping", { signal });
      await text(ping);
      if (ping.headers.server === this.#server) return this.#version;
    }
    const answer = await this.#send("GET", "/version", { signal });
    const reply: VersionReply = JSON.parse(await text(answer));
    const [newest = 0, oldest = 0] = [reply.ApiVersion, reply.MinAPIVersion].map((text) => Number(text.split(".")[1]));
    const apiMinor = Math.max(oldest, Math.min(newest, PREFERRED_API_MINOR));
    const isPodman = (reply.Components ?? []).some(({ Name }) => Name.startsWith("Podman"));
    this.#version = { version: reply.Version, isPodman, arch: reply.Arch, apiMinor };
    this.#server = answer.headers.server?.toString();
    return this.#version;
  }

  async version(): Promise<EngineVersion> {
    return this.#version ?? this.refreshVersion(AbortSignal.timeout(CALL_TIMEOUT_MS));
  }

  /** A call that is answered promptly, with JSON or with nothing. */
  async call<Reply = unknown>(method: string, path: string, call: Omit<Call, "signal"> = {}): Promise<Reply> {
    const reply = await this.stream(method, path, { ...call, signal: AbortSignal.timeout(CALL_TIMEOUT_MS) });
    return JSON.parse((await text(reply)) || "null");
  }

  /** A call that may last for ever, unless its signal ends it. */
  async stream(method: string, path: string, call: Call = {}): Promise<Readable> {
    return this.#send(method, await this.#versioned(path), call);
  }

  /** Takes over the connection, for a command's input and output. */
  async hijack(path: string, body: unknown): Promise<Duplex> {
    const headers = { connection: "Upgrade", upgrade: "tcp" };
    const outgoing = this.#open("POST", await this.#versioned(path), { body, headers });
    return new Promise((resolve, reject) => {
      outgoing.on("upgrade", (_reply, socket, head) => {
        if (head.length > 0) socket.unshift(head);
        resolve(socket);
      });
      outgoing.on("response", (reply) => failureOf(reply).then(reject, reject));
      outgoing.on("error", reject);
    });
  }

  async #versioned(path: string): Promise<string> {
    return `/v1.${(await this.version()).apiMinor}${path}`;
  }

  async #send(method: string, path: string, call: Call): Promise<IncomingMessage> {
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      this.#open(method, path, call).on("response", resolve).on("error", reject);
    });
    // 304 is how the engine says that a container already runs.
    if ((reply.statusCode ?? 0) < 300 || reply.statusCode === 304) return reply;
    throw await failureOf(reply);
  }

  #open(method: string, path: string, { query = {}, body, headers, signal }: Call): ClientRequest {
    const address = locate(this.#host);
    if (address === null) throw new Error("no Docker or Podman socket was found");
    const search = new URLSearchParams(
      Object.entries(query).map(([name, value]): [string, string] => [name, String(value)]),
    );
    const isBytes = body instanceof Uint8Array || body instanceof Readable;
    const outgoing = request({
      ...address,
      method,
      path: `${path}?${search}`,
      headers: { "content-type": isBytes ? "application/x-tar" : "application/json", ...headers },
      agent: false,
      signal,
    });
    if (!(body instanceof Readable)) return outgoing.end(isBytes ? body : JSON.stringify(body));
    return body.on("error", (error) => outgoing.destroy(error)).pipe(outgoing);
  }
}

async function failureOf(reply: IncomingMessage): Promise<EngineError> {
  const body = await text(reply);
  const isJson = reply.headers["content-type"]?.startsWith("application/json") && body.startsWith("{");
  const message: string | undefined = isJson ? JSON.parse(body).message : body.trim();
  return new EngineError(reply.statusCode ?? 0, message || `the engine answered ${reply.statusCode}`);
}
