import { type Command, InvalidArgumentError, Option } from "commander";
import type { SchedulerAlgorithm } from "../../model/configuration.ts";
import type { SchedulerConfigReply } from "../../model/replies/configuration.ts";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { Failure } from "../failure.ts";
import { wholeNumber } from "../option-values.ts";
import { printFields } from "../terminal/table.ts";
import { defineHistoryConfig } from "./history-config.ts";
import { defineKeyring } from "./operator/keyring.ts";

const ROUTE = "/v1/operator/scheduler/configuration";

interface SetOptions extends ClientOptions {
  checkIndex?: number;
  schedulerAlgorithm?: SchedulerAlgorithm;
  memoryOversubscription?: boolean;
  rejectJobRegistration?: boolean;
  pauseEvalBroker?: boolean;
  preemptServiceScheduler?: boolean;
  preemptBatchScheduler?: boolean;
  preemptSystemScheduler?: boolean;
  preemptSysbatchScheduler?: boolean;
}

const SWITCHES = {
  "memory-oversubscription": "let tasks use memory up to their memory_max",
  "reject-job-registration": "refuse new jobs and new versions",
  "pause-eval-broker": "schedule nothing for now",
  "preempt-service-scheduler": "service jobs may preempt",
  "preempt-batch-scheduler": "batch jobs may preempt",
  "preempt-system-scheduler": "system jobs may preempt",
  "preempt-sysbatch-scheduler": "sysbatch jobs may preempt",
};

function trueOrFalse(text: string): boolean {
  if (text !== "true" && text !== "false") throw new InvalidArgumentError('Give "true" or "false".');
  return text === "true";
}

async function getConfig(options: ClientOptions): Promise<void> {
  const reply = await new Api(options).get(ROUTE);
  present(options, reply, ({ SchedulerConfig: config }) => {
    printFields({
      Algorithm: config.SchedulerAlgorithm,
      "Memory oversubscription": `${config.MemoryOversubscriptionEnabled}`,
      "Reject job registration": `${config.RejectJobRegistration}`,
      "Evaluations paused": `${config.PauseEvalBroker}`,
      "Service jobs preempt": `${config.PreemptionConfig.ServiceSchedulerEnabled}`,
      "Batch jobs preempt": `${config.PreemptionConfig.BatchSchedulerEnabled}`,
      "System jobs preempt": `${config.PreemptionConfig.SystemSchedulerEnabled}`,
      "Sysbatch jobs preempt": `${config.PreemptionConfig.SysBatchSchedulerEnabled}`,
      "Modify index": config.ModifyIndex,
    });
  });
}

function changed(config: SchedulerConfigReply, options: SetOptions): SchedulerConfigReply {
  const preemption = config.PreemptionConfig;
  return {
    ...config,
    SchedulerAlgorithm: options.schedulerAlgorithm ?? config.SchedulerAlgorithm,
    MemoryOversubscriptionEnabled: options.memoryOversubscription ?? config.MemoryOversubscriptionEnabled,
    RejectJobRegistration: options.rejectJobRegistration ?? config.RejectJobRegistration,
    PauseEvalBroker: options.pauseEvalBroker ?? config.PauseEvalBroker,
    PreemptionConfig: {
      ServiceSchedulerEnabled: options.preemptServiceScheduler ?? preemption.ServiceSchedulerEnabled,
      BatchSchedulerEnabled: options.preemptBatchScheduler ?? preemption.BatchSchedulerEnabled,
      SystemSchedulerEnabled: options.preemptSystemScheduler ?? preemption.SystemSchedulerEnabled,
      SysBatchSchedulerEnabled: options.preemptSysbatchScheduler ?? preemption.SysBatchSchedulerEnabled,
    },
  };
}

async function setConfig(options: SetOptions): Promise<void> {
  const api = new Api(options);
  const { SchedulerConfig: config } = await api.get(ROUTE);
  const cas = options.checkIndex ?? config.ModifyIndex;
  const { Updated } = await api.put(ROUTE, changed(config, options), { cas });
  if (!Updated) throw new Failure(`The configuration is no longer at index ${cas}, so nothing has changed.`);
  await getConfig(options);
}

export function define(command: Command): void {
  defineKeyring(command);
  defineHistoryConfig(command);
  const scheduler = command.command("scheduler").description("Read and change how the scheduler decides");
  subcommand(scheduler, "get-config", "Show its settings", ["operator scheduler get-config"]).action(getConfig);
  const set = subcommand(scheduler, "set-config", "Change some settings, and keep the rest", [
    "operator scheduler set-config --scheduler-algorithm spread",
    "operator scheduler set-config --preempt-service-scheduler=true",
  ])
    .addOption(new Option("--scheduler-algorithm <name>", "fill nodes, or share out").choices(["binpack", "spread"]))
    .option("--check-index <index>", "change it only if this is still its modify index", wholeNumber)
    .action(setConfig);
  for (const [flag, meaning] of Object.entries(SWITCHES)) set.option(`--${flag} <true|false>`, meaning, trueOrFalse);
}
