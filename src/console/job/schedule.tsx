import type { ComponentChildren, VNode } from "preact";
import type { PeriodicConfig } from "../../model/job/job.ts";
import { nextLaunchMs } from "../../model/job/schedule.ts";
import type { JobReply } from "../../model/replies/job.ts";
import { useClock, When } from "../parts/when.tsx";
import { launchesBy } from "./job-actions.tsx";

/** On the clock of the job's own time zone, which is the one that its schedule is written for. */
export function LaunchTime({ date, timeZone }: { date: Date; timeZone: string }): VNode {
  return (
    <>
      {date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long", timeZone })},{" "}
      <When time={date.toISOString()} />
    </>
  );
}

function NextLaunch({ job, periodic }: { job: JobReply; periodic: PeriodicConfig }): ComponentChildren {
  const nowMs = useClock();
  if (job.Stop) return "none while it is stopped";
  if (!periodic.Enabled) return "none, as its schedule is not enabled";
  const atMs = nextLaunchMs(periodic, nowMs);
  if (atMs === null) return "none, as its schedule has run out";
  return <LaunchTime date={new Date(atMs)} timeZone={periodic.TimeZone} />;
}

export function scheduleFacts(job: JobReply): Record<string, ComponentChildren> {
  const { Periodic } = job;
  if (!Periodic) return {};
  return {
    Schedule: Periodic.Spec || Periodic.Specs.join("; "),
    "Time zone": Periodic.TimeZone,
    "Next launch": launchesBy(job) === "schedule" && <NextLaunch job={job} periodic={Periodic} />,
  };
}
