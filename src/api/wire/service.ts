import { registrationId } from "../../model/service-choice.ts";
import type { ServiceRegistration } from "../../model/service-registration.ts";

export interface WireService {
  ID: string;
  ServiceName: string;
  Namespace: string;
  NodeID: string;
  Datacenter: string;
  JobID: string;
  AllocID: string;
  Tags: readonly string[];
  Address: string;
  Port: number;
  CreateIndex: number;
  ModifyIndex: number;
  // Nomad lacks these. They are what Consul's catalogue would have told.
  Provider: string;
  Meta: Readonly<Record<string, string>>;
  Healthy: boolean;
  Restarting: boolean;
}

export function wireService(service: ServiceRegistration): WireService {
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
