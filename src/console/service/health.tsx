import type { VNode } from "preact";
import type { InstanceCounts, ServiceHealth, UpstreamHealth } from "../../model/replies/service-health.ts";
import { withQuery } from "../data/client.ts";
import { type Live, useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { pages } from "../navigation/pages.ts";
import { Badge } from "../parts/badge.tsx";
import { figure } from "../parts/format.ts";
import { Meter, type MeterPart } from "../parts/meter.tsx";

/** The reply reads every instance and job, so it is not asked for at each change. */
export function useServices(namespace: string): Live<readonly ServiceHealth[]> {
  return useLive(withQuery("/drover/v1/services", { namespace }), { everyMs: 5000 });
}

export function HealthMeter({ counts: { Instances, Healthy, Unknown } }: { counts: InstanceCounts }): VNode {
  if (Instances === 0) return <Badge word="no instances" tone="bad" />;
  const parts: MeterPart[] = [
    ["healthy", Healthy, "good"],
    ["unknown", Unknown, "warn"],
    ["unhealthy", Instances - Healthy - Unknown, "bad"],
  ];
  const unknown = Unknown > 0 ? `, ${figure(Unknown)} unknown` : "";
  return <Meter parts={parts} caption={`${figure(Healthy)} of ${figure(Instances)} healthy${unknown}`} />;
}

/** Its namespace is named only if it is not that of the page. */
export function ServiceLink({ to, from }: { to: Pick<ServiceHealth, "Namespace" | "Name">; from: string }): VNode {
  return <Link href={pages.service(to)}>{to.Namespace === from ? to.Name : `${to.Namespace}/${to.Name}`}</Link>;
}

/** Why calls to an upstream fail, if they do. */
export function UpstreamBadge({ upstream: { Destination } }: { upstream: UpstreamHealth }): VNode | null {
  if (Destination === null) return <Badge word="your token may not read it" />;
  if (!Destination.Allowed) return <Badge word="denied by intentions" tone="bad" />;
  if (Destination.Healthy > 0) return null;
  if (Destination.Unknown > 0) return <Badge word="its nodes are silent" tone="warn" />;
  return <Badge word="no healthy sidecar" tone="bad" />;
}
