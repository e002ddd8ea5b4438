import type {
  NamespaceCapability,
  NodePoolCapability,
  OperatorCapability,
  VariableCapability,
} from "../../model/acl/policy-rules.ts";
import type { Area, AreaLevel } from "../../model/acl/rights.ts";
import type { Records } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import { namespaceInWords } from "./access.ts";
import { type Attempt, lackOf, type Permission } from "./permission.ts";
import { maySee } from "./visibility.ts";

type Capabilities = readonly NamespaceCapability[];

function inArea(area: Area): (level: AreaLevel) => Permission {
  return (level) => ({ needs: `${area}: ${level}`, allows: ({ rights }) => rights.inArea(area, level) });
}

function holdsToken({ caller }: Attempt): boolean {
  return caller.kind === "token" || caller.kind === "task";
}

function somewhere({ rights }: Attempt, anyOf: Capabilities): boolean {
  return anyOf.some((capability) => rights.inSomeNamespace(capability));
}

function within({ rights }: Attempt, namespace: string, anyOf: Capabilities): boolean {
  return anyOf.some((capability) => rights.inNamespace(namespace, capability));
}

/** With `*`, in any. */
function whereAsked(attempt: Attempt, anyOf: Capabilities): boolean {
  return attempt.namespace === "*" ? somewhere(attempt, anyOf) : within(attempt, attempt.namespace, anyOf);
}

function lacksWhereAsked(anyOf: Capabilities): (attempt: Attempt) => string {
  return ({ namespace }) => `${anyOf.join(" or ")} in ${namespaceInWords(namespace)}`;
}

/** The kinds that are fetched by id, each as Nomad's "not found" calls it. */
const NOUNS = {
  allocation: "alloc",
  evaluation: "eval",
  deployment: "deployment",
  volume: "volume",
  volumeClaim: "claim",
} as const;
type KindWithId = keyof typeof NOUNS;

/** A failed allocation's id also stands for the evaluation that will follow it up. */
async function recordById({ store, param }: Attempt, kind: KindWithId): Promise<Records[KindWithId] | null> {
  const record = await store.get(kind, param("id"));
  return record ?? (kind === "evaluation" ? store.get("allocation", param("id")) : null);
}

/**
 * A record that is fetched by id is judged by its own namespace, whatever the query says. One that the token may not
 * see is answered exactly as one that does not exist: by what the token may do in the query's namespace.
 */
function ofRecord(kind: KindWithId): (...anyOf: Capabilities) => Permission {
  return (...anyOf) => ({
    needs: `${anyOf.join(" or ")} in the ${kind === "volumeClaim" ? "claim" : kind}'s namespace`,
    async allows(attempt): Promise<boolean> {
      if (attempt.rights.isManagement) return true;
      if (!somewhere(attempt, anyOf)) return false;
      const record = await recordById(attempt, kind);
      if (record !== null && within(attempt, record.namespace, anyOf)) return true;
      const isVisible = record !== null && maySee(attempt.rights, kind, record);
      if (isVisible || !whereAsked(attempt, anyOf)) return false;
      throw new Refusal(404, `${NOUNS[kind]} not found in a namespace where the token has ${anyOf.join(" or ")}`);
    },
  });
}

/** The permissions that users' routes declare. Those of agents' routes are in `allow-node.ts`. */
export const allow = {
  anyone: { needs: "no token", isPublic: true, allows: () => true } satisfies Permission,
  anyToken: { needs: "any token; it is shown only what it may read", allows: holdsToken } satisfies Permission,
  management: { needs: "a management token", allows: ({ rights }) => rights.isManagement } satisfies Permission,
  rootSecret: { needs: "the root secret", allows: ({ caller }) => caller.kind === "root" } satisfies Permission,

  node: inArea("node"),
  agent: inArea("agent"),
  operator: inArea("operator"),
  quota: inArea("quota"),

  asOperator: (capability: OperatorCapability): Permission => ({
    needs: `the operator capability ${capability}`,
    allows: ({ rights }) => rights.asOperator(capability),
  }),

  allocation: ofRecord("allocation"),
  evaluation: ofRecord("evaluation"),
  deployment: ofRecord("deployment"),
  volume: ofRecord("volume"),
  volumeClaim: ofRecord("volumeClaim"),

  namespace: (...anyOf: Capabilities): Permission => ({
    needs: `${anyOf.join(" or ")} in the namespace`,
    allows: (attempt) => within(attempt, attempt.namespace, anyOf),
    lacks: lacksWhereAsked(anyOf),
  }),

  /** With `*`, the list leaves out the other namespaces. */
  listing: (...anyOf: Capabilities): Permission => ({
    needs: `${anyOf.join(" or ")} in each namespace that is listed`,
    allows: (attempt) => whereAsked(attempt, anyOf),
    lacks: lacksWhereAsked(anyOf),
  }),

  /** The handler demands the capability in the namespace that it finds to be concerned. */
  someNamespace: (...anyOf: Capabilities): Permission => ({
    needs: `${anyOf.join(" or ")} in the namespace concerned`,
    allows: (attempt) => somewhere(attempt, anyOf),
  }),

  knownNamespace: {
    needs: "any capability in the namespace",
    allows: ({ rights, param }) => rights.knowsNamespace(param("name")),
  } satisfies Permission,

  ownQuota: {
    needs: "any capability in a namespace that has the quota",
    allows: async ({ rights, store, param }) =>
      (await store.all("namespace")).some(
        ({ record }) => record.quota === param("name") && rights.knowsNamespace(record.name),
      ),
  } satisfies Permission,

  services: {
    needs: "read-job in the namespace, or a task's identity",
    allows: (attempt) =>
      attempt.namespace === "*" ? holdsToken(attempt) : attempt.rights.readsServicesIn(attempt.namespace),
  } satisfies Permission,

  variable: (capability: VariableCapability): Permission => ({
    needs: `${capability} on the variable's path`,
    allows: ({ rights, namespace, param }) => rights.onVariable({ namespace, path: param("path") }, capability),
  }),

  /** The body may name the namespace, so the handler demands the capability on the very variable. */
  someVariable: (capability: VariableCapability): Permission => ({
    needs: `${capability} on the variable's path`,
    allows: ({ rights }) => rights.onSomeVariable(capability),
  }),

  /** Without a name in the path, the handler demands the capability on the pool that the body names. */
  pool: (capability: NodePoolCapability): Permission => ({
    needs: `${capability} on the node pool`,
    allows: ({ rights, param }) =>
      param("name") === "" ? rights.onSomePool(capability) : rights.onPool(param("name"), capability),
  }),

  both: (first: Permission, second: Permission): Permission => ({
    needs: `${first.needs}, and ${second.needs}`,
    allows: async (attempt) => (await first.allows(attempt)) && second.allows(attempt),
    lacks: async (attempt) => lackOf((await first.allows(attempt)) ? second : first, attempt),
  }),

  either: (first: Permission, second: Permission): Permission => ({
    needs: `${first.needs}, or ${second.needs}`,
    allows: async (attempt) => (await first.allows(attempt)) || second.allows(attempt),
  }),

  withAcls: (permission: Permission): Permission => ({ ...permission, needsAcls: true }),
};

/** For the routes that manage who has access. */
export const MANAGES_ACCESS: Permission = allow.withAcls(allow.management);
