import { errors, type JWSHeaderParameters, jwtVerify, SignJWT } from "jose";
import type { Workload } from "../../model/acl/credentials.ts";
import { toMs } from "../../model/job/duration.ts";
import type { WorkloadIdentity } from "../../model/job/job.ts";
import { activeKey, USUAL_IDENTITY_LIFETIME_MS } from "../../model/keyring.ts";
import { DEFAULT_IDENTITY } from "../../model/protocol/identity.ts";
import type { IdentityReply } from "../../model/replies/agent.ts";
import { IDENTITY_ALGORITHM, signerOf, signersOf } from "../keyring/identity-keys.ts";
import { type KeyUser, readKeys } from "../keyring/key-store.ts";
import { type Asking, issuerOf } from "./issuer.ts";

/** The audience that means this API, as in Nomad. */
const API_AUDIENCE = "nomadproject.io";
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
  call: KeyUser & Asking,
  subject: Workload & { readonly allocId: string },
  identity: WorkloadIdentity,
): Promise<IdentityReply> {
  const { namespace, jobId, group, task, allocId } = subject;
  const region = call.region.name;
  const { signing, kid } = await signerOf(call, activeKey(await readKeys(call), Date.now()));
  const claims: Claims = {
    nomad_namespace: namespace,
    nomad_job_id: jobId,
    nomad_allocation_id: allocId,
    nomad_task: task,
  };
  const nowS = Math.floor(Date.now() / 1000);
  const lifetimeS = Math.ceil((toMs(identity.TTL) || USUAL_IDENTITY_LIFETIME_MS) / 1000);
  const token = await new SignJWT({ ...claims })
    .setProtectedHeader({ alg: IDENTITY_ALGORITHM, kid, typ: "JWT" })
    .setIssuer(issuerOf(call, region))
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
export async function verifyIdentity(user: KeyUser, token: string): Promise<Bearer | null> {
  const signers = await signersOf(user, await readKeys(user));
  const verifying = ({ kid }: JWSHeaderParameters): CryptoKey => {
    const signer = signers.find((each) => each.kid === kid);
    if (!signer) throw new errors.JWKSNoMatchingKey();
    return signer.verifying;
  };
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
