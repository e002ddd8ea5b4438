import { sum } from "../../model/counts.ts";
import {
  activeKey,
  inOrder,
  type KeyList,
  keyIdOf,
  MAX_KEYS,
  type RootKey,
  removedWith,
  stateOf,
} from "../../model/keyring.ts";
import { Refusal } from "../../model/refusal.ts";
import type { CommandResult, Nothing } from "../commands.ts";
import { countSealedWith, holdersOf, sealedUnder } from "../core/keys.ts";
import type { State } from "../state/state.ts";
import type { Handler } from "./handler.ts";

function putKeys(state: State, changes: Partial<KeyList>): void {
  const cluster = state.cluster();
  state.put("cluster", { ...cluster, keyring: { ...cluster.keyring, ...changes } });
}

export const rotateKey: Handler<"rotateKey"> = ({ state, nowMs, newId }, { publishAtMs, full }): RootKey => {
  const { keys } = state.cluster().keyring;
  if (keys.length >= MAX_KEYS) {
    throw new Refusal(400, `this would pass the region's limit of ${MAX_KEYS} keys; remove an inactive one first`);
  }
  const id = newId();
  const activeFromMs = Math.max(publishAtMs ?? nowMs, nowMs);
  const key = { id, kid: id, createdAtMs: nowMs, activeFromMs, createIndex: state.nextIndex };
  // Values that the outgoing key has sealed may still be on their way.
  const isEmptied = (each: RootKey): boolean =>
    full && (each === activeKey({ keys }, nowMs) || countSealedWith(state, each.id) > 0);
  const earlier = keys.map((each): RootKey => (isEmptied(each) ? { ...each, isResealing: true } : each));
  putKeys(state, { keys: inOrder([...earlier, key]) });
  return key;
};

function checkNoHolders(state: State, key: RootKey, nowMs: number): void {
  const holders = holdersOf(state, key, nowMs);
  if (holders.length === 0) return;
  const until = new Date(holders.reduce((latest, { untilMs }) => Math.max(latest, untilMs), 0)).toISOString();
  const cause = `it may have signed an identity or a certificate for ${holders.length} running allocation(s)`;
  const advice = `Wait until ${until} or until they have ended, or force it and replace them`;
  throw new Refusal(409, `root key in use, cannot delete: ${cause}. ${advice}`);
}

export const removeKey: Handler<"removeKey"> = ({ state, nowMs }, { id, kid, force }): Nothing => {
  const { keyring } = state.cluster();
  const key = keyring.keys.find((each) => each.id === id);
  if (!key) throw new Refusal(404, "root key not found");
  if (stateOf(keyring, key, nowMs) === "active") {
    throw new Refusal(409, "active root key cannot be deleted; rotate it first");
  }
  const sealed = countSealedWith(state, id);
  if (sealed > 0) {
    const advice = key.isResealing ? "They are being sealed again" : "A full rotation seals them again";
    throw new Refusal(409, `root key in use, cannot delete: ${sealed} sealed value(s) would be lost. ${advice}`);
  }
  if (!force) checkNoHolders(state, key, nowMs);
  const removed = removedWith(keyring, [{ id, kid }]);
  putKeys(state, { keys: keyring.keys.filter((each) => each !== key), removed });
  return {};
};

export const resealValues: Handler<"resealValues"> = ({ state }, { kind, values }): CommandResult<"resealValues"> => {
  let missed = 0;
  for (const { key, modifyIndex, keyId, sealed } of values) {
    const record = state.get(kind, key);
    if (!record || keyIdOf(record) !== keyId) continue;
    if (record.modifyIndex !== modifyIndex) missed++;
    else state.rewrite(kind, { ...record, keyId: sealedUnder(state, sealed).keyId }, sealed);
  }
  return { missed };
};

/** If a value has landed behind the pass, the keys stay as they are, and so another pass follows. */
export const finishResealing: Handler<"finishResealing"> = ({ state, nowMs }, { keyIds, unopened }): Nothing => {
  const activeId = activeKey(state.cluster().keyring, nowMs).id;
  if (sum(keyIds.filter((id) => id !== activeId).map((id) => countSealedWith(state, id))) > unopened) return {};
  const finished = ({ isResealing: _, ...key }: RootKey): RootKey => key;
  putKeys(state, { keys: state.cluster().keyring.keys.map((key) => (keyIds.includes(key.id) ? finished(key) : key)) });
  return {};
};
