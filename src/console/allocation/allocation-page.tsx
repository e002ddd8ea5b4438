import type { VNode } from "preact";
import { isLive } from "../../model/client-status.ts";
import type { AllocationReply } from "../../model/replies/allocation.ts";
import { pathTo } from "../../model/replies/paths.ts";
import { post, withQuery } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { useParameter } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { Facts, PageHeading, Tabs } from "../parts/layout.tsx";
import { ByShortId } from "../parts/short-id.tsx";
import { Await } from "../parts/states.tsx";
import { When } from "../parts/when.tsx";
import { TerminalTab } from "../terminal/terminal-tab.tsx";
import { AllocationBadges } from "./allocation-table.tsx";
import { AllocationCrashes } from "./crashes.tsx";
import { Files } from "./files.tsx";
import { Lineage } from "./lineage.tsx";
import { Logs } from "./logs.tsx";
import { nodeRoute } from "./node-route.ts";
import { Checks, Tasks } from "./tasks.tsx";

function Controls({ alloc }: { alloc: AllocationReply }): VNode {
  const needs = [need.inNamespace(alloc.Namespace, "alloc-lifecycle")];
  const runsTask = Object.values(alloc.TaskStates ?? {}).some(({ State }) => State === "running");
  const restart = async (): Promise<string> => {
    await post(nodeRoute("/v1/client/allocation/:id/restart", alloc));
    return `Restarted ${alloc.Name}`;
  };
  const stop = async (): Promise<string> => {
    await post(withQuery(pathTo("/v1/allocation/:id/stop", alloc.ID), { namespace: alloc.Namespace }));
    return `Stopping ${alloc.Name}`;
  };
  return (
    <>
      <Action
        title={`Restart ${alloc.Name}?`}
        verb="Restart"
        needs={needs}
        disabled={!runsTask}
        tone="danger"
        run={restart}
      >
        <p>Its running tasks stop and start again on {alloc.NodeName}.</p>
      </Action>
      <Action title={`Stop ${alloc.Name}?`} verb="Stop" needs={needs} tone="danger" run={stop}>
        <p>The scheduler places another allocation in its stead.</p>
      </Action>
    </>
  );
}

function Overview({ alloc }: { alloc: AllocationReply }): VNode {
  return (
    <div class="columns wide-first">
      <div class="stack">
        <Tasks alloc={alloc} />
      </div>
      <div class="stack">
        <Lineage alloc={alloc} />
        {alloc.ClientStatus === "running" && <Checks alloc={alloc} />}
      </div>
    </div>
  );
}

function AllocationView({ alloc }: { alloc: AllocationReply }): VNode {
  const [tab] = useParameter("tab");
  const ports = alloc.AllocatedResources.Shared.Ports ?? [];
  const job = <Link href={pages.job(alloc)}>{alloc.JobID}</Link>;
  return (
    <>
      <PageHeading title={alloc.Name} above={job} beside={<AllocationBadges alloc={alloc} />}>
        {isLive(alloc) && alloc.DesiredStatus === "run" && <Controls alloc={alloc} />}
      </PageHeading>
      <Facts
        facts={{
          Node: <Link href={pages.node(alloc.NodeID)}>{alloc.NodeName}</Link>,
          Namespace: alloc.Namespace,
          "Job version": alloc.JobVersion,
          Created: <When time={alloc.CreateTime} />,
          Ports: ports.map(({ Label, HostIP, Value }) => `${Label} ${HostIP}:${Value}`).join(", "),
          ID: <code>{alloc.ID}</code>,
          "Its node says": alloc.ClientDescription,
        }}
      />
      {isLive(alloc) && alloc.Misplaced && <p class="notice warn">Its node no longer fits it: {alloc.Misplaced}</p>}
      <AllocationCrashes alloc={alloc} />
      <Tabs names={["overview", "logs", "files", "terminal"]} current={tab} />
      {tab === "logs" && <Logs alloc={alloc} />}
      {tab === "files" && <Files alloc={alloc} />}
      {tab === "terminal" && <TerminalTab alloc={alloc} />}
      {!["logs", "files", "terminal"].includes(tab) && <Overview alloc={alloc} />}
    </>
  );
}

function Allocation({ id }: { id: string }): VNode {
  return (
    <Await value={useLive(pathTo("/v1/allocation/:id", id), "blocking")} what="allocation">
      {(alloc) => <AllocationView alloc={alloc} />}
    </Await>
  );
}

export function AllocationPage({ id }: { id: string }): VNode {
  return (
    <ByShortId kind="allocation" id={id}>
      {(wholeId) => <Allocation id={wholeId} />}
    </ByShortId>
  );
}
