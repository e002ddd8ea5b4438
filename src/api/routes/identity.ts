import { hasExited } from "../../model/allocation.ts";
import { identityRequestSchema } from "../../model/protocol/identity.ts";
import { Refusal } from "../../model/refusal.ts";
import { allow } from "../auth/allow.ts";
import { allowNode } from "../auth/allow-node.ts";
import { signIdentity } from "../auth/identity-tokens.ts";
import { taskOf, workloadOf } from "../auth/workloads.ts";
import { identityKeysOf } from "../keyring/identity-keys.ts";
import { type Route, route } from "../kit/route.ts";
import { found } from "../reads/found.ts";

export const identityRoutes: Route[] = [
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/identity",
    summary: "Sign one of the identities that a task's job asks for",
    permission: allowNode.member,
    body: identityRequestSchema,
    async handle({ body, env, region, store, param }) {
      const alloc = await store.get("allocation", body.allocId);
      if (alloc?.nodeId !== param("nodeId") || hasExited(alloc)) {
        throw new Refusal(404, "this node runs no such allocation");
      }
      const task = found(await taskOf(store, alloc, body.task), "task");
      const asked = [task.Identity, ...task.Identities].find(
        (each) => each?.Name === body.name && (each.Env || each.File),
      );
      const subject = { ...(await workloadOf(store, alloc, task.Name)), allocId: alloc.id };
      return signIdentity(env, region.name, subject, found(asked, "identity"));
    },
  }),
  route({
    method: "GET",
    path: "/.well-known/jwks.json",
    summary: "Give the public key that verifies the identities of the region's tasks",
    permission: allow.anyone,
    handle: async ({ env, region }) => ({ keys: [(await identityKeysOf(env, region.name)).published] }),
  }),
];
