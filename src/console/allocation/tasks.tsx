import type { VNode } from "preact";
import stripAnsi from "strip-ansi";
import type { AllocationReply, TaskStateReply } from "../../model/replies/allocation.ts";
import type { AllocationStats, CheckReply } from "../../model/replies/relayed.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { hrefWith } from "../navigation/location.ts";
import { Badge } from "../parts/badge.tsx";
import { byteAmount, counted, cpuAmount, dateOf } from "../parts/format.ts";
import { Facts, Panel } from "../parts/layout.tsx";
import { Meter } from "../parts/meter.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { lastExit } from "./crashes.tsx";
import { nodeRoute } from "./node-route.ts";

const SAMPLING = { everyMs: 3000 };

function gauge(used: number, reserved: number, amount: (value: number) => string): VNode {
  const caption = reserved > 0 ? `${amount(used)} of ${amount(reserved)}` : amount(used);
  return <Meter parts={[["used", used, used > reserved ? "warn" : "busy"]]} whole={reserved} caption={caption} />;
}

function Usage({ alloc, task, usage }: { alloc: AllocationReply; task: string; usage: AllocationStats }): VNode | null {
  const measured = new Map(Object.entries(usage.Tasks)).get(task)?.ResourceUsage;
  const reserved = alloc.AllocatedResources.Tasks[task];
  if (!measured || !reserved) return null;
  const { RSS, Usage } = measured.MemoryStats;
  const CPU = gauge(measured.CpuStats.TotalTicks, reserved.Cpu.CpuShares, cpuAmount);
  return <Facts facts={{ CPU, Memory: gauge(RSS || Usage, reserved.Memory.MemoryMB * BYTES_PER_MB, byteAmount) }} />;
}

function Events({ state }: { state: TaskStateReply }): VNode {
  return (
    <Table
      rows={state.Events.toReversed()}
      keyOf={(_, position) => position}
      columns={{
        Time: ({ Time }) => <time title={dateOf(Time).toLocaleString()}>{dateOf(Time).toLocaleTimeString()}</time>,
        Event: ({ Type, FailsTask }) => (FailsTask ? <Badge word={Type} tone="bad" /> : <strong>{Type}</strong>),
        Details: (event) => event.DisplayMessage,
      }}
    />
  );
}

export function Tasks({ alloc }: { alloc: AllocationReply }): VNode | VNode[] {
  const running = alloc.ClientStatus === "running";
  const usage = useLive(running ? nodeRoute("/v1/client/allocation/:id/stats", alloc) : null, SAMPLING);
  const tasks = Object.entries(alloc.TaskStates ?? {});
  const panel = ([task, state]: [string, TaskStateReply]): VNode => {
    const marks = (
      <>
        <Badge word={state.Failed ? "failed" : state.State} />
        {state.Restarts > 0 && <Badge word={counted(state.Restarts, "restart")} tone="warn" />}
        {state.State === "dead" && <span class="muted">{lastExit(state)}</span>}
      </>
    );
    const logs = (
      <Link href={hrefWith({ tab: "logs", task })}>{state.State === "dead" ? "Read its log" : "Follow its log"}</Link>
    );
    return (
      <Panel key={task} title={`Task ${task}`} beside={marks} actions={logs}>
        {usage.error && <p class="muted">Its use of resources is unknown: {usage.error.message}</p>}
        {usage.data && !usage.error && <Usage alloc={alloc} task={task} usage={usage.data} />}
        <Events state={state} />
      </Panel>
    );
  };
  return tasks.length > 0 ? tasks.map(panel) : <Empty title="Its node has not reported on it yet" />;
}

export function Checks({ alloc }: { alloc: AllocationReply }): VNode {
  const checks = useLive(nodeRoute("/v1/client/allocation/:id/checks", alloc), SAMPLING);
  const list = (results: CheckReply[]): VNode => (
    <ul class="entries">
      {results.length === 0 && <li class="muted">Its services have no checks.</li>}
      {results.map(({ ID, Check, Service, Status, Output }) => (
        <li key={ID}>
          <div>
            <strong>{Check}</strong> <span class="muted">{Service}</span> <Badge word={Status} />
          </div>
          <code>{stripAnsi(Output)}</code>
        </li>
      ))}
    </ul>
  );
  return (
    <Panel title="Checks">
      <Await value={checks} what="checks">
        {(results) => list(Object.values(results))}
      </Await>
    </Panel>
  );
}
