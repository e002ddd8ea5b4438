import {
  activeKey,
  inOrder,
  type KeyList,
  type RemovedKey,
  type RootKey,
  removedWith,
  type SigningKey,
} from "./keyring.ts";

export interface KeyRestore {
  readonly own: KeyList;
  /** The name by which the region's first signing key is published. */
  readonly publishedKid: (kid: string) => string;
  readonly saved: readonly SigningKey[];
  /** Those that had been removed when the snapshot was saved. */
  readonly savedAsRemoved: readonly RemovedKey[];
  /** Those of its own keys with which the region has sealed the snapshot's values. */
  readonly sealedWith: ReadonlySet<string>;
  readonly nowMs: number;
  readonly newId: () => string;
}

/**
 * A region that knows the snapshot's active key goes on with its own, as running tasks may hold what a later one signed.
 * Any other takes the snapshot's signing keys in place of its own. Either way, a key that one of the two has
 * removed may have leaked, and is trusted no more.
 */
export function restoredKeys(restore: KeyRestore): KeyList {
  const { own, publishedKid, saved, savedAsRemoved, sealedWith, nowMs, newId } = restore;
  const kidOf = ({ kid }: Pick<RootKey, "kid">): string | null => (kid === null ? null : publishedKid(kid));
  const knownKids = new Set([...own.keys, ...own.removed].map(kidOf));
  const goesOn = knownKids.has(activeKey({ keys: inOrder(saved) }, nowMs).kid);

  const isAmong = (list: readonly RemovedKey[], key: RemovedKey): boolean => list.some(({ kid }) => kid === kidOf(key));
  const staysTrusted = (key: RootKey): boolean => !isAmong(savedAsRemoved, key) || key === activeKey(own, nowMs);

  const keys = new Map<string, RootKey>();
  for (const key of own.keys) {
    const signs = goesOn ? staysTrusted(key) : isAmong(saved, key);
    keys.set(key.id, signs ? key : { ...key, kid: null });
  }
  for (const key of saved.filter(({ kid }) => !knownKids.has(kid))) {
    // A Worker may remember the sealing key that a removed id once named.
    const isTaken = own.removed.some(({ id }) => id === key.id) || (keys.get(key.id)?.kid ?? null) !== null;
    const id = isTaken ? newId() : key.id;
    keys.set(id, { ...key, id });
  }

  const ordered = inOrder([...keys.values()]);
  const active = activeKey({ keys: ordered }, nowMs);
  const isLeftBehind = ({ id }: RootKey): boolean => sealedWith.has(id) && id !== active.id;
  return {
    keys: ordered.map((key) => (isLeftBehind(key) ? { ...key, isResealing: true } : key)),
    removed: removedWith(
      own,
      savedAsRemoved.filter((key) => key.kid !== null && !isAmong(own.removed, key)),
    ),
  };
}
