import type { Grant } from "./patterns.ts";
import type {
  HostVolumeCapability,
  NamedRule,
  NamespaceCapability,
  NamespaceLevel,
  NodePoolCapability,
  PolicyLevel,
} from "./policy-rules.ts";

// What each shorthand of a policy stands for, as far as Drover has the feature.

const READ_SCALING: NamespaceCapability[] = ["read-job", "list-scaling-policies", "read-scaling-policy"];
const READ: NamespaceCapability[] = [...READ_SCALING, "list-jobs", "parse-job", "host-volume-read"];

export const NAMESPACE_SHORTHANDS: Record<NamespaceLevel, NamespaceCapability[]> = {
  deny: ["deny"],
  read: READ,
  scale: [...READ_SCALING, "scale-job"],
  write: [
    ...READ,
    "submit-job",
    "dispatch-job",
    "read-logs",
    "read-fs",
    "alloc-exec",
    "alloc-lifecycle",
    "host-volume-create",
  ],
};

export const NODE_POOL_SHORTHANDS: Record<PolicyLevel, NodePoolCapability[]> = {
  deny: ["deny"],
  read: ["read"],
  write: ["read", "write", "delete"],
};

export const HOST_VOLUME_SHORTHANDS: Record<PolicyLevel, HostVolumeCapability[]> = {
  deny: ["deny"],
  read: ["mount-readonly"],
  write: ["mount-readwrite"],
};

type Capability = NamespaceCapability | NodePoolCapability | HostVolumeCapability | "list" | "destroy";

/** Capabilities that include others. */
const IMPLIED: Partial<Record<Capability, Capability[]>> = {
  "submit-job": [
    "parse-job",
    "register-job",
    "deregister-job",
    "purge-job",
    "revert-job",
    "evaluate-job",
    "plan-job",
    "stable-job",
    "tag-job-version",
    "scale-job",
    "force-periodic-job",
    "fail-deployment",
    "pause-deployment",
    "promote-deployment",
    "set-alloc-health-deployment",
    "gc-allocation",
    "delete-service-registration",
  ],
  "purge-job": ["deregister-job"],
  "dispatch-job": ["force-periodic-job"],
  "read-job": ["read-job-scaling"],
  "read-fs": ["read-logs"],
  "host-volume-write": ["host-volume-register", "host-volume-create", "host-volume-delete", "host-volume-read"],
  "host-volume-register": ["host-volume-create", "host-volume-read"],
  "host-volume-create": ["host-volume-read"],
  "mount-readwrite": ["mount-readonly"],
  read: ["list"],
};

export function withImplied<Each extends Capability>(capabilities: readonly Each[]): Each[] {
  return capabilities.flatMap((capability) => [capability, ...((IMPLIED[capability] ?? []) as Each[])]);
}

export function grantOf<Level extends string, Each extends Capability>(
  { name, policy, capabilities }: NamedRule<Level, Each>,
  shorthands: Record<Level, Each[]>,
): Grant<Each> {
  return { patterns: [name], capabilities: withImplied([...capabilities, ...(policy ? shorthands[policy] : [])]) };
}
