import { errors, jwtVerify, SignJWT } from "jose";
import type { Workload } from "../../model/acl/credentials.ts";
import { toMs } from "../../model/job/duration.ts";
import type { WorkloadIdentity } from "../../model/job/job.ts";
import { DEFAULT_IDENTITY } from "../../model/protocol/identity.ts";
import type { IdentityReply } from "../../model/replies/agent.ts";
import type { Env } from "../env.ts";
import { IDENTITY_ALGORITHM, identityKeysOf } from "../keyring/identity-keys.ts";

/** The audience that means this API, as in Nomad. */
const API_AUDIENCE = "nomadproject.io";
/** Without a `ttl`, a job expects its token to last. The API still refuses it once the allocation has ended. */
const DEFAULT_LIFETIME_S = 365 * 24 * 3600;
const CLOCK_SKEW_S = 60;

interface Claims {
  readonly nomad_namespace: string;
  readonly nomad_job_id: string;
  readonly nomad_allocation_id: string;
  readonly nomad_task: string;
}

export interface Bearer {
  readonly allocId: string;
  readonly task: string;
  readonly expiresAtMs: number;
}

export async function signIdentity(
  env: Env,
  region: string,
  subject: Workload & { readonly allocId: string },
  identity: WorkloadIdentity,
): Promise<IdentityReply> {
  const { namespace, jobId, group, task, allocId } = subject;
  const { signing, published } = await identityKeysOf(env, region);
  const claims: Claims = {
    nomad_namespace: namespace,
    nomad_job_id: jobId,
    nomad_allocation_id: allocId,
    nomad_task: task,
  };
  const nowS = Math.floor(Date.now() / 1000);
  const lifetimeS = Math.ceil(toMs(identity.TTL) / 1000) || DEFAULT_LIFETIME_S;
  const token = await new SignJWT({ ...claims })
    .setProtectedHeader({ alg: IDENTITY_ALGORITHM, kid: published.kid, typ: "JWT" })
    .setSubject([region, namespace, jobId, group, task, identity.Name].join(":"))
    .setAudience(identity.Audience.length > 0 ? identity.Audience : [API_AUDIENCE])
    .setJti(crypto.randomUUID())
    .setIssuedAt(nowS)
    .setNotBefore(nowS - CLOCK_SKEW_S)
    .setExpirationTime(nowS + lifetimeS)
    .sign(signing);
  return { token, lifetimeMs: lifetimeS * 1000 };
}

/** Null unless this region signed it for its own API: a named identity shown to a third party is of no use here. */
export async function verifyIdentity(env: Env, region: string, token: string): Promise<Bearer | null> {
  const { verifying } = await identityKeysOf(env, region);
  try {
    const { payload } = await jwtVerify<Claims>(token, verifying, { algorithms: [IDENTITY_ALGORITHM] });
    const isForUs = payload.sub?.endsWith(`:${DEFAULT_IDENTITY}`) || [payload.aud].flat().includes(API_AUDIENCE);
    if (!isForUs) return null;
    return { allocId: payload.nomad_allocation_id, task: payload.nomad_task, expiresAtMs: (payload.exp ?? 0) * 1000 };
  } catch (error) {
    if (error instanceof errors.JOSEError) return null;
    throw error;
  }
}
