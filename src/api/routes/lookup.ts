import { type Answer, type LookupReply, lookupRequestSchema } from "../../model/protocol/lookup.ts";
import { Refusal } from "../../model/refusal.ts";
import { allowNode } from "../auth/allow-node.ts";
import { type Route, route } from "../kit/route.ts";
import { taskAccessOf } from "../lookup/task-access.ts";
import { TaskLookup } from "../lookup/task-lookup.ts";

export const lookupRoutes: Route[] = [
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/lookup",
    summary: "Read the variables and services that one task's templates need",
    permission: allowNode.member,
    body: lookupRequestSchema,
    async handle(call): Promise<LookupReply> {
      const { allocId, task, queries } = call.body;
      const allocation = await call.store.get("allocation", allocId);
      if (allocation === null || allocation.retired || allocation.nodeId !== call.param("nodeId")) {
        throw new Refusal(404, "this node runs no such allocation");
      }
      const lookup = new TaskLookup(call, await taskAccessOf(call, allocation, task));
      const answers: Answer[] = [];
      for (const query of queries) answers.push(await lookup.answer(query));
      return { index: call.store.index ?? 0, answers };
    },
  }),
];
