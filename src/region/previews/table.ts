import { explainJob } from "../../scheduler/explain.ts";
import { type Context, requireJob } from "../core/context.ts";
import type { Answer, QuestionInput, QuestionName } from "../questions.ts";
import { census } from "./census.ts";
import { planJob } from "./job-plan.ts";
import { clusterMap } from "./map.ts";
import { audit, previewDrain, previewRebalance } from "./moves.ts";
import { holds, keptDisks } from "./safeguards.ts";

export const ANSWERS: { [Name in QuestionName]: (context: Context, input: QuestionInput<Name>) => Answer<Name> } = {
  planJob,
  explainJob: (context, job) => {
    context.previews.beginExplaining(context.state, job, context.nowMs);
    return explainJob(context.state, requireJob(context, job));
  },
  previewDrain,
  previewRebalance,
  audit,
  census,
  clusterMap,
  holds,
  keptDisks,
};
