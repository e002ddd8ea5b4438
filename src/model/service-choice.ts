import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import type { ServiceRegistration } from "./service-registration.ts";

/** The id that users see. */
export function registrationId({ allocId, id }: ServiceRegistration): string {
  return `_nomad-task-${allocId}-${id}`;
}

/** Rendezvous hashing: keys spread over the instances, and a key's choice changes only as far as they come and go. */
export function chooseInstances(
  instances: readonly ServiceRegistration[],
  count: number,
  key: string,
): ServiceRegistration[] {
  return instances
    .map((instance) => ({ instance, rank: bytesToHex(sha256(utf8ToBytes(`${key}|${registrationId(instance)}`))) }))
    .sort((left, right) => (left.rank < right.rank ? -1 : 1))
    .slice(0, count)
    .map(({ instance }) => instance);
}
