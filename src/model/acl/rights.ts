import { ALL_POOLS } from "../configuration.ts";
import type { Variable } from "../variable.ts";
import type { Workload } from "./credentials.ts";
import { grantOf, HOST_VOLUME_SHORTHANDS, NAMESPACE_SHORTHANDS, NODE_POOL_SHORTHANDS, withImplied } from "./levels.ts";
import { capabilitiesFor, type Grant, matchesGlob } from "./patterns.ts";
import type {
  HostVolumeCapability,
  NamespaceCapability,
  NodePoolCapability,
  OperatorCapability,
  PolicyRules,
  VariableCapability,
} from "./policy-rules.ts";

export type Area = "node" | "agent" | "operator" | "quota";
export type AreaLevel = "read" | "write";

/** What a set of policies allows, together. */
export class Rights {
  static readonly ALL = new Rights([], null, true);
  static readonly NONE = new Rights([]);

  readonly isManagement: boolean;
  readonly #policies: readonly PolicyRules[];
  readonly #task: Workload | null;
  readonly #namespaces: Grant<NamespaceCapability>[];
  readonly #variables: Grant<VariableCapability>[];
  readonly #pools: Grant<NodePoolCapability>[];
  readonly #volumes: Grant<HostVolumeCapability>[];
  /** A list asks about the same namespace for each of its rows. */
  readonly #byNamespace = new Map<string, readonly NamespaceCapability[]>();

  /** A task has some rights beyond its policies. */
  constructor(policies: readonly PolicyRules[], task: Workload | null = null, isManagement = false) {
    this.isManagement = isManagement;
    this.#policies = policies;
    this.#task = task;
    const namespaces = policies.flatMap((policy) => policy.namespaces);
    this.#namespaces = namespaces.map((rule) => grantOf(rule, NAMESPACE_SHORTHANDS));
    this.#variables = namespaces.flatMap(({ name, variables }) =>
      variables.map((rule) => ({
        patterns: [name, rule.path] as const,
        capabilities: withImplied(rule.capabilities),
      })),
    );
    this.#pools = policies.flatMap((policy) => policy.nodePools).map((rule) => grantOf(rule, NODE_POOL_SHORTHANDS));
    this.#volumes = policies.flatMap((each) => each.hostVolumes).map((rule) => grantOf(rule, HOST_VOLUME_SHORTHANDS));
  }

  inNamespace(namespace: string, capability: NamespaceCapability): boolean {
    return this.isManagement || this.#capabilitiesIn(namespace).includes(capability);
  }

  /** Whether there could be a namespace in which it has the capability. */
  inSomeNamespace(capability: NamespaceCapability): boolean {
    return (
      this.isManagement || this.#namespaces.some(({ patterns: [pattern] }) => this.inNamespace(pattern, capability))
    );
  }

  /** Whether it may know that the namespace exists. */
  knowsNamespace(namespace: string): boolean {
    if (this.isManagement) return true;
    const granted = this.#capabilitiesIn(namespace);
    return !granted.includes("deny") && (granted.length > 0 || this.#hasVariablesIn(namespace));
  }

  onVariable({ namespace, path }: Pick<Variable, "namespace" | "path">, capability: VariableCapability): boolean {
    if (this.isManagement) return true;
    if (this.#capabilitiesIn(namespace).includes("deny")) return false;
    const granted = capabilitiesFor(this.#variables, namespace, path);
    if (granted.includes(capability)) return true;
    const onlyReads = capability === "read" || capability === "list";
    return onlyReads && !granted.includes("deny") && this.#isOwnVariable(namespace, path);
  }

  onSomeVariable(capability: VariableCapability): boolean {
    return this.isManagement || this.#variables.some(({ capabilities }) => capabilities.includes(capability));
  }

  /** A task reads those of every namespace that it is not denied. */
  readsServicesIn(namespace: string): boolean {
    if (this.inNamespace(namespace, "read-job")) return true;
    return this.#task !== null && !this.#capabilitiesIn(namespace).includes("deny");
  }

  onPool(pool: string, capability: NodePoolCapability): boolean {
    return this.isManagement || capabilitiesFor(this.#pools, pool).includes(capability);
  }

  onSomePool(capability: NodePoolCapability): boolean {
    return this.isManagement || this.#pools.some(({ patterns: [pattern] }) => this.onPool(pattern, capability));
  }

  /** Jobs may run in any pool that is not denied. The pool of all nodes would reach into one that is. */
  placesIn(pool: string): boolean {
    const reached = pool === ALL_POOLS ? this.#pools.map(({ patterns: [pattern] }) => pattern) : [pool];
    return !reached.some((name) => capabilitiesFor(this.#pools, name).includes("deny"));
  }

  /** No rule can name `data[0]`, which is what `per_alloc` makes of `data`, so it is judged as `data`. */
  onHostVolume(volume: string, capability: HostVolumeCapability): boolean {
    const source = volume.replace(/\[\d+\]$/, "");
    return this.isManagement || capabilitiesFor(this.#volumes, source).includes(capability);
  }

  inArea(area: Area, level: AreaLevel): boolean {
    if (this.isManagement) return true;
    const levels = this.#policies.map((policy) =>
      area === "operator" && policy.operatorCapabilities?.includes("deny") ? "deny" : policy[area],
    );
    return !levels.includes("deny") && (levels.includes("write") || levels.includes(level));
  }

  /** By its name, or by the level of `operator` that includes it. */
  asOperator(capability: OperatorCapability): boolean {
    if (this.inArea("operator", capability === "keyring-read" ? "read" : "write")) return true;
    const granted = this.#policies.flatMap(({ operator, operatorCapabilities = [] }) => [
      operator,
      ...operatorCapabilities,
    ]);
    return granted.includes(capability) && !granted.includes("deny");
  }

  #capabilitiesIn(namespace: string): readonly NamespaceCapability[] {
    // Keys join a namespace and a name with a slash, so "prod/x" would reach into "prod" under another rule.
    if (namespace.includes("/")) return ["deny"];
    const granted = this.#byNamespace.get(namespace) ?? capabilitiesFor(this.#namespaces, namespace);
    this.#byNamespace.set(namespace, granted);
    return granted;
  }

  #hasVariablesIn(namespace: string): boolean {
    const matching = this.#variables.filter(({ patterns: [pattern] }) => matchesGlob(pattern, namespace));
    return this.#task?.namespace === namespace || matching.some(({ capabilities }) => !capabilities.includes("deny"));
  }

  /** Compared as text, so that a `*` in a job's name is no pattern. */
  #isOwnVariable(namespace: string, path: string): boolean {
    if (this.#task?.namespace !== namespace) return false;
    const parts = ["nomad/jobs", this.#task.jobId, this.#task.group, this.#task.task];
    return parts.some((_, last) => parts.slice(0, last + 1).join("/") === path);
  }
}
