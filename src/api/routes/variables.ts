import { z } from "zod";
import { block, fitsInBytes, text, textMap } from "../../model/job/blocks/fields.ts";
import { Refusal } from "../../model/refusal.ts";
import type { VariableConflict, VariableReply } from "../../model/replies/variable.ts";
import { MAX_VARIABLE_BYTES, type VariableItems, variableKey, variablePathFault } from "../../model/variable.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { demand } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { VariableCipher } from "../keyring/variable-cipher.ts";
import type { JsonResponse } from "../kit/json-response.ts";
import { insteadOfJson } from "../kit/json-response.ts";
import { listQuery, listResponse } from "../kit/listing.ts";
import { namespacesOf, wholeParameter } from "../kit/parameters.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { wireVariable, wireVariableMetadata } from "../wire/variable.ts";

const PATH = "/v1/var/:path{.+}";
const LOCKS_REFUSED = "variable locks are not supported";
const LOCK_PARAMETERS = ["lock-acquire", "lock-renew", "lock-release"];

const casQuery = z.object({ cas: wholeParameter.optional() });

const itemsSchema = textMap
  .transform((items): VariableItems => Object.entries(items).sort(([left], [right]) => (left < right ? -1 : 1)))
  .refine(
    (items) => fitsInBytes(items.flat().join(""), MAX_VARIABLE_BYTES),
    "variables are limited to 64KiB in total size",
  );

const variableSchema = block(
  { Namespace: text, Items: itemsSchema },
  {
    dropped: ["Path", "CreateIndex", "ModifyIndex", "CreateTime", "ModifyTime"],
    refused: { Lock: LOCKS_REFUSED },
  },
);

async function readVariable(call: Call, namespace: string): Promise<VariableReply | null> {
  const row = await call.store.getWithDetails("variable", variableKey({ namespace, path: call.param("path") }));
  if (row === null) return null;
  const cipher = await VariableCipher.of(call.env, call.region.name);
  return wireVariable(row.record, await cipher.open(row.record, row.details));
}

/** Clients read the current variable from the body, and take index 0 to mean that there is none. */
async function conflict(call: Call, namespace: string): Promise<JsonResponse<never>> {
  const absent = { Namespace: namespace, Path: call.param("path"), CreateIndex: 0, ModifyIndex: 0 };
  const current = await readVariable(call, namespace);
  const mayRead = call.access.rights.onVariable({ namespace, path: call.param("path") }, "read");
  const body: VariableConflict = current ? { ...current, Items: mayRead ? current.Items : null } : absent;
  return insteadOfJson(Response.json(body, { status: 409 }));
}

/**
 * The stored variable's index if `cas` does not name it, with 0 for an absent one; otherwise null. The region decides a
 * race, but it commits even a refusal, so one that is plain from storage never goes there.
 */
async function conflictingIndex(call: Call<z.infer<typeof casQuery>>, namespace: string): Promise<number | null> {
  const { cas } = call.query;
  if (cas === undefined) return null;
  const stored = await call.store.get("variable", variableKey({ namespace, path: call.param("path") }));
  const index = stored?.modifyIndex ?? 0;
  return index === cas ? null : index;
}

export const variableRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/vars",
    summary: "List variables, without their items",
    permission: allow.anyToken,
    query: listQuery,
    watch: ({ namespace }) => [
      namespace === "*" ? watchKey.all("variable") : watchKey.inNamespace("variable", namespace),
    ],
    handle: (call) =>
      listResponse(call, {
        kind: "variable",
        selection: { namespaces: namespacesOf(call), namePrefix: call.query.prefix },
        present: (rows) => rows.map(({ record }) => wireVariableMetadata(record)),
      }),
  }),
  route({
    method: "GET",
    path: PATH,
    summary: "Read a variable",
    permission: allow.variable("read"),
    watch: ({ namespace, param }) => [watchKey.one("variable", variableKey({ namespace, path: param("path") }))],
    async handle(call) {
      const variable = await readVariable(call, call.namespace);
      if (variable === null) throw new Refusal(404, "variable not found");
      return variable;
    },
  }),
  route({
    method: WRITE,
    path: PATH,
    summary: "Create or replace a variable",
    permission: allow.someVariable("write"),
    query: casQuery,
    body: variableSchema,
    async handle(call) {
      const { searchParams } = new URL(call.request.url);
      if (LOCK_PARAMETERS.some((name) => searchParams.has(name))) throw new Refusal(400, LOCKS_REFUSED);
      const address = { namespace: call.body.Namespace || call.namespace, path: call.param("path") };
      demand(call.access.rights.onVariable(address, "write"));
      const fault = variablePathFault(address.path);
      if (fault !== null) throw new Refusal(400, `invalid path ${JSON.stringify(address.path)}: ${fault}`);
      const items = call.body.Items;
      if (items.length === 0) throw new Refusal(400, "variable missing required Items object");
      if ((await conflictingIndex(call, address.namespace)) !== null) return conflict(call, address.namespace);

      const cipher = await VariableCipher.of(call.env, call.region.name);
      const sealedItems = await cipher.seal(address, items);
      const variable = await call.region.execute("putVariable", { ...address, sealedItems, cas: call.query.cas });
      return variable === null ? conflict(call, address.namespace) : wireVariable(variable, items);
    },
  }),
  route({
    method: "DELETE",
    path: PATH,
    summary: "Delete a variable",
    permission: allow.variable("destroy"),
    query: casQuery,
    async handle(call) {
      const { namespace, query } = call;
      // Deleting what is absent succeeds, whatever the index.
      if (((await conflictingIndex(call, namespace)) ?? 0) > 0) return conflict(call, namespace);
      const result = await call.region.execute("deleteVariable", {
        namespace,
        path: call.param("path"),
        cas: query.cas,
      });
      return result.conflict ? conflict(call, namespace) : new Response(null, { status: 204 });
    },
  }),
];
