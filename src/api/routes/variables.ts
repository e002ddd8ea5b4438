import * as z from "zod";
import { block, fitsInBytes, text, textMap } from "../../model/job/blocks/fields.ts";
import { Refusal } from "../../model/refusal.ts";
import {
  MAX_VARIABLE_BYTES,
  type VariableAddress,
  type VariableItems,
  variableKey,
  variablePathFault,
} from "../../model/variable.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { demand } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { listQuery, listResponse } from "../kit/listing.ts";
import { flagParameter, namespacesOf, wholeParameter } from "../kit/parameters.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { readVariable, sealItems, variableConflict } from "../reads/variables.ts";
import { wireVariable, wireVariableMetadata } from "../wire/variable.ts";
import { LOCK_OPERATIONS, lockOfWrite, lockSchema, type VariableWrite, type Written } from "./variable-locks.ts";

const PATH = "/v1/var/:path{.+}";

const casQuery = z.object({ cas: wholeParameter.optional() });
const bareParameter = z.string().optional();
const writeQuery = casQuery.extend({
  "lock-acquire": bareParameter,
  "lock-renew": bareParameter,
  "lock-release": bareParameter,
});

const itemsSchema = textMap
  .transform((items): VariableItems => Object.entries(items).sort(([left], [right]) => (left < right ? -1 : 1)))
  .refine(
    (items) => fitsInBytes(items.flat().join(""), MAX_VARIABLE_BYTES),
    "variables are limited to 64KiB in total size",
  );

const variableSchema = block(
  { Namespace: text, Items: itemsSchema, Lock: lockSchema },
  { dropped: ["Path", "CreateIndex", "ModifyIndex", "CreateTime", "ModifyTime"] },
);

function addressOf(call: Call, namespaceInBody = ""): VariableAddress {
  return { namespace: namespaceInBody || call.namespace, path: call.param("path") };
}

/**
 * The stored variable's index if `cas` does not name it, with 0 for an absent one; otherwise null. The region decides a
 * race, but it commits even a refusal, so one that is plain from storage never goes there.
 */
async function conflictingIndex(
  call: Call<z.infer<typeof casQuery>>,
  address: VariableAddress,
): Promise<number | null> {
  const { cas } = call.query;
  if (cas === undefined) return null;
  const stored = await call.store.get("variable", variableKey(address));
  const index = stored?.modifyIndex ?? 0;
  return index === cas ? null : index;
}

async function write(call: Call<z.infer<typeof casQuery>>, request: VariableWrite): Written {
  const { address, items, lock } = request;
  if (items.length === 0) throw new Refusal(400, "variable missing required Items object");
  const lockIdHash = await lockOfWrite(call, request);
  if ((await conflictingIndex(call, address)) !== null) return variableConflict(call, address);

  const sealedItems = await sealItems(call, address, items);
  const variable = await call.region.execute("putVariable", {
    ...address,
    sealedItems,
    cas: call.query.cas,
    lockIdHash,
  });
  return variable === null ? variableConflict(call, address) : wireVariable(variable, items, lock.ID);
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
      const variable = await readVariable(call, addressOf(call));
      if (variable === null) throw new Refusal(404, "variable not found");
      return variable;
    },
  }),
  route({
    method: WRITE,
    path: PATH,
    summary: "Create or replace a variable, or acquire, renew or release its lock",
    permission: allow.someVariable("write"),
    query: writeQuery,
    body: variableSchema,
    async handle(call) {
      const { Namespace, Items: items, Lock: lock } = call.body;
      const address = addressOf(call, Namespace);
      demand(call.access.rights.onVariable(address, "write"), "this needs write on the variable's path");
      const fault = variablePathFault(address.path);
      if (fault !== null) throw new Refusal(400, `invalid path ${JSON.stringify(address.path)}: ${fault}`);
      const [operation, another] = Object.entries(LOCK_OPERATIONS).filter(([name]) => name in call.query);
      if (operation === undefined) return write(call, { address, items, lock });
      if (another !== undefined) throw new Refusal(400, "multiple lock operations");
      if (call.query.cas !== undefined) throw new Refusal(400, "cas cannot be used with lock operations");
      const [, carryOut] = operation;
      return carryOut(call, { address, items, lock });
    },
  }),
  route({
    method: "DELETE",
    path: PATH,
    summary: "Delete a variable",
    permission: allow.variable("destroy"),
    query: casQuery.extend({ break_lock: flagParameter }),
    async handle(call) {
      const address = addressOf(call);
      const { cas, break_lock: breaksLock } = call.query;
      demand(!breaksLock || call.access.rights.isManagement, "to break a lock takes a management token");
      // Deleting what is absent succeeds, whatever the index.
      if (((await conflictingIndex(call, address)) ?? 0) > 0) return variableConflict(call, address);
      const result = await call.region.execute("deleteVariable", { ...address, cas, breaksLock });
      return result.conflict ? variableConflict(call, address) : new Response(null, { status: 204 });
    },
  }),
];
