import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import type { Rights } from "../../model/acl/rights.ts";
import { type Node, withVisibleDrain } from "../../model/node.ts";
import type { Quota } from "../../model/quota.ts";
import type { Change, Kind, Records } from "../../model/records.ts";
import type { Row } from "../../store/reader.ts";
import type { Selection } from "../../store/selection.ts";
import type { Call } from "../kit/route.ts";
import { demand, namespaceInWords } from "./access.ts";

function readsJobsOf(rights: Rights, { namespace }: { readonly namespace: string }): boolean {
  return rights.inNamespace(namespace, "read-job");
}

function readsVolumesOf(rights: Rights, { namespace }: { readonly namespace: string }): boolean {
  return rights.inNamespace(namespace, "host-volume-read");
}

/** A kind that is not here is seen only by management tokens. */
const SEES: { readonly [K in Kind]?: (rights: Rights, record: Records[K]) => boolean } = {
  namespace: (rights, { name }) => rights.knowsNamespace(name),
  pool: (rights, { name }) => rights.onPool(name, "read"),
  node: (rights) => rights.inArea("node", "read"),
  formerNode: (rights) => rights.inArea("node", "read"),
  job: (rights, job) => rights.inNamespace(job.namespace, "list-jobs") || readsJobsOf(rights, job),
  version: readsJobsOf,
  deployment: readsJobsOf,
  evaluation: readsJobsOf,
  allocation: readsJobsOf,
  service: (rights, { namespace }) => rights.readsServicesIn(namespace),
  intention: readsJobsOf,
  variable: (rights, variable) => rights.onVariable(variable, "list"),
  volume: readsVolumesOf,
  volumeClaim: readsVolumesOf,
};

/** Whether a list, a search or an event may show a record. */
export function maySee<K extends Kind>(rights: Rights, kind: K, record: Records[K]): boolean {
  return rights.isManagement || (SEES[kind]?.(rights, record) ?? false);
}

export async function* visiblePages<K extends Kind>(
  { store, access }: Pick<Call, "store" | "access">,
  kind: K,
  selection: Selection,
): AsyncGenerator<Row<K>[], void> {
  const { rights } = access;
  // A short page is of no use when most of it may be left out.
  const paged = rights.isManagement ? selection : { ...selection, pageRows: undefined };
  for await (const page of store.pages(kind, paged)) yield page.filter(({ record }) => maySee(rights, kind, record));
}

/** The namespaces that a name or `*` comes to, for the region's own questions. Null is all of them. */
export async function permittedNamespaces(
  { store, access: { rights } }: Pick<Call, "store" | "access">,
  asked: string,
  needed: readonly NamespaceCapability[],
): Promise<string[] | null> {
  const isPermitted = (name: string): boolean => needed.every((capability) => rights.inNamespace(name, capability));
  if (asked === "*" && rights.isManagement) return null;
  const candidates = asked === "*" ? (await store.all("namespace")).map(({ record }) => record.name) : [asked];
  const permitted = candidates.filter(isPermitted);
  demand(permitted.length > 0, `this needs ${needed.join(" and ")} in ${namespaceInWords(asked)}`);
  return permitted;
}

/** Without the right to read quotas, a token sees those of the namespaces that it knows. */
export async function visibleQuotas({ store, access: { rights } }: Pick<Call, "store" | "access">): Promise<Quota[]> {
  const quotas = (await store.all("quota")).map(({ record }) => record);
  if (rights.inArea("quota", "read")) return quotas;
  const known = (await store.all("namespace")).filter(({ record }) => rights.knowsNamespace(record.name));
  const names = new Set(known.map(({ record }) => record.quota));
  return quotas.filter(({ name }) => names.has(name));
}

/** A job's event holds its whole specification, which is more than a list shows. */
export function maySeeChange(rights: Rights, change: Change): boolean {
  return change.kind === "job" ? readsJobsOf(rights, change.record) : maySee<Kind>(rights, change.kind, change.record);
}

export function visibleNode(rights: Rights, node: Node): Node {
  return withVisibleDrain(node, (namespace) => readsJobsOf(rights, { namespace }));
}
