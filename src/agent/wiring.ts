import { hasSidecars } from "../model/job/sidecars.ts";
import { consulApiAdvice } from "./consul-api/advice.ts";
import { dnsHooks } from "./dns/hooks.ts";
import { identityHooks } from "./identity/identity-hooks.ts";
import { dispatchPayloadHooks } from "./runner/dispatch-payload.ts";
import type { NodeHandle } from "./runner/handles.ts";
import type { AllocCleanup, AllocHookFactory, TaskHookFactory } from "./runner/hooks.ts";
import { reservedCores } from "./runner/reserved-cores.ts";
import { groupServices, taskServices } from "./services/hooks.ts";
import { TaskApiHooks } from "./task-api/hooks.ts";
import { volumeHooks } from "./volumes/hook.ts";

/** In order: secrets, identities, the payload and artifacts come before the templates that may read them. */
export const TASK_HOOKS: readonly TaskHookFactory[] = [
  volumeHooks,
  async (task) => (task.task.Secrets ? (await import("./secrets/secret-hooks.ts")).SecretHooks.open(task) : null),
  identityHooks,
  (task) => new TaskApiHooks(task),
  dispatchPayloadHooks,
  async (task) => (task.task.Artifacts.length > 0 ? (await import("./artifact/hook.ts")).artifactHooks(task) : null),
  async (task) =>
    task.task.Templates.length > 0 ? (await import("./template/template-hooks.ts")).TemplateHooks.open(task) : null,
  async ({ alloc }) =>
    hasSidecars(alloc.group) ? (await import("./connect/sidecars.ts")).waitForSidecars(alloc) : null,
  taskServices,
  dnsHooks,
  consulApiAdvice,
];

export const ALLOC_HOOKS: readonly AllocHookFactory[] = [
  reservedCores,
  groupServices,
  async (alloc) => (hasSidecars(alloc.group) ? (await import("./connect/sidecars.ts")).sidecarHooks(alloc) : null),
];

export const ALLOC_CLEANUPS: readonly AllocCleanup[] = [
  async (alloc, isFinal) => {
    if (hasSidecars(alloc.group)) await (await import("./connect/sidecars.ts")).removeSidecars(alloc, isFinal);
  },
];

/** Each is called once for every relay id that a poll delivers. */
export const RELAY_HANDLERS: readonly ((node: NodeHandle, relayId: string) => Promise<void>)[] = [
  async (node, relayId) => (await import("./relay/serve.ts")).serveRelay(node, relayId),
];
