import * as z from "zod";
import { oneOf } from "../../model/job/blocks/fields.ts";
import { toMs, toNs } from "../../model/job/duration.ts";
import { type KeyState, type RootKey, signingKeysOf, stateOf } from "../../model/keyring.ts";
import { SINGLETON } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import type { RootKeyReply } from "../../model/replies/keyring.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { signerOf } from "../keyring/identity-keys.ts";
import { keyringOf, readKeys, sealingSecretOf, signingSecretOf } from "../keyring/key-store.ts";
import { resealingAfter } from "../keyring/resealing.ts";
import { idStartsWith, listQuery, wholeListResponse } from "../kit/listing.ts";
import { flagParameter } from "../kit/parameters.ts";
import { type Route, route, WRITE } from "../kit/route.ts";

const ALGORITHM = "aes256-gcm";

const rotateQuery = z.object({
  algo: oneOf(ALGORITHM).optional(),
  full: flagParameter,
  publish_time: z
    .string()
    .regex(/^\d{1,19}$/, "must be a time in nanoseconds since 1970")
    .transform((text) => toMs(Number(text)))
    .default(0),
});

function keyToWire(key: RootKey, state: KeyState): RootKeyReply {
  return {
    KeyID: key.id,
    Algorithm: ALGORITHM,
    State: state,
    CreateTime: toNs(key.createdAtMs),
    PublishTime: key.activeFromMs > key.createdAtMs ? toNs(key.activeFromMs) : 0,
    CreateIndex: key.createIndex,
    ModifyIndex: key.createIndex,
  };
}

export const keyringRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/operator/keyring/keys",
    summary: "List the keys that seal variables and sign identities, without their secrets",
    permission: allow.asOperator("keyring-read"),
    query: listQuery,
    watch: () => [watchKey.one("cluster", SINGLETON)],
    async handle(call) {
      const list = await readKeys(call);
      const nowMs = Date.now();
      const keys = list.keys.map((key) => keyToWire(key, stateOf(list, key, nowMs)));
      return wholeListResponse(call, keys, ({ KeyID }, prefix) => idStartsWith({ ID: KeyID }, prefix));
    },
  }),
  route({
    method: WRITE,
    path: "/v1/operator/keyring/rotate",
    summary: "Make a new key, which is active now or from a later time",
    permission: allow.asOperator("keyring-rotate"),
    query: rotateQuery,
    async handle(call) {
      const { full, publish_time: publishAtMs } = call.query;
      if (full && publishAtMs > 0) {
        throw new Refusal(400, "a full rotation cannot be prepublished, as it needs the new key at once");
      }
      const rotate = (): Promise<RootKey> =>
        call.region.execute("rotateKey", { publishAtMs: publishAtMs || null, full });
      const key = await (full ? resealingAfter(call, rotate) : rotate());
      const state = key.activeFromMs > key.createdAtMs ? "prepublished" : "active";
      return { Key: keyToWire(key, state), Index: call.region.index };
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/operator/keyring/key/:id",
    summary: "Remove a key that is not in use; with force, also one that has signed for running tasks",
    permission: allow.asOperator("keyring-delete"),
    query: z.object({ force: flagParameter }),
    async handle(call) {
      const id = call.param("id");
      const signing = signingKeysOf(await readKeys(call)).find((key) => key.id === id);
      const kid = signing ? (await signerOf(call, signing)).kid : null;
      await call.region.execute("removeKey", { id, kid, force: call.query.force });
      await keyringOf(call).forget([sealingSecretOf(id), ...(signing ? [signingSecretOf(signing.kid)] : [])]);
      return { Index: call.region.index };
    },
  }),
];
