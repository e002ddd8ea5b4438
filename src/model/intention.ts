import type { Stamped } from "./stamped.ts";

export const SERVICE_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/i;
export const NAMESPACE_NAME = /^[a-zA-Z0-9-]{1,128}$/;
export const ANY = "*";

/** What a sidecar's certificate says it is. */
export interface ServiceIdentity {
  readonly namespace: string;
  readonly name: string;
}

/** Which calls a rule is about. It belongs to the destination's namespace; each of the others may be `ANY`. */
export interface IntentionRef {
  readonly namespace: string;
  readonly destination: string;
  readonly sourceNamespace: string;
  readonly source: string;
}

export interface Rule extends IntentionRef {
  readonly action: "allow" | "deny";
}

/** Lets one service call another through their sidecars, or forbids it. */
export interface Intention extends Stamped, Rule {}

export function intentionKey({ namespace, destination, sourceNamespace, source }: IntentionRef): string {
  return `${namespace}/${destination}/${sourceNamespace}/${source}`;
}

/** A named destination counts most, then a named namespace of the source, then a named source. */
function precedence({ destination, sourceNamespace, source }: Rule): number {
  return 4 * Number(destination !== ANY) + 2 * Number(sourceNamespace !== ANY) + Number(source !== ANY);
}

/** The first that matches a caller decides, and with none it is refused. The last lets in the destination's namespace. */
export function rulesFor({ namespace, name }: ServiceIdentity, all: Iterable<Rule>): Rule[] {
  const own = [...all].filter((rule) => rule.namespace === namespace && [name, ANY].includes(rule.destination));
  own.sort((a, b) => precedence(b) - precedence(a) || (intentionKey(a) < intentionKey(b) ? -1 : 1));
  return [...own, { namespace, destination: ANY, sourceNamespace: namespace, source: ANY, action: "allow" }];
}

export function mayCall(caller: ServiceIdentity, destination: ServiceIdentity, all: Iterable<Rule>): boolean {
  const matches = ({ sourceNamespace, source }: Rule): boolean =>
    [caller.namespace, ANY].includes(sourceNamespace) && [caller.name, ANY].includes(source);
  return rulesFor(destination, all).find(matches)?.action === "allow";
}
