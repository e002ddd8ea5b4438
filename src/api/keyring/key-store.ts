import { FIRST_KEY_ID, FIRST_KID, firstKeyList, type KeyList } from "../../model/keyring.ts";
import { SINGLETON } from "../../model/records.ts";
import type { RecordReader } from "../../store/reader.ts";
import type { Env } from "../env.ts";
import { objectIn } from "../kit/objects.ts";

/** What of a request it takes to use a region's keys. */
export interface KeyUser {
  readonly env: Env;
  readonly region: { readonly name: string };
  readonly store: RecordReader;
}

type Purpose = "variables" | "identity";
/** The first keys have the bare names. */
export type SecretName = Purpose | `${Purpose}:${string}`;

/** The `Keyring` object, as the Worker sees it. */
export interface KeyringPort {
  find(name: SecretName): Promise<Uint8Array | undefined>;
  /** Makes it if there is none. */
  secret(name: SecretName): Promise<Uint8Array>;
  /** A restored region's running tasks hold identities that this key signed. */
  adopt(name: SecretName, key: Uint8Array): Promise<void>;
  forget(names: SecretName[]): Promise<void>;
  /** It then looks for keys whose values are to be sealed again. */
  resealIn(delayMs: number): Promise<void>;
}

export function keyringOf({ env, region }: KeyUser): KeyringPort {
  return objectIn(env, region.name, env.KEYRING, env.KEYRING.idFromName(region.name)) as unknown as KeyringPort;
}

/** Reads storage each time, so that a rotation or a removal holds from its commit on. */
export async function readKeys({ store }: KeyUser): Promise<KeyList> {
  return (await store.get("cluster", SINGLETON))?.keyring ?? firstKeyList(0);
}

export function sealingSecretOf(keyId: string): SecretName {
  return keyId === FIRST_KEY_ID ? "variables" : `variables:${keyId}`;
}

export function signingSecretOf(kid: string): SecretName {
  return kid === FIRST_KID ? "identity" : `identity:${kid}`;
}
