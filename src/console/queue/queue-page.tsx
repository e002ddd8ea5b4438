import type { VNode } from "preact";
import type { QueuedJobReply, QueueReply, WaitsFor } from "../../model/replies/queue.ts";
import { withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { chosenNamespace, hrefWith, useParameter } from "../navigation/location.ts";
import { jobLabel, pages } from "../navigation/pages.ts";
import { Badge } from "../parts/badge.tsx";
import { counted, figure } from "../parts/format.ts";
import { PageHeading } from "../parts/layout.tsx";
import { Await, Empty, EmptyList } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { When } from "../parts/when.tsx";

const PAGE_JOBS = 50;

const WAITS_FOR: Record<WaitsFor, string> = {
  room: "room",
  reservation: "a job ahead",
  node: "a node that fits",
  max_running: "its parent's cap",
  quota: "quota",
  region_limit: "the region's limit",
  after: "another job",
};

function Why({ job }: { job: QueuedJobReply }): VNode {
  const more =
    job.WaitsFor === "after" ? (
      <Link href={pages.pipeline({ ...job, JobID: job.ParentID || job.JobID })}>See its pipeline</Link>
    ) : (
      <Link href={pages.job(job, { tab: "placement" })}>See each node</Link>
    );
  return (
    <>
      {job.Reason}. {job.HasReserved && "Room is being kept for it. "}
      {more}
    </>
  );
}

function Pager({ offset, queue }: { offset: number; queue: QueueReply }): VNode {
  const end = offset + queue.Jobs.length;
  const from = (start: number): string => hrefWith({ from: start > 0 ? String(start) : "" });
  return (
    <nav class="actions" aria-label="Pages of the queue">
      <span class="muted">
        {figure(offset + 1)} to {figure(end)} of {counted(queue.Total, "job")}
      </span>
      {offset > 0 && <Link href={from(offset - PAGE_JOBS)}>Previous</Link>}
      {end < queue.Total && <Link href={from(end)}>Next</Link>}
    </nav>
  );
}

function Queue({ offset, queue }: { offset: number; queue: QueueReply }): VNode {
  if (queue.Total === 0) return <EmptyList title="No job waits here" />;
  if (queue.Jobs.length === 0) {
    return (
      <Empty title="The queue is not this long now">
        <Link href={hrefWith({ from: "" })}>Go to its start</Link>
      </Empty>
    );
  }
  return (
    <>
      <Table<QueuedJobReply>
        rows={queue.Jobs}
        keyOf={jobLabel}
        step={PAGE_JOBS}
        columns={{
          Place: (job) => job.Position ?? "none yet",
          Job: (job) => <Link href={pages.job(job)}>{job.JobID}</Link>,
          "Waits for": (job) => (
            <Badge word={WAITS_FOR[job.WaitsFor]} tone={job.WaitsFor === "node" ? "bad" : "warn"} />
          ),
          Why: (job) => <Why job={job} />,
          Unplaced: (job) => figure(job.Unplaced),
          Priority: (job) => job.Priority,
          Namespace: (job) => job.Namespace,
          Pool: (job) => job.NodePool,
          Since: (job) => <When time={job.WaitingSince} />,
          Starts: (job) => job.StartsAt && <When time={job.StartsAt} />,
        }}
      />
      {queue.Tails.map(({ Namespace, ParentID, Count }, position) => (
        <p key={position} class="muted">
          {figure(Count)} more dispatched by <Link href={pages.job({ Namespace, JobID: ParentID })}>{ParentID}</Link>{" "}
          wait behind these.
        </p>
      ))}
      <Pager offset={offset} queue={queue} />
    </>
  );
}

export function QueuePage(): VNode {
  const [from] = useParameter("from");
  const offset = /^\d{1,9}$/.test(from) ? Number(from) : 0;
  const path = withQuery("/drover/v1/queue", { namespace: chosenNamespace(), per_page: PAGE_JOBS, next_token: offset });
  return (
    <>
      <PageHeading title="Queue" />
      <p class="muted">
        Jobs are offered room in this order. Places count every namespace, so a gap is work that is not shown.
      </p>
      <div class="panel">
        <Await value={useLive(path, { everyMs: 3000 })} what="queue">
          {(queue) => <Queue offset={offset} queue={queue} />}
        </Await>
      </div>
    </>
  );
}
