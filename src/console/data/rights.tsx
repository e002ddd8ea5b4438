import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext } from "preact/hooks";
import type { NamespaceCapability, VariableCapability } from "../../model/acl/policy-rules.ts";
import { own } from "../../model/own.ts";
import type { RightsReply } from "../../model/replies/acl.ts";
import { EVERY_NAMESPACE } from "../navigation/location.ts";
import { token, withQuery } from "./client.ts";
import { type Loaded, useLive } from "./use-live.ts";

const NO_RIGHTS: RightsReply = { Unlimited: false, WritesNodes: false, Namespaces: {}, Variable: [] };

const Known = createContext<Loaded<RightsReply>>({});

interface WithRightsProps {
  /** The one that `need.variable` is about. Without it, any variable will do. */
  variable?: { Namespace: string; Path: string };
  children: ComponentChildren;
}

/** Keeps what is inside it told of what the token may do. */
export function WithRights({ variable, children }: WithRightsProps): VNode {
  const path = withQuery("/drover/v1/rights", { namespace: variable?.Namespace, variable: variable?.Path });
  const { data, error } = useLive(path, { everyMs: 15_000 });
  return (
    <Known.Provider value={error?.status === 403 ? { data: NO_RIGHTS } : { data, error }}>{children}</Known.Provider>
  );
}

export function useRights(): Loaded<RightsReply> {
  return useContext(Known);
}

/** Some lists are never refused, and only leave out what a token may not see. This says whether they might do so now. */
export function usePartialView(): boolean {
  return !(useRights().data?.Unlimited ?? token.value === "");
}

/** A right that an action takes, with its name as a policy has it. */
export interface Need {
  readonly words: string;
  isMet(rights: RightsReply): boolean;
}

export const need = {
  nodes: { words: "node: write", isMet: ({ WritesNodes }) => WritesNodes } satisfies Need,

  inNamespace(namespace: string, ...anyOf: NamespaceCapability[]): Need {
    const isAny = namespace === EVERY_NAMESPACE;
    return {
      words: `${anyOf.join(" or ")} in ${isAny ? "some namespace" : `the namespace ${namespace}`}`,
      isMet({ Namespaces }): boolean {
        const granted = isAny ? Object.values(Namespaces).flat() : (own(Namespaces, namespace) ?? []);
        return anyOf.some((capability) => granted.includes(capability));
      },
    };
  },

  variable: (capability: VariableCapability): Need => ({
    words: `${capability} on the variable's path`,
    isMet: ({ Variable }) => Variable.includes(capability),
  }),
};

/** What the token lacks, in words. Empty if it lacks nothing, or if that is not known yet: the server has the last word. */
export function useLack(needs: readonly Need[]): string {
  const { data } = useRights();
  const unmet = data && !data.Unlimited ? needs.filter(({ isMet }) => !isMet(data)) : [];
  return unmet.map(({ words }) => words).join(", and ");
}
