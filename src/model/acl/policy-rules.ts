export const POLICY_LEVELS = ["deny", "read", "write"] as const;
export const NAMESPACE_LEVELS = [...POLICY_LEVELS, "scale"] as const;
export const PLUGIN_LEVELS = [...POLICY_LEVELS, "list"] as const;

export const NAMESPACE_CAPABILITIES = [
  "deny",
  "list-jobs",
  "parse-job",
  "read-job",
  "submit-job",
  "dispatch-job",
  "scale-job",
  "read-logs",
  "read-fs",
  "alloc-exec",
  "alloc-node-exec",
  "alloc-lifecycle",
  "csi-register-plugin",
  "csi-write-volume",
  "csi-read-volume",
  "csi-list-volume",
  "csi-mount-volume",
  "host-volume-create",
  "host-volume-register",
  "host-volume-read",
  "host-volume-write",
  "host-volume-delete",
  "list-scaling-policies",
  "read-scaling-policy",
  "read-job-scaling",
  "sentinel-override",
  "submit-recommendation",
  // Each of these grants one of the things that "submit-job" grants.
  "register-job",
  "deregister-job",
  "purge-job",
  "revert-job",
  "evaluate-job",
  "plan-job",
  "tag-job-version",
  "stable-job",
  "force-periodic-job",
  "fail-deployment",
  "pause-deployment",
  "promote-deployment",
  "unblock-deployment",
  "cancel-deployment",
  "set-alloc-health-deployment",
  "gc-allocation",
  "pause-allocation",
  "delete-service-registration",
] as const;

export const VARIABLE_CAPABILITIES = ["deny", "list", "read", "write", "destroy"] as const;
export const NODE_POOL_CAPABILITIES = ["deny", "read", "write", "delete"] as const;
export const HOST_VOLUME_CAPABILITIES = ["deny", "mount-readonly", "mount-readwrite"] as const;
export const OPERATOR_CAPABILITIES = [
  "deny",
  "snapshot-save",
  "license-read",
  "keyring-read",
  "keyring-rotate",
  "keyring-delete",
] as const;

export type PolicyLevel = (typeof POLICY_LEVELS)[number];
export type NamespaceLevel = (typeof NAMESPACE_LEVELS)[number];
export type PluginLevel = (typeof PLUGIN_LEVELS)[number];
export type NamespaceCapability = (typeof NAMESPACE_CAPABILITIES)[number];
export type VariableCapability = (typeof VARIABLE_CAPABILITIES)[number];
export type NodePoolCapability = (typeof NODE_POOL_CAPABILITIES)[number];
export type HostVolumeCapability = (typeof HOST_VOLUME_CAPABILITIES)[number];
export type OperatorCapability = (typeof OPERATOR_CAPABILITIES)[number];

/** A rule for whatever matches `name`, in which `*` stands for any text. */
export interface NamedRule<Level, Capability> {
  name: string;
  policy?: Level;
  capabilities: Capability[];
}

export interface VariableRule {
  /** May hold `*`. */
  path: string;
  capabilities: VariableCapability[];
}

export interface NamespaceRule extends NamedRule<NamespaceLevel, NamespaceCapability> {
  variables: VariableRule[];
}

/** A policy as it was written: a level such as "write" is not expanded into capabilities. */
export interface PolicyRules {
  namespaces: NamespaceRule[];
  nodePools: NamedRule<PolicyLevel, NodePoolCapability>[];
  hostVolumes: NamedRule<PolicyLevel, HostVolumeCapability>[];
  node?: PolicyLevel;
  agent?: PolicyLevel;
  operator?: PolicyLevel;
  operatorCapabilities?: OperatorCapability[];
  quota?: PolicyLevel;
  plugin?: PluginLevel;
}
