import type { VNode } from "preact";
import { isLive } from "../../model/client-status.ts";
import type { AllocationStub } from "../../model/replies/allocation.ts";
import type { ListsOf, Path } from "../../model/replies/paths.ts";
import { withQuery } from "../data/client.ts";
import { type Freshness, useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { useParameter } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Badge } from "../parts/badge.tsx";
import { Choice, type Option } from "../parts/fields.tsx";
import { byName, shortId } from "../parts/format.ts";
import { Panel } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { When } from "../parts/when.tsx";
import { JobCrashes, lastExit } from "./crashes.tsx";

const MOST_LISTED = 500;
const STATUSES = ["running", "pending", "failed", "complete", "lost", "unknown"];
const STATUS_OPTIONS: Option[] = [["", "Any status"], ...STATUSES.map((status): Option => [status, status])];

export function AllocationBadges({ alloc }: { alloc: AllocationStub }): VNode {
  const live = isLive(alloc);
  const stopping = live && alloc.DesiredStatus !== "run";
  return (
    <span class="badges">
      <Badge word={stopping ? "stopping" : alloc.ClientStatus} />
      {live && alloc.DeploymentStatus?.Canary && <Badge word="canary" />}
      {live && alloc.DeploymentStatus?.Healthy === false && <Badge word="unhealthy" />}
      {live && alloc.Misplaced && <Badge word="misplaced" />}
      {alloc.Outdated && <Badge word="outdated" />}
    </span>
  );
}

function exits({ TaskStates }: AllocationStub): string {
  const tasks = Object.entries(TaskStates ?? {});
  const exited = tasks.filter(([, state]) => lastExit(state));
  return exited.map(([task, state]) => (tasks.length > 1 ? `${task}: ${lastExit(state)}` : lastExit(state))).join(", ");
}

function rowsOf(allocs: readonly AllocationStub[], withNode: boolean): VNode {
  if (allocs.length === 0) return <Empty title="No allocations" />;
  return (
    <>
      <Table<AllocationStub>
        rows={allocs.toSorted((a, b) => Number(isLive(b)) - Number(isLive(a)) || byName(a.Name, b.Name))}
        step={25}
        keyOf={(alloc) => alloc.ID}
        columns={{
          Allocation: (alloc) => <Link href={pages.allocation(alloc.ID)}>{alloc.Name}</Link>,
          ID: (alloc) => <code>{shortId(alloc.ID)}</code>,
          Status: (alloc) => <AllocationBadges alloc={alloc} />,
          ...(allocs.some(exits) && { "Last exit": exits }),
          ...(withNode && { Node: (alloc) => <Link href={pages.node(alloc.NodeID)}>{alloc.NodeName}</Link> }),
          Version: (alloc) => alloc.JobVersion,
          Created: (alloc) => <When time={alloc.CreateTime} />,
          Why: (alloc) => <span class="muted">{alloc.DesiredDescription || alloc.Misplaced || alloc.PlaceReason}</span>,
        }}
      />
      {allocs.length === MOST_LISTED && (
        <p class="muted">These are the newest {MOST_LISTED}. Search finds any by id.</p>
      )}
    </>
  );
}

export function AllocationTable(props: {
  path: Path<ListsOf<AllocationStub>>;
  freshness: Freshness;
  withNode: boolean;
  /** For the allocations of one job. */
  withCrashes?: boolean;
}): VNode {
  const [status, setStatus] = useParameter("status");
  const filter = STATUSES.includes(status) ? `ClientStatus == "${status}"` : undefined;
  const path = withQuery(props.path, { per_page: MOST_LISTED, reverse: true, filter });
  const choice = <Choice label="Status" value={status} options={STATUS_OPTIONS} onChange={setStatus} />;
  const listed = useLive(path, props.freshness);
  return (
    <>
      {props.withCrashes && listed.data && <JobCrashes allocs={listed.data} />}
      <Panel title="Allocations" actions={choice}>
        <Await value={listed} what="allocations">
          {(allocs) => rowsOf(allocs, props.withNode)}
        </Await>
      </Panel>
    </>
  );
}
