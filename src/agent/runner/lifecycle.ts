import type { Job, Task } from "../../model/job/job.ts";
import type { TaskState } from "../../model/protocol/report.ts";
import type { EventDraft } from "../drivers/driver.ts";
import { taskEvent } from "./task-events.ts";

export interface Member {
  readonly task: Task;
  readonly state: TaskState;
  readonly launched: boolean;
}

type Phase = "prestart" | "main" | "poststart" | "poststop";

export function phaseOf({ task }: Pick<Member, "task">): Phase {
  return task.Lifecycle?.Hook ?? "main";
}

export function isSidecar(member: Pick<Member, "task">): boolean {
  return member.task.Lifecycle?.Sidecar === true && phaseOf(member) !== "poststop";
}

export function isMeantToLast(member: Pick<Member, "task">, job: Job): boolean {
  return isSidecar(member) || (phaseOf(member) === "main" && ["service", "system"].includes(job.Type));
}

export function isDead({ state }: Member): boolean {
  return state.state === "dead";
}

export function mayStart(member: Member, all: readonly Member[]): boolean {
  const inPhase = (phase: Phase): Member[] => all.filter((other) => phaseOf(other) === phase);
  switch (phaseOf(member)) {
    case "prestart":
      return true;
    case "main":
      return inPhase("prestart").every((other) => (isSidecar(other) ? other.launched : isDead(other)));
    case "poststart":
      return inPhase("main").every((other) => other.launched);
    case "poststop":
      return all.every((other) => phaseOf(other) === "poststop" || isDead(other));
  }
}

/** Why the group's remaining tasks must end, if they must. */
export function causeToEnd(all: readonly Member[]): EventDraft | null {
  const members = all.filter((member) => phaseOf(member) !== "poststop");
  const failed = members.find(({ state }) => state.failed);
  if (failed) return taskEvent.siblingFailed(failed.task.Name);
  if (members.some((member) => member.task.Leader && isDead(member))) return taskEvent.leaderDead;
  // In a group of nothing but sidecars, they are its work.
  const served = members.every(isSidecar) ? members : members.filter((member) => !isSidecar(member));
  return served.every(isDead) ? taskEvent.mainDead : null;
}

/** The leader stops first, and sidecars last, so that they serve the others to the end. */
export function stoppingOrder<Each extends Member>(all: readonly Each[]): Each[][] {
  const members = all.filter((member) => phaseOf(member) !== "poststop");
  const followers = members.filter(({ task }) => !task.Leader);
  return [
    members.filter(({ task }) => task.Leader),
    followers.filter((member) => !isSidecar(member)),
    followers.filter(isSidecar),
  ];
}
