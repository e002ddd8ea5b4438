import type { VNode } from "preact";
import { describeDrivers } from "../../model/driver-states.ts";
import { SECOND_NS } from "../../model/job/duration.ts";
import type { NodeDevicesReply } from "../../model/replies/device.ts";
import type { DrainReply, NodeReply } from "../../model/replies/node.ts";
import { pathTo } from "../../model/replies/paths.ts";
import { post } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import { useLive } from "../data/use-live.ts";
import { HistoryPanel } from "../history/history.tsx";
import { Link } from "../navigation/link.tsx";
import { EVERY_NAMESPACE, navigate, useParameter } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { Badge } from "../parts/badge.tsx";
import { byName, cpuAmount, memoryAmount } from "../parts/format.ts";
import { Facts, PageHeading, Panel, Tabs } from "../parts/layout.tsx";
import { ByShortId } from "../parts/short-id.tsx";
import { Await } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { When } from "../parts/when.tsx";
import { NodeCharts } from "../usage/node-charts.tsx";
import { DrainDeadline } from "./drain-deadline.tsx";
import { NodeAllocations } from "./node-allocations.tsx";

function properties({ Meta, Attributes }: NodeReply): [string, string][] {
  const prefixed = (prefix: string, values: Record<string, string>): [string, string][] =>
    Object.entries(values)
      .sort(([a], [b]) => byName(a, b))
      .map(([name, value]) => [`${prefix}.${name}`, value]);
  return [...prefixed("meta", Meta), ...prefixed("attr", Attributes)];
}

function devicesText({ Vendor, Type, Name, Instances }: NodeDevicesReply): string {
  const unhealthy = Instances.filter(({ Healthy }) => !Healthy).length;
  return `${Instances.length} × ${Vendor}/${Type}/${Name}${unhealthy > 0 ? ` (${unhealthy} unhealthy)` : ""}`;
}

function DrainNotice({ drain }: { drain: DrainReply }): VNode {
  return (
    <section class="notice" aria-label="Drain">
      <p>
        It is being drained. <DrainDeadline at={drain.ForceDeadline} />
      </p>
      {drain.WaitingFor.map((cause) => (
        <p key={cause}>The drain waits for {cause}</p>
      ))}
    </section>
  );
}

function Purge({ node }: { node: NodeReply }): VNode {
  const run = async (): Promise<string> => {
    await post(pathTo("/v1/node/:id/purge", node.ID));
    navigate(pages.map());
    return `Purged ${node.Name}`;
  };
  return (
    <Action title={`Purge ${node.Name}?`} verb="Purge" tone="danger" needs={[need.nodes]} run={run}>
      <p>
        Do this if the machine is gone for good. The node is forgotten and shut out, its allocations are replaced, and
        its volumes become unavailable. This cannot be undone.
      </p>
    </Action>
  );
}

function Overview({ node }: { node: NodeReply }): VNode {
  return (
    <>
      <NodeCharts id={node.ID} />
      <NodeAllocations id={node.ID} />
      <div class="columns">
        <Panel title="Events">
          <Table
            rows={node.Events.toReversed()}
            keyOf={(_, position) => position}
            columns={{ When: (event) => <When time={event.Timestamp} />, Event: (event) => event.Message }}
          />
        </Panel>
        <Panel title="Metadata and attributes">
          <Table
            rows={properties(node)}
            keyOf={([name]) => name}
            columns={{ Name: ([name]) => <code>{name}</code>, Value: ([, value]) => value }}
          />
        </Panel>
      </div>
    </>
  );
}

function NodeView({ node }: { node: NodeReply }): VNode {
  const [tab] = useParameter("tab");
  const badges = (
    <>
      <Badge word={node.Status} />
      {node.DrainStrategy && <Badge word="draining" />}
      {node.SchedulingEligibility === "ineligible" && <Badge word="ineligible" />}
    </>
  );
  const drivers = describeDrivers(node.Drivers);
  return (
    <>
      <PageHeading title={node.Name} above={<Link href={pages.map()}>Cluster</Link>} beside={badges}>
        <Link class="button" href={pages.map({ select: node.ID })}>
          Maintenance
        </Link>
        {node.Status !== "ready" && <Purge node={node} />}
      </PageHeading>
      <Facts
        facts={{
          Pool: node.NodePool,
          Datacenter: node.Datacenter,
          Class: node.NodeClass,
          Address: node.Address,
          CPU: cpuAmount(node.NodeResources.Cpu.CpuShares),
          Memory: memoryAmount(node.NodeResources.Memory.MemoryMB),
          Drivers: drivers.join(", "),
          Devices: node.NodeResources.Devices?.map(devicesText).join(", "),
          ID: <code>{node.ID}</code>,
          "Ineligible because": node.WhyIneligible,
          "Marked down": node.Status !== "ready" && <When time={node.StatusUpdatedAt * SECOND_NS} />,
        }}
      />
      {node.StatusDescription && <p class="notice warn">It is silent, and {node.StatusDescription}.</p>}
      {node.DrainStrategy && <DrainNotice drain={node.DrainStrategy} />}
      <Tabs names={["overview", "history"]} current={tab} />
      {tab === "history" ? <HistoryPanel namespace={EVERY_NAMESPACE} node={node.ID} /> : <Overview node={node} />}
    </>
  );
}

function LiveNode({ id }: { id: string }): VNode {
  return (
    <Await value={useLive(pathTo("/v1/node/:id", id), "blocking")} what="node">
      {(node) => <NodeView node={node} />}
    </Await>
  );
}

export function NodePage({ id }: { id: string }): VNode {
  return (
    <ByShortId kind="node" id={id}>
      {(wholeId) => <LiveNode id={wholeId} />}
    </ByShortId>
  );
}
