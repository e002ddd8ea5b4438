/** A poll, a report or a declaration, however it travels. */
export const MAX_AGENT_BODY_BYTES = 8_000_000;

/** The agent protocol's routes. The `v1` in them is the protocol's version. All but the socket take JSON, by POST. */
export const agentRoute = {
  /** `NodeFingerprint` to `RegistrationReply`. Idempotent. */
  register: (nodeId: string): string => `/drover/v1/agent/${nodeId}/register`,
  /** `PollRequest` to `PollReply`; 404 if the region does not know the node, which should register again. */
  poll: (nodeId: string): string => `/drover/v1/agent/${nodeId}/poll`,
  /** A sign of life that asks for nothing, answered at once with a `HeartbeatReply`. */
  heartbeat: (nodeId: string): string => `/drover/v1/agent/${nodeId}/heartbeat`,
  /** `ReportRequest` to `{}`. */
  report: (nodeId: string): string => `/drover/v1/agent/${nodeId}/report`,
  /** `UsageReport` to `{}`, as often as the last `PollReply` asks. */
  usage: (nodeId: string): string => `/drover/v1/agent/${nodeId}/usage`,
  /** A WebSocket for polls, heartbeats, reports and usage: see `socket.ts`. */
  socket: (nodeId: string): string => `/drover/v1/agent/${nodeId}/socket`,
  /** `Declaration` to `{}`. Idempotent. */
  declare: (nodeId: string): string => `/drover/v1/agent/${nodeId}/declare`,
  /** `VolumeReport` to `{}`. Idempotent. */
  volume: (nodeId: string): string => `/drover/v1/agent/${nodeId}/volume`,
  /** `forgottenRequestSchema` to `ForgottenReply`. */
  forgotten: (nodeId: string): string => `/drover/v1/agent/${nodeId}/forgotten`,
};
