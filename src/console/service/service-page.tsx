import type { VNode } from "preact";
import { pathTo } from "../../model/replies/paths.ts";
import type { ServiceReply } from "../../model/replies/service.ts";
import type { InstanceCounts, ServiceHealth } from "../../model/replies/service-health.ts";
import { withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { EVERY_NAMESPACE } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { NodeLink, useNodes } from "../node/node-link.tsx";
import { Badge } from "../parts/badge.tsx";
import { Filtered, ListFilter } from "../parts/filtered.tsx";
import { shortId } from "../parts/format.ts";
import { Facts, PageHeading, Panel } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { HealthMeter, ServiceLink, UpstreamBadge, useServices } from "./health.tsx";

type ServiceName = Pick<ServiceHealth, "Namespace" | "Name">;
type Health = "healthy" | "unhealthy" | "restarting" | "unknown";

function addressOf({ Address, Port }: ServiceReply): string {
  if (Port === 0) return Address;
  return Address.includes(":") ? `[${Address}]:${Port}` : `${Address}:${Port}`;
}

function isNamed(name: ServiceName): (other: ServiceName) => boolean {
  return ({ Namespace, Name }) => Namespace === name.Namespace && Name === name.Name;
}

/** An instance on a silent node keeps the health that was last reported, which may no longer be so. */
function healthOf({ NodeID, Healthy, Restarting }: ServiceReply, silentNodeIds: ReadonlySet<string>): Health {
  if (silentNodeIds.has(NodeID)) return "unknown";
  if (Restarting) return "restarting";
  return Healthy ? "healthy" : "unhealthy";
}

function countsOf(healths: readonly Health[]): InstanceCounts {
  const count = (health: Health): number => healths.filter((each) => each === health).length;
  return { Instances: healths.length, Healthy: count("healthy"), Unknown: count("unknown") };
}

function instanceTable(
  instances: ServiceReply[],
  nodes: ReturnType<typeof useNodes>,
  silentNodeIds: ReadonlySet<string>,
): VNode {
  const isWell = (instance: ServiceReply): number => Number(healthOf(instance, silentNodeIds) === "healthy");
  return (
    <Table
      rows={instances.toSorted((a, b) => isWell(a) - isWell(b))}
      keyOf={(instance) => instance.ID}
      step={25}
      columns={{
        Address: (instance) => <code>{addressOf(instance)}</code>,
        Health: (instance) => <Badge word={healthOf(instance, silentNodeIds)} />,
        "In allocation": ({ AllocID }) => <Link href={pages.allocation(AllocID)}>{shortId(AllocID)}</Link>,
        Node: ({ NodeID }) => <NodeLink id={NodeID} node={nodes.get(NodeID)} />,
        "From job": (instance) => <Link href={pages.job(instance)}>{instance.JobID}</Link>,
        Datacenter: (instance) => instance.Datacenter,
        Tags: ({ Tags }) => Tags.map((tag) => <div key={tag}>{tag}</div>),
      }}
    />
  );
}

function Calls({ name, services }: { name: ServiceName; services: readonly ServiceHealth[] }): VNode {
  const isThis = isNamed(name);
  const own = services.find(isThis);
  const callers = services.flatMap((caller) =>
    caller.Upstreams.filter(isThis).map((upstream) => ({ caller, upstream })),
  );
  return (
    <div class="columns">
      <Panel title="Upstreams">
        {own?.Upstreams.length ? (
          <Table
            rows={own.Upstreams}
            keyOf={(_, position) => position}
            columns={{
              Service: (upstream) => <ServiceLink to={upstream} from={name.Namespace} />,
              "Local port": (upstream) => upstream.LocalBindPort,
              Datacenter: (upstream) => upstream.Datacenter || "any",
              Health: ({ Destination }) => Destination && <HealthMeter counts={Destination} />,
              "": (upstream) => <UpstreamBadge upstream={upstream} />,
            }}
          />
        ) : (
          <p class="muted">{own ? "It calls none through a sidecar." : "No running job declares it."}</p>
        )}
      </Panel>
      <Panel title="Callers">
        {callers.length > 0 ? (
          <Table
            rows={callers}
            keyOf={(_, position) => position}
            columns={{
              Service: ({ caller }) => <ServiceLink to={caller} from={name.Namespace} />,
              "": ({ upstream }) => <UpstreamBadge upstream={upstream} />,
            }}
          />
        ) : (
          <p class="muted">No service that you may read has it as an upstream.</p>
        )}
      </Panel>
    </div>
  );
}

export function ServicePage({ name }: { name: ServiceName }): VNode {
  const path = withQuery(pathTo("/v1/service/:name", name.Name), { namespace: name.Namespace, all: true });
  const instances = useLive(path, "blocking");
  const services = useServices(EVERY_NAMESPACE);
  const all = instances.data ?? [];
  const nodes = useNodes(all.length > 0);
  const silentNodeIds = new Set(services.data?.find(isNamed(name))?.SilentNodeIDs);
  const counts = countsOf(all.map((instance) => healthOf(instance, silentNodeIds)));
  const wordsOf = (instance: ServiceReply): string[] => {
    const { AllocID, JobID, Datacenter, NodeID, Tags } = instance;
    return [addressOf(instance), AllocID, JobID, Datacenter, nodes.get(NodeID)?.Name ?? NodeID, ...Tags];
  };
  const none = <Empty title="It has no instances">No allocation runs a service of this name now.</Empty>;
  return (
    <>
      <PageHeading title={name.Name} above={<Link href={pages.services()}>Services</Link>} />
      <Facts facts={{ Namespace: name.Namespace, Provider: instances.data?.[0]?.Provider }} />
      <Panel
        title="Instances"
        beside={all.length > 0 && <HealthMeter counts={counts} />}
        actions={<ListFilter what="instances" />}
      >
        <Filtered value={instances} what="instances" wordsOf={wordsOf} none={none}>
          {(rows) => instanceTable(rows, nodes, silentNodeIds)}
        </Filtered>
      </Panel>
      {instances.data && (
        <Await value={services} what="upstreams">
          {(known) => <Calls name={name} services={known} />}
        </Await>
      )}
    </>
  );
}
