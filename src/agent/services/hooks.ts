import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { CheckResult } from "../../model/protocol/report.ts";
import { log } from "../log.ts";
import type { AllocHandle, RestartRequest, TaskHandle } from "../runner/handles.ts";
import type { AllocHooks, TaskHooks } from "../runner/hooks.ts";
import type { Addressing, InnerNetwork } from "./endpoint.ts";
import { scriptRunner } from "./script.ts";
import { type ServiceScope, ServiceSet } from "./service-set.ts";

const SAVED_CHECKS = "checks.json";

/** So that a task's start can reach the checks of its group. */
const groupSets = new WeakMap<AllocHandle, ServiceSet>();

/** A group's services are registered from before its first task until it is told to stop. */
export function groupServices(alloc: AllocHandle): AllocHooks {
  const set = createSet(alloc, alloc.dir.state, () => alloc.tasks.values(), alloc);
  groupSets.set(alloc, set);
  let registered = false;
  const deregister = (): void => {
    registered = false;
    set.deregister();
  };
  return {
    checks: () => set.checks(),
    services: () => set.services(),
    beforeTasks: () => {
      registered = true;
      set.register(groupScope(alloc), loadChecks(alloc.dir.state));
    },
    updated: () => {
      if (registered) set.register(groupScope(alloc));
    },
    beforeStop: deregister,
    close: deregister,
  };
}

/** A task's services are registered while it runs. */
export function taskServices(task: TaskHandle): TaskHooks {
  const set = createSet(task.alloc, task.dir.state, () => [task], task);
  let registered = false;
  let previous: readonly CheckResult[] = loadChecks(task.dir.state);
  const deregister = (): void => {
    registered = false;
    set.deregister();
  };
  return {
    checks: () => set.checks(),
    services: () => set.services(),
    beforeStart: async () => {
      previous = [];
    },
    afterStart: () => {
      registered = true;
      set.register(taskScope(task), previous);
      groupSets.get(task.alloc)?.restartChecks();
    },
    updated: () => {
      if (registered) set.register(taskScope(task));
    },
    beforeStop: deregister,
    afterExit: deregister,
    close: deregister,
  };
}

function createSet(
  alloc: AllocHandle,
  stateDir: string,
  tasks: () => Iterable<TaskHandle>,
  owner: { restart(request: RestartRequest): Promise<void> },
): ServiceSet {
  const set: ServiceSet = new ServiceSet({
    runScript: scriptRunner(alloc),
    changed: () => {
      saveChecks(stateDir, set.checks());
      alloc.changed();
    },
    unhealthy: ({ name }) => {
      const request = { reason: `healthcheck: check "${name}" unhealthy`, failure: true };
      owner.restart(request).catch((error) => log(`check "${name}" restarted nothing in ${alloc.id}`, error));
    },
    rejected: (message) => {
      for (const task of tasks()) task.emit({ type: "Service Registration Failed", message });
    },
  });
  return set;
}

function groupScope(alloc: AllocHandle): ServiceScope {
  const ports = alloc.assignment.ports.filter(({ task }) => task === undefined);
  return {
    allocId: alloc.id,
    group: alloc.group.Name,
    task: "",
    services: alloc.group.Services,
    canary: alloc.assignment.canary,
    addressing: { nodeAddress: alloc.node.fingerprint.address, ports, inner: groupNetwork(alloc) },
    interpolate: (text) => alloc.interpolate(text),
  };
}

function taskScope(task: TaskHandle): ServiceScope {
  const group = groupScope(task.alloc);
  const ownPorts = task.alloc.assignment.ports.filter((port) => port.task === task.name);
  const { address, portMap = {} } = task.process ?? {};
  const addressing: Addressing = {
    ...group.addressing,
    ports: [...ownPorts, ...group.addressing.ports],
    inner: address ? { ipv4: address, ipv6: "", portMap: new Map(Object.entries(portMap)) } : group.addressing.inner,
  };
  const interpolate = (text: string): string => task.interpolate(text);
  return { ...group, task: task.name, services: task.task.Services, addressing, interpolate };
}

function groupNetwork({ network }: AllocHandle): InnerNetwork | null {
  return network && { ipv4: network.address ?? "", ipv6: network.ipv6Address ?? "", portMap: new Map() };
}

/** Without the saved statuses, checks merely begin as pending, so neither saving nor loading may fail a task. */
function saveChecks(stateDir: string, checks: readonly CheckResult[]): void {
  try {
    writeFileSync(join(stateDir, SAVED_CHECKS), JSON.stringify(checks));
  } catch (error) {
    log("cannot save the statuses of checks", error);
  }
}

function loadChecks(stateDir: string): CheckResult[] {
  try {
    return JSON.parse(readFileSync(join(stateDir, SAVED_CHECKS), "utf8"));
  } catch {
    return [];
  }
}
