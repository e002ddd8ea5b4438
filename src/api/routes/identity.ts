import { hasExited } from "../../model/allocation.ts";
import { identityRequestSchema } from "../../model/protocol/identity.ts";
import { Refusal } from "../../model/refusal.ts";
import { allow } from "../auth/allow.ts";
import { allowNode } from "../auth/allow-node.ts";
import { signIdentity } from "../auth/identity-tokens.ts";
import { discoveryDocumentOf, JWKS_PATH } from "../auth/issuer.ts";
import { taskOf, workloadOf } from "../auth/workloads.ts";
import { signersOf } from "../keyring/identity-keys.ts";
import { readKeys } from "../keyring/key-store.ts";
import { type Route, route } from "../kit/route.ts";
import { found } from "../reads/found.ts";

export const identityRoutes: Route[] = [
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/identity",
    summary: "Sign one of the identities that a task's job asks for",
    permission: allowNode.member,
    body: identityRequestSchema,
    async handle(call) {
      const { body, store, param } = call;
      const alloc = await store.get("allocation", body.allocId);
      if (alloc?.nodeId !== param("nodeId") || hasExited(alloc)) {
        throw new Refusal(404, "this node runs no such allocation");
      }
      const task = found(await taskOf(store, alloc, body.task), "task");
      const asked = [task.Identity, ...task.Identities].find(
        (each) => each?.Name === body.name && (each.Env || each.File),
      );
      const subject = { ...(await workloadOf(store, alloc, task.Name)), allocId: alloc.id };
      return signIdentity(call, subject, found(asked, "identity"));
    },
  }),
  route({
    method: "GET",
    path: JWKS_PATH,
    summary: "Give the public keys that verify the identities of the region's tasks",
    permission: allow.anyone,
    async handle(call) {
      return { keys: (await signersOf(call, await readKeys(call))).map(({ published }) => published) };
    },
  }),
  route({
    method: "GET",
    path: "/.well-known/openid-configuration",
    summary: "Tell outside services who issues the tasks' identities, and where the keys are",
    permission: allow.anyone,
    handle: (call) => discoveryDocumentOf(call, call.region.name),
  }),
  route({
    method: "GET",
    path: "/drover/v1/regions/:region/.well-known/openid-configuration",
    summary: "The same for a region other than the default one",
    permission: allow.anyone,
    handle: (call) => discoveryDocumentOf(call, call.param("region")),
  }),
];
