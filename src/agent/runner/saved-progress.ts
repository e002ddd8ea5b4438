import { toMs } from "../../model/job/duration.ts";
import type { TaskGroup } from "../../model/job/job.ts";
import { BOOT_ID, uptimeMs } from "../machine/clock.ts";
import type { AllocProgress } from "./progress.ts";

/** More reports than an agent can have sent without saving, as on a full disk or before a loss of power. */
const UNSAVED_REPORTS = 1_000_000;

/** Version 0.1.0 saved times of day. Whatever the clock says now, no wait gets longer than it was to begin with. */
function convertTimesOfDay(progress: AllocProgress, group: TaskGroup): void {
  const convert = (atMs: number, longestMs: number): number => uptimeMs() + Math.min(atMs - Date.now(), longestMs);
  progress.stopAtMs &&= convert(progress.stopAtMs, toMs(group.ShutdownDelay));
  for (const task of progress.tasks) {
    const { state, window, stop } = task;
    const spec = group.Tasks.find(({ Name }) => Name === task.name);
    const delayMs = task.handle === null ? task.notBeforeMs - (state.lastRestartAtMs ?? 0) : 0;
    task.notBeforeMs = convert(task.notBeforeMs, delayMs);
    task.window = window && { ...window, startMs: convert(window.startMs, 0) };
    if (stop === undefined || spec === undefined) continue;
    stop.signalAtMs &&= convert(stop.signalAtMs, toMs(spec.ShutdownDelay));
    stop.killAtMs &&= convert(stop.killAtMs, toMs(spec.KillTimeout));
  }
}

/** The times of another boot mean nothing in this one, and its waits are over. */
function forgetTimes(progress: AllocProgress): void {
  progress.stopAtMs = undefined;
  const { created } = progress;
  progress.created = created && { ...created, uptimeMs: uptimeMs() - Math.max(0, Date.now() - created.timeOfDayMs) };
  for (const task of progress.tasks) {
    const stop = task.stop && { killAtMs: task.stop.killAtMs && uptimeMs() };
    Object.assign(task, { notBeforeMs: 0, window: null, sinceMs: undefined, stop });
  }
}

/** Version 0.1.0 saved no boot id, so the time of day has to tell. */
function isFromEarlierBoot({ bootId, tasks }: AllocProgress): boolean {
  if (bootId !== undefined) return bootId !== BOOT_ID;
  const bootedAtMs = Date.now() - uptimeMs();
  return tasks.every(({ state }) => state.events.every(({ atMs }) => atMs < bootedAtMs));
}

/** Makes what an earlier agent saved true for this one. */
export function takeOverProgress(progress: AllocProgress, group: TaskGroup): void {
  progress.sequence = Math.max(progress.sequence + UNSAVED_REPORTS, Date.now());
  if (isFromEarlierBoot(progress)) {
    forgetTimes(progress);
    progress.rebooted = true;
  } else if (progress.bootId === undefined) {
    convertTimesOfDay(progress, group);
  }
  progress.bootId = BOOT_ID;
}
