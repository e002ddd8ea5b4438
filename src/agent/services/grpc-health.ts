// This uses `node:http2`, as @grpc/grpc-js never closes a connection on which the server has not spoken, and so would
// lose a descriptor at each probe of a task that hangs.
import { once } from "node:events";
import { type ClientHttp2Stream, connect as connectHttp2, type IncomingHttpHeaders } from "node:http2";
import { connect, isIPv6, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import type { ServiceCheck } from "../../model/job/job.ts";
import type { Endpoint } from "./endpoint.ts";

const REQUEST_HEADERS = {
  ":method": "POST",
  ":path": "/grpc.health.v1.Health/Check",
  "content-type": "application/grpc",
  "user-agent": "drover",
  te: "trailers",
};

/** Before each message: whether it is compressed, and its length. */
const PREFIX_BYTES = 5;
// Each message of the health protocol has one field, number 1: a text in the request, and a number in the reply.
const TEXT_FIELD = 0x0a;
const NUMBER_FIELD = 0x08;
const STATUSES = ["UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"];
const EXPECTED_ERRORS = new Map([
  ["5", "NOT_FOUND"],
  ["12", "UNIMPLEMENTED"],
]);

function varint(value: number): number[] {
  return value < 0x80 ? [value] : [0x80 | (value & 0x7f), ...varint(value >> 7)];
}

function requestFor(service: string): Buffer {
  const name = Buffer.from(service);
  const message = Buffer.concat([Buffer.from([TEXT_FIELD, ...varint(name.length)]), name]);
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

function open(check: ServiceCheck, { address: host, port }: Endpoint): Socket {
  if (!check.GRPCUseTLS) return connect({ host, port });
  const servername = check.TLSServerName || undefined;
  return connectTls({ host, port, servername, rejectUnauthorized: !check.TLSSkipVerify, ALPNProtocols: ["h2"] });
}

async function readStatus(call: ClientHttp2Stream): Promise<string> {
  // A failure comes in the trailers, or in the headers if there is no message.
  const headers: IncomingHttpHeaders = {};
  for (const event of ["response", "trailers"]) call.on(event, (more) => Object.assign(headers, more));
  let start = Buffer.alloc(0);
  for await (const chunk of call) start = Buffer.concat([start, chunk]).subarray(0, PREFIX_BYTES + 2);

  const code = headers["grpc-status"]?.toString();
  if (code === undefined) throw new Error("the answer is not gRPC");
  if (code !== "0") {
    const name = EXPECTED_ERRORS.get(code) ?? `error ${code}`;
    throw new Error(`${name}: ${headers["grpc-message"]?.toString().replaceAll("%20", " ") ?? ""}`);
  }
  const [field, value = 0] = start.subarray(PREFIX_BYTES);
  return STATUSES[field === NUMBER_FIELD ? value : 0] ?? `status ${value}`;
}

/** Gives the status that the standard health service answers. */
export async function askGrpcHealth(check: ServiceCheck, endpoint: Endpoint, signal: AbortSignal): Promise<string> {
  const { address, port } = endpoint;
  const socket = open(check, endpoint);
  signal.addEventListener("abort", () => socket.destroy());
  try {
    await once(socket, check.GRPCUseTLS ? "secureConnect" : "connect", { signal });
    const host = (check.GRPCUseTLS && check.TLSServerName) || (isIPv6(address) ? `[${address}]` : address);
    const origin = `${check.GRPCUseTLS ? "https" : "http"}://${host}:${port}`;
    // The call fails with its session.
    const session = connectHttp2(origin, { createConnection: () => socket }).on("error", () => {});
    return await readStatus(session.request(REQUEST_HEADERS).end(requestFor(check.GRPCService ?? "")));
  } finally {
    socket.destroy();
  }
}
