import { capabilitiesOf } from "../../model/job/drivers/capabilities.ts";
import type { TaskHandle } from "./handles.ts";

/** Whether the task has the node's own addresses and loopback, and no network of its own or of its group. */
export function isInNodeNetwork({ alloc, task }: TaskHandle): boolean {
  return capabilitiesOf(task.Driver).usesNodeAccounts
    ? (alloc.group.Networks[0]?.Mode ?? "host") === "host"
    : task.Config.network_mode === "host";
}
