import { join } from "node:path";
import type { CheckResult } from "../../model/protocol/report.ts";
import { readState, writeState } from "../files/state-file.ts";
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

/** A group's services are registered from before its first task until it is told to stop. */
export function groupServices(alloc: AllocHandle): AllocHooks {
  const set = createSet(alloc, null);
  return {
    checks: () => set.checks(),
    services: () => set.services(),
    beforeTasks: () => set.register(groupScope(alloc), savedChecks(alloc)),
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
  let recovered = false;
  return {
    checks: () => set.checks(),
    services: () => set.services(),
    recovered: async () => {
      recovered = true;
    },
    afterStart: () => {
      set.register(taskScope(task), recovered ? savedChecks(task) : []);
      if (!recovered) setsOf(task.alloc).get("")?.restartChecks();
      recovered = false;
    },
    updated: () => set.update(taskScope(task)),
    beforeStop: () => set.deregister(),
    afterExit: () => set.deregister(),
  };
}

function createSet(alloc: AllocHandle, task: TaskHandle | null): ServiceSet {
  const owner = task ?? alloc;
  const tasks = (): TaskHandle[] => (task ? [task] : [...alloc.tasks.values()]);
  const set: ServiceSet = new ServiceSet({
    runScript: scriptRunner(alloc),
    changed: () => {
      saveChecks(owner, set.checks());
      alloc.changed();
    },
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

/** Without the saved statuses, checks merely begin as pending, so a failure here stops nothing. */
function saveChecks({ dir }: AllocHandle | TaskHandle, checks: readonly CheckResult[]): void {
  try {
    writeState(join(dir.state, "checks.json"), checks);
  } catch (error) {
    log("cannot save the statuses of checks", error);
  }
}

function savedChecks({ dir }: AllocHandle | TaskHandle): CheckResult[] {
  try {
    return readState<CheckResult[]>(join(dir.state, "checks.json")) ?? [];
  } catch (error) {
    log("cannot read the statuses of checks", error);
    return [];
  }
}
