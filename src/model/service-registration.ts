import type { JobRef } from "./job-record.ts";
import type { ServiceInstance } from "./protocol/report.ts";
import type { Stamped } from "./stamped.ts";

/** One entry in the catalogue. It goes as soon as its allocation is told to stop, exits, or falls silent. */
export interface ServiceRegistration extends Stamped, JobRef, Readonly<ServiceInstance> {
  readonly allocId: string;
  readonly nodeId: string;
  readonly nodeName: string;
  readonly datacenter: string;
}

/** Whether discovery hands it out. Nomad lists an instance whatever its checks say; Consul, only if at worst they warn. */
export function isDiscoverable({ provider, healthy, warning = false, restart }: ServiceRegistration): boolean {
  return !restart?.down && (provider === "nomad" || healthy || warning);
}

/** For DNS and sidecars. They cannot say how an instance stands, so its checks count whatever its provider. */
export function isUp({
  healthy,
  warning = false,
  restart,
}: Pick<ServiceInstance, "healthy" | "warning" | "restart">): boolean {
  return (healthy || warning) && !restart?.down;
}

/** The same all through a deliberate restart, down to its index. */
export function ignoringRestart({ restart, ...instance }: ServiceRegistration): ServiceRegistration {
  return { ...instance, ...restart?.before, modifyIndex: instance.createIndex };
}
