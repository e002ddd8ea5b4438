// A snapshot carries the signing keys, so that running tasks keep their access. Sealing keys never leave their region.
import { base64url } from "jose";
import {
  activeKey,
  FIRST_KEY_ID,
  FIRST_KID,
  type KeyList,
  type SigningKey,
  signingKeysOf,
} from "../../model/keyring.ts";
import { Refusal } from "../../model/refusal.ts";
import type { SavedKey } from "../../model/replies/keyring.ts";
import { restoredKeys } from "../../model/restored-keys.ts";
import type { Transfer } from "../../store/transfers.ts";
import { forgetSigners, signerFrom, signerOf } from "./identity-keys.ts";
import { type KeyUser, keyringOf, readKeys, signingSecretOf } from "./key-store.ts";
import { resealingAfter } from "./resealing.ts";

export interface SavedKeys {
  /** The active one. */
  readonly IdentityKey: string;
  /** Absent from the snapshots of a region that had only one. */
  readonly Keys?: readonly SavedKey[];
}

export type ParsedKey = SigningKey & { readonly secret: Uint8Array };

export async function exportKeys(user: KeyUser): Promise<Required<SavedKeys>> {
  const list = await readKeys(user);
  const privateKeyOf = async ({ kid }: SigningKey): Promise<string> =>
    base64url.encode(await keyringOf(user).secret(signingSecretOf(kid)));
  const Keys = signingKeysOf(list).map(async (key) => ({
    ID: key.id,
    Kid: (await signerOf(user, key)).kid,
    CreatedAtMs: key.createdAtMs,
    ActiveFromMs: key.activeFromMs,
    PrivateKey: await privateKeyOf(key),
  }));
  return { Keys: await Promise.all(Keys), IdentityKey: await privateKeyOf(activeKey(list, Date.now())) };
}

/** Refuses text that is not a private key. */
export function parseKeys({ IdentityKey, Keys }: SavedKeys): Promise<ParsedKey[]> {
  const only = { ID: FIRST_KEY_ID, Kid: FIRST_KID, CreatedAtMs: 0, ActiveFromMs: 0, PrivateKey: IdentityKey };
  const parsed = (Keys ?? [only]).map(async ({ ID: id, Kid, CreatedAtMs, ActiveFromMs, PrivateKey }) => {
    try {
      const secret = base64url.decode(PrivateKey);
      const { kid } = await signerFrom(secret, Kid);
      return { id, kid, createdAtMs: CreatedAtMs, activeFromMs: ActiveFromMs, createIndex: 1, secret };
    } catch {
      throw new Refusal(400, `invalid request: ${Keys ? "Keys" : "IdentityKey"}: is not an RSA private key`);
    }
  });
  return Promise.all(parsed);
}

/** `swap` replaces the region's records, with this list of keys. The secrets are in place before it. */
export async function restoreKeys(
  user: KeyUser,
  parsed: readonly ParsedKey[],
  transfer: Transfer,
  swap: (keyring: KeyList) => Promise<void>,
): Promise<void> {
  const [sealedWith, savedAsRemoved] = await Promise.all([transfer.sealingKeyIds(), transfer.removedKeys()]);
  const own = await readKeys(user);
  if (![...sealedWith].every((keyId) => own.keys.some(({ id }) => id === keyId))) {
    throw new Refusal(409, "a key was removed during the restore, so nothing was changed; start it again");
  }
  const first = signingKeysOf(own).find(({ kid }) => kid === FIRST_KID);
  const firstKid = first && (await signerOf(user, first)).kid;
  const restored = restoredKeys({
    own,
    publishedKid: (kid) => (kid === FIRST_KID ? (firstKid ?? kid) : kid),
    saved: parsed.map(({ secret: _, ...key }) => key),
    savedAsRemoved,
    sealedWith,
    nowMs: Date.now(),
    newId: () => crypto.randomUUID(),
  });
  const isKept = ({ kid }: SigningKey): boolean => restored.keys.some((key) => key.kid === kid);
  // Those that the region knows are put in too, as its `Keyring` may have been lost.
  for (const { kid, secret } of parsed.filter(isKept)) await keyringOf(user).adopt(signingSecretOf(kid), secret);
  await resealingAfter(user, () => swap(restored));
  const replaced = signingKeysOf(own).filter((key) => !isKept(key));
  await keyringOf(user).forget(replaced.map(({ kid }) => signingSecretOf(kid)));
  forgetSigners();
}
