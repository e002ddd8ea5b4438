import { explainJob } from "../../scheduler/index.ts";
import { type Context, requireJob } from "../core/context.ts";
import { backlog } from "../metrics/backlog.ts";
import { jobRows } from "../metrics/job-rows.ts";
import { nodeRows } from "../metrics/node-rows.ts";
import { scrapeSubjects, wantAllUsage } from "../metrics/scrape.ts";
import type { Answer, QuestionInput, QuestionName } from "../questions.ts";
import { sendable } from "./budget.ts";
import { census, groupScales } from "./census.ts";
import { concerns } from "./concerns.ts";
import { deviceUse } from "./devices.ts";
import { previewJob } from "./job-plan.ts";
import { jobServices } from "./job-services.ts";
import { clusterMap } from "./map.ts";
import { audit, previewDrain, previewRebalance } from "./moves.ts";
import { pipelines } from "./pipelines.ts";
import { explainQueue, listQueue } from "./queue.ts";
import { quotaUsages } from "./quotas.ts";
import { holds, keptDisks } from "./safeguards.ts";
import { jobUsage, nodeUsage } from "./usage.ts";
import { volumeUsers } from "./volume-ties.ts";

export const ANSWERS: { [Name in QuestionName]: (context: Context, input: QuestionInput<Name>) => Answer<Name> } = {
  planJob: (context, input) => sendable(previewJob(context, input)),
  explainJob: (context, job) => {
    context.previews.beginExplaining(context.state, job, context.nowMs);
    return sendable(explainJob(context.state, requireJob(context, job), context.nowMs));
  },
  previewDrain: (context, order) => sendable(previewDrain(context, order)),
  previewRebalance,
  audit: (context, scope) => sendable(audit(context, scope)),
  listQueue: (context, query) => sendable(listQueue(context, query)),
  explainQueue: (context, query) => sendable(explainQueue(context, query)),
  census,
  groupScales,
  concerns: (context, scope) => sendable(concerns(context, scope)),
  clusterMap: (context, scope) => sendable(clusterMap(context, scope)),
  quotaUsages,
  volumeUsers,
  jobUsage,
  nodeUsage,
  wantAllUsage,
  backlog,
  scrapeSubjects,
  jobRows,
  nodeRows,
  holds,
  deviceUse: (context) => sendable(deviceUse(context)),
  jobServices: (context, scope) => sendable(jobServices(context, scope)),
  silentNodeIds: ({ state }) => [...state.all("node")].filter(({ status }) => status !== "ready").map(({ id }) => id),
  pipelines: (context, scope) => sendable(pipelines(context, scope)),
  keptDisks: (context, scope) => sendable(keptDisks(context, scope)),
};
