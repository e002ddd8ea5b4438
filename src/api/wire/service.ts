import type { ServiceReply } from "../../model/replies/service.ts";
import { registrationId } from "../../model/service-choice.ts";
import type { ServiceRegistration } from "../../model/service-registration.ts";

export function wireService(service: ServiceRegistration): ServiceReply {
  return {
    ID: registrationId(service),
    ServiceName: service.name,
    Namespace: service.namespace,
    NodeID: service.nodeId,
    Datacenter: service.datacenter,
    JobID: service.jobId,
    AllocID: service.allocId,
    Tags: service.tags,
    Address: service.address,
    Port: service.port,
    CreateIndex: service.createIndex,
    ModifyIndex: service.modifyIndex,
    Provider: service.provider,
    Meta: service.meta,
    Healthy: service.healthy,
    Restarting: Boolean(service.restart),
  };
}
