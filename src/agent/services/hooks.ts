import { toMs } from "../../model/job/duration.ts";
import type { CheckResult } from "../../model/protocol/report.ts";
import { log } from "../log.ts";
import type { AllocHandle, TaskHandle } from "../runner/handles.ts";
import type { AllocHooks, TaskHooks } from "../runner/hooks.ts";
import { groupScope, taskScope } from "./scopes.ts";
import { scriptRunner } from "./script.ts";
import { ServiceSet } from "./service-set.ts";
import { isDraining } from "./serving-tasks.ts";

/** For a group with no `update` block to give a `healthy_deadline`. */
const DEFAULT_RECOVERY_MS = 300_000;

/** What the hooks of one allocation share, as they start and stop one another. */
interface Shared {
  /** By task name, with the group's under "". */
  readonly sets: Map<string, ServiceSet>;
  /** The tasks that were stopped for a restart, and have not started again. */
  readonly awaited: Set<string>;
}

const sharedByAlloc = new WeakMap<AllocHandle, Shared>();

function sharedBy(alloc: AllocHandle): Shared {
  const shared = sharedByAlloc.get(alloc) ?? { sets: new Map(), awaited: new Set() };
  sharedByAlloc.set(alloc, shared);
  return shared;
}

/** Once no task is being drained, an instance has its group's `healthy_deadline` to be as well as it was. */
function limitMarks(alloc: AllocHandle): void {
  if (isDraining(alloc)) return;
  const recoveryMs = toMs(alloc.group.Update?.HealthyDeadline ?? 0) || DEFAULT_RECOVERY_MS;
  for (const set of sharedBy(alloc).sets.values()) set.expireMarksIn(recoveryMs);
}

function reviseGroup(alloc: AllocHandle, previous: readonly CheckResult[] = []): void {
  const { sets, awaited } = sharedBy(alloc);
  if (alloc.ending) sets.get("")?.deregister();
  else sets.get("")?.register(groupScope(alloc, awaited), previous);
  limitMarks(alloc);
}

/** A group's services are registered from before its first task until it is told to stop. */
export function groupServices(alloc: AllocHandle): AllocHooks {
  const set = createSet(alloc, null);
  const { sets, awaited } = sharedBy(alloc);
  const lastReported = alloc.report();
  set.resumeMarks(groupScope(alloc, awaited), lastReported.services);
  if (set.services().length > 0) {
    for (const { name, state } of alloc.tasks.values()) if (state.state === "pending") awaited.add(name);
  }
  return {
    checks: () => set.checks(),
    services: () => set.services(),
    beforeTasks: () => reviseGroup(alloc, lastReported.checks),
    updated: () => set.update(groupScope(alloc, awaited)),
    // The tasks' services go too, so that the group's `shutdown_delay` drains all traffic.
    beforeStop: () => {
      for (const each of sets.values()) each.deregister();
    },
    close: () => set.deregister(),
  };
}

/** A task's services are registered while it runs, and marked while it restarts. */
export function taskServices(task: TaskHandle): TaskHooks {
  const { alloc } = task;
  const set = createSet(alloc, task);
  const { sets, awaited } = sharedBy(alloc);
  const lastReported = alloc.report();
  set.resumeMarks(taskScope(task), lastReported.services);
  let recovered = false;
  return {
    checks: () => set.checks(),
    services: () => set.services(),
    recovered: async () => {
      recovered = true;
    },
    afterStart: () => {
      awaited.delete(task.name);
      set.register(taskScope(task), recovered ? lastReported.checks : []);
      if (!recovered) {
        sets.get("")?.restartChecks();
        // It also takes up the address of a namespace that was made anew.
        reviseGroup(alloc);
      }
      recovered = false;
    },
    updated: () => set.update(taskScope(task)),
    beforeStop: () => {
      if (!task.restarting) return set.deregister();
      for (const each of [set, sets.get("")]) each?.markRestarting();
      set.update(taskScope(task));
      reviseGroup(alloc);
    },
    afterExit: () => {
      if (!task.restarting) return set.deregister();
      awaited.add(task.name);
      reviseGroup(alloc);
    },
    // A task may die of a restart, and leave its group running.
    close: () => {
      awaited.delete(task.name);
      set.deregister();
      reviseGroup(alloc);
    },
  };
}

function createSet(alloc: AllocHandle, task: TaskHandle | null): ServiceSet {
  const owner = task ?? alloc;
  const tasks = (): TaskHandle[] => (task ? [task] : [...alloc.tasks.values()]);
  const set = new ServiceSet({
    runScript: scriptRunner(alloc),
    changed: () => alloc.changed(),
    unhealthy: ({ name }) => {
      // A group's check cannot pass while only `prestart` tasks run. The next task's start arms it again.
      if (!task && !tasks().some((each) => each.process && !each.task.Lifecycle)) return;
      const request = { reason: `healthcheck: check "${name}" unhealthy`, failure: true };
      owner.restart(request).catch((error) => log(`check "${name}" restarted nothing in ${alloc.id}`, error));
    },
    rejected: (message) => {
      for (const each of tasks()) each.emit({ type: "Service Registration Failed", message });
    },
  });
  sharedBy(alloc).sets.set(task?.name ?? "", set);
  return set;
}
