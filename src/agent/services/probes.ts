import { once } from "node:events";
import { type IncomingMessage, request as requestHttp, STATUS_CODES } from "node:http";
import { connect, isIPv6 } from "node:net";
import { messageOf } from "../../model/error-message.ts";
import { toMs } from "../../model/job/duration.ts";
import type { Service, ServiceCheck } from "../../model/job/job.ts";
import type { Endpoint } from "./endpoint.ts";

export const MAX_OUTPUT_BYTES = 3072;
const MAX_REDIRECTS = 10;
const TOO_MANY_REQUESTS = 429;

export type Level = "passing" | "warning" | "critical";

export interface ProbeOutcome {
  readonly level: Level;
  readonly output: string;
  readonly statusCode?: number;
}

/** Runs a command in a task, and ends it on `signal`. */
export type RunScript = (
  task: string,
  command: readonly string[],
  signal: AbortSignal,
) => Promise<{ exitCode: number; output: string }>;

/** An interpolated check, and where it is aimed. */
export interface CheckTarget {
  readonly check: ServiceCheck;
  readonly provider: Service["Provider"];
  /** The reason, where the check's port or address does not exist. */
  readonly endpoint: Endpoint | string;
}

/** Never throws, and never outlasts the check's timeout. */
export async function probe(target: CheckTarget, runScript: RunScript, stopped: AbortSignal): Promise<ProbeOutcome> {
  const timeoutMs = toMs(target.check.Timeout);
  const attempt = new AbortController();
  const abort = (): void => attempt.abort();
  const timer = setTimeout(abort, Math.min(timeoutMs, 2 ** 31 - 1));
  stopped.addEventListener("abort", abort);
  const timedOut: ProbeOutcome = { level: "critical", output: `no answer within ${timeoutMs} ms` };
  try {
    const aborted = once(attempt.signal, "abort").then(() => timedOut);
    return await Promise.race([aborted, probeByType(target, runScript, attempt.signal)]);
  } catch (error) {
    return attempt.signal.aborted ? timedOut : { level: "critical", output: messageOf(error) };
  } finally {
    clearTimeout(timer);
    stopped.removeEventListener("abort", abort);
  }
}

async function probeByType(target: CheckTarget, runScript: RunScript, signal: AbortSignal): Promise<ProbeOutcome> {
  const { check, endpoint } = target;
  if (check.Type === "script") {
    const { exitCode, output } = await runScript(check.TaskName, [check.Command, ...check.Args], signal);
    return { level: (["passing", "warning"] as const)[exitCode] ?? "critical", output };
  }
  if (typeof endpoint === "string") throw new Error(endpoint);
  if (check.Type === "grpc") return probeGrpc(check, endpoint, signal);
  return check.Type === "tcp" ? probeTcp(endpoint, signal) : probeHttp(target, endpoint, signal);
}

async function probeTcp({ address, port }: Endpoint, signal: AbortSignal): Promise<ProbeOutcome> {
  const socket = connect({ host: address, port });
  try {
    await once(socket, "connect", { signal });
    return { level: "passing", output: "tcp ok" };
  } finally {
    socket.destroy();
  }
}

async function probeGrpc(check: ServiceCheck, endpoint: Endpoint, signal: AbortSignal): Promise<ProbeOutcome> {
  // Only a node that has such a check loads HTTP/2.
  const { askGrpcHealth } = await import("./grpc-health.ts");
  const status = await askGrpcHealth(check, endpoint, signal).catch(messageOf);
  if (status === "SERVING") return { level: "passing", output: "grpc ok" };
  return { level: "critical", output: status.slice(0, MAX_OUTPUT_BYTES) };
}

async function probeHttp(
  { check, provider }: CheckTarget,
  endpoint: Endpoint,
  signal: AbortSignal,
): Promise<ProbeOutcome> {
  const host = isIPv6(endpoint.address) ? `[${endpoint.address}]` : endpoint.address;
  let url = new URL(`${check.Protocol || "http"}://${host}:${endpoint.port}/${check.Path.replace(/^\//, "")}`);
  let request = check;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const reply = await send(url, request, signal);
    const { statusCode = 0, headers } = reply;
    const next = statusCode >= 300 && statusCode < 400 && headers.location ? new URL(headers.location, url) : null;
    // A check is about this service: a redirect to another host, such as a login page, shows that it is alive.
    if (next?.hostname !== url.hostname) return outcomeOf(reply, provider);
    reply.destroy();
    url = next;
    if (statusCode < 307 && request.Method !== "HEAD") request = { ...request, Method: "GET", Body: "" };
  }
  throw new Error(`more than ${MAX_REDIRECTS} redirects`);
}

async function send(url: URL, check: ServiceCheck, signal: AbortSignal): Promise<IncomingMessage> {
  const open = url.protocol === "https:" ? (await import("node:https")).request : requestHttp;
  const headers = Object.entries(check.Header).map(([name, values]) => [name, values.length > 1 ? values : values[0]]);
  const request = open(url, {
    method: check.Method || "GET",
    headers: {
      "user-agent": "drover",
      ...(check.Body !== "" && { "content-length": Buffer.byteLength(check.Body) }),
      ...Object.fromEntries(headers.filter(([, value]) => value !== undefined)),
    },
    rejectUnauthorized: !check.TLSSkipVerify,
    servername: check.TLSServerName || undefined,
    agent: false,
    signal,
  });
  return new Promise((resolve, reject) => request.on("response", resolve).on("error", reject).end(check.Body));
}

async function outcomeOf(reply: IncomingMessage, provider: Service["Provider"]): Promise<ProbeOutcome> {
  const { statusCode = 0 } = reply;
  if (statusCode < 400) {
    reply.destroy();
    return { level: "passing", output: "http ok", statusCode };
  }
  let body = Buffer.alloc(0);
  for await (const chunk of reply) {
    body = Buffer.concat([body, chunk]).subarray(0, MAX_OUTPUT_BYTES);
    if (body.length === MAX_OUTPUT_BYTES) break;
  }
  const level = statusCode === TOO_MANY_REQUESTS && provider === "consul" ? "warning" : "critical";
  return { level, output: body.toString() || (STATUS_CODES[statusCode] ?? ""), statusCode };
}
