import * as z from "zod";
import { hashOf } from "../acl/secrets.ts";
import type { ServiceIdentity } from "../intention.ts";

/** `CertificateRequest` to `CertificateReply`; 404 if the node runs no such allocation, or that has no such sidecar. */
export function certificateRoute(nodeId: string): string {
  return `/drover/v1/agent/${nodeId}/certificate`;
}

export const certificateRequestSchema = z.object({
  allocId: z.string().max(64),
  service: z.string().max(512),
  /** A PKCS #10 request in PEM. Only its key is used. */
  csr: z.string().max(4096),
});

export type CertificateRequest = z.infer<typeof certificateRequestSchema>;

/** The host name that callers verify. It is a hash, as host names ignore case and those of namespaces do not. */
export function certifiedHost({ namespace, name }: ServiceIdentity): string {
  return `${hashOf(`${namespace}/${name}`).slice(0, 40)}.connect.drover`;
}
