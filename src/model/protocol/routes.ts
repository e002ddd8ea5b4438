/** The agent protocol's routes. The `v1` in them is the protocol's version. All take and give JSON, by POST. */
export const agentRoute = {
  /** `NodeFingerprint` to `RegistrationReply`. Idempotent. */
  register: (nodeId: string): string => `/drover/v1/agent/${nodeId}/register`,
  /** `PollRequest` to `PollReply`; 404 if the region does not know the node, which should register again. */
  poll: (nodeId: string): string => `/drover/v1/agent/${nodeId}/poll`,
  /** A sign of life that asks for nothing, answered at once with a `HeartbeatReply`. */
  heartbeat: (nodeId: string): string => `/drover/v1/agent/${nodeId}/heartbeat`,
  /** `ReportRequest` to `{}`. */
  report: (nodeId: string): string => `/drover/v1/agent/${nodeId}/report`,
  /** `Declaration` to `{}`. Idempotent. */
  declare: (nodeId: string): string => `/drover/v1/agent/${nodeId}/declare`,
  /** `forgottenRequestSchema` to `ForgottenReply`. */
  forgotten: (nodeId: string): string => `/drover/v1/agent/${nodeId}/forgotten`,
};
