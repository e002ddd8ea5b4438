import type { Namespace, NodePool, SchedulerConfig } from "../../model/configuration.ts";
import { DEFAULT_WEIGHT } from "../../model/configuration.ts";
import type { NamespaceReply, NodePoolReply, SchedulerConfigReply } from "../../model/replies/configuration.ts";
import { nullIfEmpty } from "./values.ts";

export function poolToWire(pool: NodePool): NodePoolReply {
  const { algorithm, memoryOversubscription } = pool;
  const scheduler = {
    SchedulerAlgorithm: algorithm ?? "",
    MemoryOversubscriptionEnabled: memoryOversubscription,
  } as const;
  return {
    Name: pool.name,
    Description: pool.description,
    Meta: nullIfEmpty(pool.meta),
    NodeIdentityTTL: "",
    SchedulerConfiguration: algorithm === null && memoryOversubscription === null ? null : scheduler,
    CreateIndex: pool.createIndex,
    ModifyIndex: pool.modifyIndex,
  };
}

export function namespaceToWire(namespace: Namespace): NamespaceReply {
  const enabled = nullIfEmpty(namespace.enabledDrivers);
  const disabled = nullIfEmpty(namespace.disabledDrivers);
  return {
    Name: namespace.name,
    Description: namespace.description,
    Meta: nullIfEmpty(namespace.meta),
    Weight: namespace.weight ?? DEFAULT_WEIGHT,
    Capabilities: (enabled ?? disabled) && { EnabledTaskDrivers: enabled, DisabledTaskDrivers: disabled },
    Quota: namespace.quota ?? "",
    NodePoolConfiguration: null,
    VaultConfiguration: null,
    ConsulConfiguration: null,
    CreateIndex: namespace.createIndex,
    ModifyIndex: namespace.modifyIndex,
  };
}

export function schedulerConfigToWire(config: SchedulerConfig): SchedulerConfigReply {
  return {
    SchedulerAlgorithm: config.algorithm,
    PreemptionConfig: {
      SystemSchedulerEnabled: config.preemption.system,
      SysBatchSchedulerEnabled: config.preemption.sysbatch,
      BatchSchedulerEnabled: config.preemption.batch,
      ServiceSchedulerEnabled: config.preemption.service,
    },
    MemoryOversubscriptionEnabled: config.memoryOversubscription,
    RejectJobRegistration: config.rejectJobRegistration,
    PauseEvalBroker: config.pauseEvaluations,
    CreateIndex: config.createIndex,
    ModifyIndex: config.modifyIndex,
  };
}
