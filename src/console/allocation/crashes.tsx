import type { ComponentChildren, VNode } from "preact";
import type { AllocationStub, TaskEventReply, TaskStateReply } from "../../model/replies/allocation.ts";
import { Link } from "../navigation/link.tsx";
import { pages } from "../navigation/pages.ts";
import { counted, dateOf } from "../parts/format.ts";
import { useFirst } from "../parts/table.tsx";
import { useClock } from "../parts/when.tsx";

/** A task that has run for this long since its last crash is taken to have recovered. */
const RECOVERY_MS = 5 * 60_000;
const FAILURES = ["Terminated", "Driver Failure", "Failed Artifact Download", "Setup Failure", "Task hook failed"];

function exitInWords({ ExitCode, Signal, Details }: TaskEventReply): string {
  if (Details.oom_killed === "true") return `exit code ${ExitCode} (out of memory)`;
  return Signal === 0 ? `exit code ${ExitCode}` : `exit code ${ExitCode} (signal ${Signal})`;
}

/** Empty for a task that has not exited, or that its node has stopped, whose exit code says nothing. */
export function lastExit({ Events }: TaskStateReply): string {
  const last = Events.findLast(({ Type }) => Type === "Terminated" || Type === "Killed");
  return last?.Type === "Terminated" ? exitInWords(last) : "";
}

function clockTime(time: number | string): VNode {
  return <time title={dateOf(time).toLocaleString()}>{dateOf(time).toLocaleTimeString()}</time>;
}

function afterFailure({ NextAllocation, RescheduleAt }: AllocationStub): ComponentChildren {
  if (NextAllocation) return "Another allocation has taken its place.";
  if (!RescheduleAt) return "No next try is set.";
  return <>The next try is at {clockTime(RescheduleAt)}, in a new allocation.</>;
}

/** What follows a task's last crash, or null if it is in no trouble. */
function outlook(alloc: AllocationStub, { State, Failed, Events }: TaskStateReply): ComponentChildren {
  if (Failed) return afterFailure(alloc);
  const restart = Events.findLast(({ Type }) => Type === "Restarting");
  const isMeantToRun = alloc.DesiredStatus === "run" && State !== "dead" && alloc.ClientStatus !== "lost";
  // A restart that a person or a template asked for gives no reason.
  if (!restart?.RestartReason || !isMeantToRun) return null;
  const nextTry = restart.Time + Number(restart.Details.start_delay);
  if (State === "pending") return <>The next try is at {clockTime(nextTry)}.</>;
  const hasRecovered = Date.now() - dateOf(nextTry).getTime() > RECOVERY_MS;
  return hasRecovered ? null : <>It has run again since {clockTime(nextTry)}.</>;
}

interface Crash {
  readonly alloc: AllocationStub;
  readonly task: string;
  readonly account: VNode;
}

function crashesOf(alloc: AllocationStub): Crash[] {
  return Object.entries(alloc.TaskStates ?? {}).flatMap(([task, state]) => {
    const next = outlook(alloc, state);
    if (!next) return [];
    const failure = state.Events.findLast(({ Type }) => FAILURES.includes(Type));
    const cause = failure ?? state.Events.findLast(({ FailsTask }) => FailsTask);
    const isRepeated = state.Restarts + Number(state.Failed) > 1 || alloc.RescheduleTracker !== null;
    const isOver = state.Failed && !alloc.RescheduleAt;
    const account = (
      <>
        <strong>
          Task {task} {isRepeated && !isOver ? "keeps crashing" : "has failed"}.
        </strong>{" "}
        {cause &&
          `It last ended with ${cause.Type === "Terminated" ? exitInWords(cause) : `“${cause.DisplayMessage}”`}. `}
        {state.Restarts > 0 && `It has had ${counted(state.Restarts, "restart")}. `}
        {next}
      </>
    );
    return [{ alloc, task, account }];
  });
}

export function AllocationCrashes({ alloc }: { alloc: AllocationStub }): VNode[] {
  useClock();
  return crashesOf(alloc).map(({ task, account }) => (
    <p key={task} class="notice bad">
      {account}
    </p>
  ));
}

/** One notice for each task of a job that is in trouble now, told of the first allocation in which it is. */
export function JobCrashes({ allocs }: { allocs: readonly AllocationStub[] }): VNode {
  useClock();
  const crashes = allocs.filter((alloc) => alloc.DesiredStatus === "run" && !alloc.NextAllocation).flatMap(crashesOf);
  const byTask = Map.groupBy(crashes, ({ alloc, task }) => JSON.stringify([alloc.TaskGroup, task]));
  const [shown, more] = useFirst([...byTask], 3);
  const notice = ([key, [first, ...others]]: [string, Crash[]]): VNode | undefined =>
    first && (
      <p key={key} class="notice bad">
        {first.account} See <Link href={pages.allocation(first.alloc.ID)}>its events and log</Link> in{" "}
        {first.alloc.Name}.{others.length > 0 && ` It fails in ${counted(others.length, "more allocation")} too.`}
      </p>
    );
  return (
    <>
      {shown.map(notice)}
      {more}
    </>
  );
}
