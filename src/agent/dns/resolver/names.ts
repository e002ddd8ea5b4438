// The forms of name that Consul's DNS has. Names are compared in lower case.

const DOMAINS = ["consul", "drover"];
const KINDS = ["service", "node", "addr"];

interface Scope {
  readonly datacenter?: string;
  readonly namespace?: string;
}

export interface ServiceChoice {
  readonly service: string;
  readonly tag?: string;
}

export type Subject =
  /** Names and tags may have dots, so there are several ways to read one. The first that has instances counts. */
  | (Scope & { readonly kind: "service"; readonly readings: readonly ServiceChoice[] })
  | (Scope & { readonly kind: "node"; readonly node: string })
  | { readonly kind: "addr"; readonly hex: string }
  /** It has no records itself, and there are names below it. */
  | { readonly kind: "branch" }
  | { readonly kind: "nothing" };

/** Null for a name that is the machine's resolvers' to answer. */
export function domainOf(name: string): string | null {
  const last = name.slice(name.lastIndexOf(".") + 1).toLowerCase();
  return DOMAINS.includes(last) ? last : null;
}

export function subjectOf(name: string): Subject {
  const labels = name.toLowerCase().split(".").slice(0, -1);
  if (labels.length === 0) return { kind: "branch" };
  for (let at = labels.length - 1; at >= 0; at--) {
    const kind = labels[at] ?? "";
    const scope = KINDS.includes(kind) ? scopeOf(labels.slice(at + 1)) : null;
    if (scope === null) continue;
    const before = labels.slice(0, at);
    if (before.length === 0) return { kind: "branch" };
    if (kind === "addr") return { kind, hex: before.join(".") };
    if (kind === "node") return { ...scope, kind, node: before.join(".") };
    return { ...scope, kind: "service", readings: rfc2782ReadingOf(before) ?? readingsOf(before) };
  }
  // `_web._tcp.consul` may leave out `service`.
  const readings = rfc2782ReadingOf(labels.slice(0, 2));
  const scope = scopeOf(labels.slice(2));
  return readings && scope ? { ...scope, kind: "service", readings } : { kind: "nothing" };
}

/** Nothing, a datacenter, or pairs such as `team.ns.east.dc`. */
function scopeOf(labels: readonly string[]): Scope | null {
  if (labels.length <= 1) return { datacenter: labels[0] };
  const scope: { datacenter?: string; namespace?: string } = {};
  for (let at = 0; at < labels.length; at += 2) {
    if (labels[at + 1] === "dc") scope.datacenter = labels[at];
    else if (labels[at + 1] === "ns") scope.namespace = labels[at];
    else return null;
  }
  return scope;
}

function rfc2782ReadingOf(labels: readonly string[]): ServiceChoice[] | null {
  if (labels.length !== 2 || !labels.every((label) => label.startsWith("_"))) return null;
  const [service = "", tag] = labels.map((label) => label.slice(1));
  return [tag === "tcp" || tag === "udp" ? { service } : { service, tag }];
}

function readingsOf(labels: readonly string[]): ServiceChoice[] {
  return labels.map((_, at) => ({ service: labels.slice(at).join("."), tag: labels.slice(0, at).join(".") }));
}
