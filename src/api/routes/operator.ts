import * as z from "zod";
import { block, flag, oneOf } from "../../model/job/blocks/fields.ts";
import { SINGLETON } from "../../model/records.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { wholeParameter } from "../kit/parameters.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { found } from "../reads/found.ts";
import { schedulerConfigToWire } from "../wire/configuration.ts";

const configBody = block(
  {
    SchedulerAlgorithm: oneOf("binpack", "spread").default("binpack"),
    PreemptionConfig: block({
      SystemSchedulerEnabled: flag,
      SysBatchSchedulerEnabled: flag,
      BatchSchedulerEnabled: flag,
      ServiceSchedulerEnabled: flag,
    }).prefault({}),
    MemoryOversubscriptionEnabled: flag,
    RejectJobRegistration: flag,
    PauseEvalBroker: flag,
  },
  { dropped: ["CreateIndex", "ModifyIndex"] },
);

export const operatorRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/operator/scheduler/configuration",
    summary: "Read the scheduler's configuration",
    permission: allow.operator("read"),
    watch: () => [watchKey.all("schedulerConfig")],
    async handle({ store }) {
      const config = found(await store.get("schedulerConfig", SINGLETON), "scheduler configuration");
      return {
        SchedulerConfig: schedulerConfigToWire(config),
        Index: store.index ?? 0,
        KnownLeader: true,
        LastContact: 0,
      };
    },
  }),
  route({
    method: WRITE,
    path: "/v1/operator/scheduler/configuration",
    summary: "Replace the scheduler's configuration",
    permission: allow.operator("write"),
    query: z.object({ cas: wholeParameter.optional() }),
    body: configBody,
    async handle({ body, query, region }) {
      const config = {
        algorithm: body.SchedulerAlgorithm,
        preemption: {
          system: body.PreemptionConfig.SystemSchedulerEnabled,
          sysbatch: body.PreemptionConfig.SysBatchSchedulerEnabled,
          batch: body.PreemptionConfig.BatchSchedulerEnabled,
          service: body.PreemptionConfig.ServiceSchedulerEnabled,
        },
        memoryOversubscription: body.MemoryOversubscriptionEnabled,
        rejectJobRegistration: body.RejectJobRegistration,
        pauseEvaluations: body.PauseEvalBroker,
      };
      const { updated } = await region.execute("setSchedulerConfig", { config, cas: query.cas });
      return { Updated: updated, Index: region.index };
    },
  }),
  route({
    method: WRITE,
    path: "/v1/system/gc",
    summary: "Collect retired records, dead jobs and down nodes now",
    permission: allow.management,
    async handle({ region, store }) {
      // Each call is one bounded step. The region would take the others by itself, but the caller waits for the last.
      do await region.execute("collectGarbage", {});
      while ((await store.get("collection", SINGLETON))?.forced);
      return {};
    },
  }),
  route({
    method: WRITE,
    path: "/v1/system/reconcile/summaries",
    summary: "Evaluate every job, which recounts its summary",
    permission: allow.management,
    handle: ({ region }) => region.execute("evaluateAll", {}),
  }),
];
