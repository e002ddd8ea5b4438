import type { Job, Task } from "../../model/job/job.ts";
import type { TaskState } from "../../model/protocol/report.ts";
import type { EventDraft } from "../drivers/driver.ts";
import { taskEvent } from "./task-events.ts";

export interface GroupTask {
  readonly task: Task;
  readonly state: TaskState;
  readonly launched: boolean;
}

type Lifecycle = "prestart" | "main" | "poststart" | "poststop";

export function lifecycleOf({ task }: Pick<GroupTask, "task">): Lifecycle {
  return task.Lifecycle?.Hook ?? "main";
}

export function isSidecar({ task }: Pick<GroupTask, "task">): boolean {
  return task.Lifecycle?.Sidecar === true && lifecycleOf({ task }) !== "poststop";
}

export function isMeantToLast({ task }: Pick<GroupTask, "task">, job: Job): boolean {
  return isSidecar({ task }) || (lifecycleOf({ task }) === "main" && ["service", "system"].includes(job.Type));
}

export function isDead({ state }: GroupTask): boolean {
  return state.state === "dead";
}

export function mayStart(task: GroupTask, all: readonly GroupTask[]): boolean {
  const tasksOf = (lifecycle: Lifecycle): GroupTask[] => all.filter((other) => lifecycleOf(other) === lifecycle);
  switch (lifecycleOf(task)) {
    case "prestart":
      return true;
    case "main":
      return tasksOf("prestart").every((other) => (isSidecar(other) ? other.launched : isDead(other)));
    case "poststart":
      return tasksOf("main").every((other) => other.launched);
    case "poststop":
      return all.every((other) => lifecycleOf(other) === "poststop" || isDead(other));
  }
}

/** Why the group's remaining tasks must end, if they must. */
export function causeToEnd(all: readonly GroupTask[]): EventDraft | null {
  const tasks = all.filter((each) => lifecycleOf(each) !== "poststop");
  const failed = tasks.find(({ state }) => state.failed);
  if (failed) return taskEvent.siblingFailed(failed.task.Name);
  if (tasks.some((each) => each.task.Leader && isDead(each))) return taskEvent.leaderDead;
  // In a group of nothing but sidecars, they are its work.
  const served = tasks.every(isSidecar) ? tasks : tasks.filter((each) => !isSidecar(each));
  return served.every(isDead) ? taskEvent.mainDead : null;
}

/** The leader stops first, and sidecars last, so that they serve the others to the end. */
export function stoppingOrder<Each extends GroupTask>(all: readonly Each[]): Each[][] {
  const tasks = all.filter((each) => lifecycleOf(each) !== "poststop");
  const followers = tasks.filter(({ task }) => !task.Leader);
  return [
    tasks.filter(({ task }) => task.Leader),
    followers.filter((each) => !isSidecar(each)),
    followers.filter(isSidecar),
  ];
}
