// What depends on a key. All of it is derived, so nothing is written when a task is given a token.
import { type Allocation, hasExited, isOnlyDeclared } from "../../model/allocation.ts";
import { toMs } from "../../model/job/duration.ts";
import type { TaskGroup } from "../../model/job/job.ts";
import { hasSidecars } from "../../model/job/sidecars.ts";
import {
  activeFromMs,
  CERTIFICATE_LIFETIME_MS,
  certifiesFromMs,
  keyIdOf,
  keyIdOfSealed,
  type RootKey,
  SEALED_KINDS,
  signingKeysOf,
  storedKeyId,
  USUAL_IDENTITY_LIFETIME_MS,
} from "../../model/keyring.ts";
import { Refusal } from "../../model/refusal.ts";
import type { State } from "../state/state.ts";

/** The field by which a record names the key of its sealed details. */
export function sealedUnder(state: State, sealed: string): { keyId?: string } {
  const keyId = keyIdOfSealed(sealed);
  if (!state.cluster().keyring.keys.some(({ id }) => id === keyId)) {
    throw new Refusal(503, "the value's key was removed while it was being written; write it again");
  }
  return storedKeyId(keyId) === undefined ? {} : { keyId };
}

export function countSealedWith(state: State, keyId: string): number {
  let count = 0;
  for (const kind of SEALED_KINDS) {
    for (const record of state.all(kind)) if (keyIdOf(record) === keyId) count++;
  }
  return count;
}

function longestIdentityMs({ Tasks }: TaskGroup): number {
  const issued = Tasks.flatMap((task) => [task.Identity ?? [], task.Identities].flat()).filter(
    ({ Env, File }) => Env || File,
  );
  return Math.max(0, ...issued.map(({ TTL }) => toMs(TTL) || USUAL_IDENTITY_LIFETIME_MS));
}

function mayRun(alloc: Allocation): boolean {
  return !hasExited(alloc) && !isOnlyDeclared(alloc) && !(alloc.absence === "lost" && alloc.desired !== "run");
}

/** The allocations that may hold an identity or a certificate that the key has signed, and until when at most. */
export function holdersOf(state: State, key: RootKey, nowMs: number): { alloc: Allocation; untilMs: number }[] {
  if (key.kid === null || key.activeFromMs > nowMs) return [];
  const signers = signingKeysOf(state.cluster().keyring);
  const later = signers.slice(signers.findIndex(({ id }) => id === key.id) + 1);
  const signedUntilMs = Math.min(...later.map(activeFromMs));
  const hasCertified = signers[0]?.id === key.id || certifiesFromMs(key) <= nowMs;
  const certifiedUntilMs = hasCertified ? Math.min(...later.map(certifiesFromMs)) : Number.NEGATIVE_INFINITY;

  return [...state.allocations()].filter(mayRun).flatMap((alloc) => {
    const { group } = state.demandOf(alloc);
    const hasIdentity = alloc.createdAtMs <= signedUntilMs && longestIdentityMs(group) > 0;
    const hasCertificate = alloc.createdAtMs <= certifiedUntilMs && hasSidecars(group);
    const untilMs = Math.max(
      hasIdentity ? signedUntilMs + longestIdentityMs(group) : 0,
      hasCertificate ? certifiedUntilMs + CERTIFICATE_LIFETIME_MS : 0,
    );
    return untilMs > nowMs ? [{ alloc, untilMs }] : [];
  });
}
