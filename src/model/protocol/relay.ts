import * as z from "zod";

/**
 * How the server reaches a node that listens on no port. The node's poll delivers the id of a relay, the agent opens a
 * WebSocket to it, and is told one request. It refuses, or accepts and sends the answer's bytes as binary messages.
 */
export const relayRoute = {
  control: (nodeId: string, relayId: string): string => `/drover/v1/agent/${nodeId}/relay/${relayId}`,
  /** The agent accepts `exec` by opening this second socket, whose other end is the client's own. */
  session: (nodeId: string, relayId: string): string => `/drover/v1/agent/${nodeId}/relay/${relayId}/session`,
};

/** The most bytes that an agent may have sent and the client not yet taken. */
export const RELAY_WINDOW_BYTES = 1024 * 1024;
/** The most bytes in one binary message. */
export const RELAY_CHUNK_BYTES = 128 * 1024;
/** How often the agent says `alive`. The relay answers each with its own. */
export const RELAY_PULSE_MS = 3_000;
/** Either side gives up after hearing nothing for this long. */
export const RELAY_SILENCE_MS = 20_000;

/** Where a stream starts, and how it goes on. */
export interface StreamOptions {
  readonly origin: "start" | "end";
  /** Bytes from the origin: forwards from the start, backwards from the end. */
  readonly offset: number;
  readonly follow: boolean;
  /** Bare bytes instead of Nomad's JSON frames. */
  readonly plain: boolean;
}

export type LogType = "stdout" | "stderr";

/** Paths are relative to the allocation's folder. A task of "" means every task. */
export type AllocationRequest = { readonly allocId: string } & (
  | { readonly kind: "list"; readonly path: string }
  | { readonly kind: "stat"; readonly path: string }
  | { readonly kind: "read"; readonly path: string; readonly offset: number; readonly limit: number | null }
  | { readonly kind: "stream"; readonly path: string; readonly options: StreamOptions }
  | { readonly kind: "logs"; readonly task: string; readonly type: LogType; readonly options: StreamOptions }
  | { readonly kind: "allocationStats"; readonly task: string }
  | { readonly kind: "checks" }
  | { readonly kind: "restart"; readonly task: string; readonly allTasks: boolean }
  | { readonly kind: "signal"; readonly task: string; readonly signal: string }
  | { readonly kind: "collect" }
  | { readonly kind: "exec"; readonly task: string; readonly command: readonly string[]; readonly tty: boolean }
);

export type RelayRequest = AllocationRequest | { readonly kind: "hostStats" } | { readonly kind: "collectAll" };

/** Whether the answer is a file's own bytes, and not JSON. */
export function isBare(request: RelayRequest): boolean {
  return request.kind === "read" || ("options" in request && request.options.plain);
}

/** From the relay, as JSON text. The agent starts with a window's worth of credit. */
export type RelayMessage =
  | { readonly type: "request"; readonly request: RelayRequest }
  | { readonly type: "credit"; readonly bytes: number }
  | { readonly type: "alive" };

/** From the agent, as JSON text. An answer is whole only if `end` follows it. */
export const agentMessageSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("accept"), totalBytes: z.int().min(0).optional() }),
  z.object({
    type: z.literal("refuse"),
    status: z.literal([400, 403, 404, 409, 413, 429, 503]),
    message: z.string(),
  }),
  z.object({ type: z.literal("end") }),
  z.object({ type: z.literal("alive") }),
]);

export type AgentMessage = z.infer<typeof agentMessageSchema>;
