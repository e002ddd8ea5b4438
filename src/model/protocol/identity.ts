import * as z from "zod";

/** `IdentityRequest` to `IdentityReply`; 404 if the node runs no such task, or the task has no such identity. */
export function identityRoute(nodeId: string): string {
  return `/drover/v1/agent/${nodeId}/identity`;
}

export const DEFAULT_IDENTITY = "default";

export const identityRequestSchema = z.object({
  allocId: z.string().max(64),
  task: z.string().max(512),
  name: z.string().max(128),
});

export type IdentityRequest = z.infer<typeof identityRequestSchema>;
