// What a task's templates read. Every watcher of a change asks the same, so this is answered from memory.
import { covers } from "../../model/acl/credentials.ts";
import { Rights } from "../../model/acl/rights.ts";
import { hasExited, isOnlyDeclared } from "../../model/allocation.ts";
import type { Findings, LookupRequest, Query } from "../../model/protocol/lookup.ts";
import { Refusal } from "../../model/refusal.ts";
import { ignoringRestart, isDiscoverable } from "../../model/service-registration.ts";
import { ServiceTags } from "../../model/service-tags.ts";
import { type Variable, variableKey } from "../../model/variable.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { State } from "../state/state.ts";

export interface TaskLookup extends LookupRequest {
  readonly nodeId: string;
  /** Without a root secret there are no policies to grant anything, so a task reads its whole namespace. */
  readonly hasAcls: boolean;
}

/** What a node may read on behalf of one task. */
export interface TaskAccess {
  readonly namespace: string;
  readonly rights: Rights;
}

export type VariableQuery = Extract<Query, { kind: "variable" | "variables" }>;
/** The answer to these is the same for every task of a namespace. */
export type CatalogueQuery = Exclude<Query, VariableQuery>;

export interface VariablesFound {
  readonly watchKey: string;
  readonly variables: readonly Variable[];
  readonly denied?: true;
}

export function taskAccessOf(state: State, { nodeId, allocId, task, hasAcls }: TaskLookup): TaskAccess {
  if (hasAcls && !state.node(nodeId)) throw new Refusal(403, "Permission denied: this needs the node's own credential");
  const alloc = state.allocation(allocId);
  if (alloc?.nodeId !== nodeId) throw new Refusal(404, "this node runs no such allocation");
  const { namespace, group } = alloc;
  if (!hasAcls) return { namespace, rights: Rights.ALL };
  const isRunning = !hasExited(alloc) && !isOnlyDeclared(alloc);
  if (!isRunning || !state.demandOf(alloc).group.Tasks.some(({ Name }) => Name === task)) {
    throw new Refusal(404, "this node runs no such task");
  }
  // A dispatched or periodic instance counts as its parent.
  const identity = { namespace, jobId: state.job(alloc)?.parentId || alloc.jobId, group, task };
  const attached = [...state.all("policy")].filter(({ workload }) => workload && covers(workload, identity));
  const rules = attached.map((policy) => policy.rules);
  return { namespace, rights: new Rights(rules, identity) };
}

export function findVariables(state: State, { namespace, rights }: TaskAccess, query: VariableQuery): VariablesFound {
  // A policy that is attached to this namespace's tasks changes this key too.
  const anyChange = watchKey.inNamespace("variable", namespace);
  if (query.kind === "variable") {
    const address = { namespace: query.namespace ?? namespace, path: query.path };
    if (!rights.onVariable(address, "read")) return { watchKey: anyChange, variables: [], denied: true };
    const variable = state.get("variable", variableKey(address));
    return { watchKey: watchKey.one("variable", variableKey(address)), variables: variable ? [variable] : [] };
  }
  const variables = [...state.all("variable")]
    .filter((variable) => variable.namespace === namespace && variable.path.startsWith(query.prefix))
    .filter((variable) => rights.onVariable(variable, query.withItems ? "read" : "list"));
  return { watchKey: anyChange, variables: sortedBy(variables, ({ path }) => path) };
}

export function catalogueWatchKey(namespace: string, query: CatalogueQuery): string {
  if (query.kind === "nodes") return watchKey.all("node");
  return query.kind === "service"
    ? watchKey.serviceNamed(namespace, query.name)
    : watchKey.inNamespace("service", namespace);
}

export function findInCatalogue(state: State, namespace: string, query: CatalogueQuery): Findings[typeof query.kind] {
  switch (query.kind) {
    case "service": {
      const named = state.indexes.servicesNamed.get(`${namespace}/${query.name}`);
      const all = sortedBy([...named], ([key]) => key).map(([, instance]) => instance);
      return query.ignoreRestarts ? all.map(ignoringRestart) : all.filter(({ restart }) => !restart?.down);
    }
    case "services": {
      const tags = new ServiceTags();
      for (const instance of state.all("service")) {
        if (instance.namespace !== namespace) continue;
        if (isDiscoverable(query.ignoreRestarts ? ignoringRestart(instance) : instance)) tags.add(instance);
      }
      return tags.summaries();
    }
    case "nodes": {
      const ready = [...state.all("node")].filter(({ status }) => status === "ready");
      return sortedBy(ready, ({ id }) => id).map(({ id, name, address, datacenter }) => ({
        id,
        name,
        address,
        datacenter,
      }));
    }
  }
}

function sortedBy<Item>(items: Item[], keyOf: (item: Item) => string): Item[] {
  return items.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}
