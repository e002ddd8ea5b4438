import type { VNode } from "preact";
import type { ServiceHealth } from "../../model/replies/service-health.ts";
import { Link } from "../navigation/link.tsx";
import { chosenNamespace } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Filtered, ListFilter } from "../parts/filtered.tsx";
import { figure } from "../parts/format.ts";
import { PageHeading } from "../parts/layout.tsx";
import { EmptyList } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { HealthMeter, ServiceLink, UpstreamBadge, useServices } from "./health.tsx";

function Jobs({ service: { Namespace, JobIDs } }: { service: ServiceHealth }): VNode {
  const [JobID = "", ...others] = JobIDs;
  return (
    <>
      <Link href={pages.job({ Namespace, JobID })}>{JobID}</Link>
      {others.length > 0 && ` and ${figure(others.length)} more`}
    </>
  );
}

function upstreams({ Namespace, Upstreams }: ServiceHealth): VNode[] {
  return Upstreams.map((upstream, position) => (
    <div key={position}>
      <ServiceLink to={upstream} from={Namespace} /> <UpstreamBadge upstream={upstream} />
    </div>
  ));
}

function table(services: ServiceHealth[]): VNode {
  const isAiling = ({ Instances, Healthy }: ServiceHealth): number =>
    Number(Healthy < Instances) + Number(Healthy === 0) * 2;
  return (
    <Table
      rows={services.toSorted((a, b) => isAiling(b) - isAiling(a))}
      keyOf={({ Namespace, Name }) => `${Namespace}/${Name}`}
      columns={{
        Service: (service) => <ServiceLink to={service} from={service.Namespace} />,
        Health: (service) => <HealthMeter counts={service} />,
        Upstreams: upstreams,
        "From job": (service) => <Jobs service={service} />,
        Namespace: ({ Namespace }) => Namespace,
      }}
    />
  );
}

export function ServicesPage(): VNode {
  const services = useServices(chosenNamespace());
  const none = <EmptyList title="There are no services here">A job's service block declares one.</EmptyList>;
  return (
    <>
      <PageHeading title="Services">
        <ListFilter what="services" />
      </PageHeading>
      <div class="panel">
        <Filtered value={services} what="services" wordsOf={({ Name, JobIDs }) => [Name, ...JobIDs]} none={none}>
          {table}
        </Filtered>
      </div>
    </>
  );
}
