import {
  type Answer,
  type LookupReply,
  lookupRequestSchema,
  type OpenedVariable,
  type Query,
} from "../../model/protocol/lookup.ts";
import type { SealedVariable } from "../../model/variable.ts";
import type { SealedAnswer } from "../../region/port.ts";
import { allowNode } from "../auth/allow-node.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { openItems } from "../reads/variables.ts";

async function openedVariable(call: Call, { variable: stored, sealedItems }: SealedVariable): Promise<OpenedVariable> {
  const { lock: _, keyId: __, ...variable } = stored;
  if (sealedItems === undefined) return { ...variable, items: [] };
  return { ...variable, items: await openItems(call, variable, sealedItems) };
}

async function openedAnswer(call: Call, answer: SealedAnswer, query: Query | undefined): Promise<Answer> {
  const { watchKey } = answer;
  if ("json" in answer) return { watchKey, found: JSON.parse(answer.json) };
  const variables: OpenedVariable[] = [];
  for (const sealed of answer.sealed) variables.push(await openedVariable(call, sealed));
  return { watchKey, found: query?.kind === "variable" ? (variables[0] ?? null) : variables, denied: answer.denied };
}

export const lookupRoutes: Route[] = [
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/lookup",
    summary: "Read the variables and services that one task's templates and secrets need",
    permission: allowNode.knownToRegion,
    body: lookupRequestSchema,
    async handle(call): Promise<LookupReply> {
      const { body, region } = call;
      const hasAcls = call.access.caller.kind !== "local";
      const answers: Answer[] = [];
      for (const answer of await region.lookUp({ ...body, nodeId: call.param("nodeId"), hasAcls })) {
        answers.push(await openedAnswer(call, answer, body.queries[answers.length]));
      }
      return { index: region.index, answers };
    },
  }),
];
