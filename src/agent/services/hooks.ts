import type { CheckResult } from "../../model/protocol/report.ts";
import { log } from "../log.ts";
import type { AllocHandle, TaskHandle } from "../runner/handles.ts";
import type { AllocHooks, TaskHooks } from "../runner/hooks.ts";
import { groupScope, taskScope } from "./scopes.ts";
import { scriptRunner } from "./script.ts";
import { ServiceSet } from "./service-set.ts";

/** The sets of one allocation by task name, with the group's under "". They start and stop one another. */
const setsByAlloc = new WeakMap<AllocHandle, Map<string, ServiceSet>>();

function setsOf(alloc: AllocHandle): Map<string, ServiceSet> {
  const sets = setsByAlloc.get(alloc) ?? new Map<string, ServiceSet>();
  setsByAlloc.set(alloc, sets);
  return sets;
}

/** Any task may serve the group's services, so they are out of the catalogue while one restarts. */
function reviseGroup(alloc: AllocHandle, previous: readonly CheckResult[] = []): void {
  const set = setsOf(alloc).get("");
  if (alloc.ending || [...alloc.tasks.values()].some(({ restarting }) => restarting)) set?.deregister();
  else set?.register(groupScope(alloc), previous);
}

/** A group's services are registered from before its first task until it is told to stop. */
export function groupServices(alloc: AllocHandle): AllocHooks {
  const set = createSet(alloc, null);
  const { checks: lastReported } = alloc.report();
  return {
    checks: () => set.checks(),
    services: () => set.services(),
    beforeTasks: () => reviseGroup(alloc, lastReported),
    updated: () => set.update(groupScope(alloc)),
    // The tasks' services go too, so that the group's `shutdown_delay` drains all traffic.
    beforeStop: () => {
      for (const each of setsOf(alloc).values()) each.deregister();
    },
    close: () => set.deregister(),
  };
}

/** A task's services are registered while it runs. */
export function taskServices(task: TaskHandle): TaskHooks {
  const set = createSet(task.alloc, task);
  const { checks: lastReported } = task.alloc.report();
  let recovered = false;
  return {
    checks: () => set.checks(),
    services: () => set.services(),
    recovered: async () => {
      recovered = true;
    },
    afterStart: () => {
      set.register(taskScope(task), recovered ? lastReported : []);
      if (!recovered) {
        setsOf(task.alloc).get("")?.restartChecks();
        // It also takes up the address of a namespace that was made anew.
        reviseGroup(task.alloc);
      }
      recovered = false;
    },
    updated: () => set.update(taskScope(task)),
    beforeStop: () => {
      set.deregister();
      if (task.restarting) reviseGroup(task.alloc);
    },
    afterExit: () => set.deregister(),
    // A task may die of a restart, and leave its group running.
    close: () => reviseGroup(task.alloc),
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
  setsOf(alloc).set(task?.name ?? "", set);
  return set;
}
