import { hashOf, JOIN_TOKEN_PREFIX, newSecret } from "../../model/acl/secrets.ts";
import { ALL_POOLS } from "../../model/configuration.ts";
import { orNull } from "../../model/job/blocks/fields.ts";
import { poolNameSchema } from "../../model/protocol/registration.ts";
import { HOUR_MS } from "../../model/units.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { MANAGES_ACCESS } from "../auth/allow.ts";
import { ttlField } from "../auth/fields.ts";
import { writeBody } from "../kit/bodies.ts";
import { listQuery, listResponse } from "../kit/listing.ts";
import { type Route, route } from "../kit/route.ts";
import { joinTokenToWire } from "../wire/acl.ts";

const MAX_JOIN_TOKEN_HOURS = 90 * 24;

const PATH = "/drover/v1/join-tokens";

/** A node is sent the jobs and secrets of every namespace that it runs work for, so only management may add one. */
export const joinTokenRoutes: Route[] = [
  route({
    method: "POST",
    path: PATH,
    summary: "Create a token with which nodes can join",
    permission: MANAGES_ACCESS,
    body: writeBody({
      Pool: orNull(
        poolNameSchema.refine((pool) => pool !== ALL_POOLS, "holds no nodes; leave it out to allow any pool"),
      ),
      TTL: ttlField
        .transform((ttlMs) => ttlMs ?? HOUR_MS)
        .refine((ttlMs) => ttlMs <= MAX_JOIN_TOKEN_HOURS * HOUR_MS, `is over the limit of ${MAX_JOIN_TOKEN_HOURS}h`),
    }),
    async handle({ body, region }) {
      const secret = newSecret(JOIN_TOKEN_PREFIX);
      const token = await region.execute("createJoinToken", {
        secretHash: hashOf(secret),
        pool: body.Pool,
        ttlMs: body.TTL,
      });
      return { ...joinTokenToWire(token), Secret: secret };
    },
  }),
  route({
    method: "GET",
    path: PATH,
    summary: "List join tokens, without their secrets",
    permission: MANAGES_ACCESS,
    query: listQuery,
    watch: () => [watchKey.all("joinToken")],
    handle: (call) =>
      listResponse(call, {
        kind: "joinToken",
        selection: { order: "creation" },
        keep: ({ record }) => record.id.startsWith(call.query.prefix),
        present: (rows) => rows.map(({ record }) => joinTokenToWire(record)),
      }),
  }),
  route({
    method: "DELETE",
    path: `${PATH}/:id`,
    summary: "Revoke a join token; the nodes that have joined stay",
    permission: MANAGES_ACCESS,
    handle: ({ region, param }) => region.execute("deleteJoinToken", { id: param("id") }),
  }),
];
