// Which keys a region has. The keys themselves are in its `Keyring` object, apart from the database.

import { HOUR_MS } from "./units.ts";

/** The key that a region begins with. What names no key was sealed with it. */
export const FIRST_KEY_ID = "00000000-0000-4000-8000-000000000001";
/** Stands for the thumbprint of the region's own first signing key, which only the Worker can know. */
export const FIRST_KID = "";
export const MAX_KEYS = 32;
const MAX_REMOVED_KEYS = 100;

/** A record of these kinds has one sealed value as its details, and a `keyId`. */
export const SEALED_KINDS = ["variable", "authMethod"] as const;
export type SealedKind = (typeof SEALED_KINDS)[number];

/** Renewed after a third of this, so an outage of the control plane may last two days. */
export const CERTIFICATE_LIFETIME_MS = 72 * HOUR_MS;
/** Without a `ttl`, a job expects its token to last. The API still refuses it once the allocation has ended. */
export const USUAL_IDENTITY_LIFETIME_MS = 365 * 24 * HOUR_MS;

/** One key to seal with, and one to sign with. */
export interface RootKey {
  readonly id: string;
  /** Names the signing key. Null if a restore has put another cluster's in its place, and it only opens values. */
  readonly kid: string | null;
  readonly createdAtMs: number;
  /** Later than its creation, if it was prepublished. */
  readonly activeFromMs: number;
  readonly createIndex: number;
  /** What it has sealed is being sealed again with the active key. */
  readonly isResealing?: true;
}

export type SigningKey = RootKey & { readonly kid: string };

export type RemovedKey = Pick<RootKey, "id" | "kid">;

export interface KeyList {
  /** In the order in which they become active. */
  readonly keys: readonly RootKey[];
  /** The latest, so that a restore does not bring them back. */
  readonly removed: readonly RemovedKey[];
}

export type KeyState = "active" | "prepublished" | "rekeying" | "inactive";

export function isSealedKind(kind: string): kind is SealedKind {
  return (SEALED_KINDS as readonly string[]).includes(kind);
}

export function firstKeyList(nowMs: number): KeyList {
  const first = { id: FIRST_KEY_ID, kid: FIRST_KID, createdAtMs: nowMs, activeFromMs: nowMs, createIndex: 1 };
  return { keys: [first], removed: [] };
}

export function removedWith({ removed }: KeyList, more: readonly RemovedKey[]): RemovedKey[] {
  return [...removed, ...more].slice(-MAX_REMOVED_KEYS);
}

export function inOrder<Key extends RootKey>(keys: readonly Key[]): Key[] {
  return [...keys].sort((a, b) => a.activeFromMs - b.activeFromMs);
}

export function signingKeysOf({ keys }: Pick<KeyList, "keys">): SigningKey[] {
  return keys.filter((key): key is SigningKey => key.kid !== null);
}

/** The last whose time has come, or else the first. */
function lastFrom(list: Pick<KeyList, "keys">, fromMs: (key: RootKey) => number, nowMs: number): SigningKey {
  const keys = signingKeysOf(list);
  const key = keys.findLast((each) => fromMs(each) <= nowMs) ?? keys[0];
  if (key === undefined) throw new Error("the region has no signing key");
  return key;
}

export function activeFromMs(key: RootKey): number {
  return key.activeFromMs;
}

/** A sidecar learns of keys with each certificate. So once a key is older than any certificate, all of them trust it. */
export function certifiesFromMs(key: RootKey): number {
  return Math.max(key.activeFromMs, key.createdAtMs + CERTIFICATE_LIFETIME_MS);
}

/** It seals values and signs identities. */
export function activeKey(list: Pick<KeyList, "keys">, nowMs: number): SigningKey {
  return lastFrom(list, activeFromMs, nowMs);
}

/** It signs sidecars' certificates. */
export function certifyingKey(list: KeyList, nowMs: number): SigningKey {
  return lastFrom(list, certifiesFromMs, nowMs);
}

export function stateOf(list: KeyList, key: RootKey, nowMs: number): KeyState {
  if (key.id === activeKey(list, nowMs).id) return "active";
  if (key.isResealing) return "rekeying";
  return key.kid !== null && key.activeFromMs > nowMs ? "prepublished" : "inactive";
}

/** A sealed value is JSON that begins with its key's id. */
export function keyIdOfSealed(sealed: string): string {
  return /^\{"key":"([\w-]+)"/.exec(sealed)?.[1] ?? FIRST_KEY_ID;
}

export function keyIdOf({ keyId }: { readonly keyId?: string }): string {
  return keyId ?? FIRST_KEY_ID;
}

/** A record that is sealed with the first key names none. */
export function storedKeyId(keyId: string): string | undefined {
  return keyId === FIRST_KEY_ID ? undefined : keyId;
}
