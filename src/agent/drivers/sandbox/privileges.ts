import {
  capabilityName,
  LINUX_CAPABILITIES,
  ORDINARY_CAPABILITIES,
} from "../../../model/job/drivers/linux-capabilities.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { User } from "../../files/access.ts";
import { readText } from "../../files/state-file.ts";

/** Whom a sandbox's processes run as. */
export interface Privileges extends User {
  readonly groups: readonly number[];
  readonly capabilities: readonly string[];
}

/** What `setpriv` needs inside the sandbox to reach the task's folder and become its user. It then gives them up. */
export const CAPABILITIES_TO_SWITCH = ["SETUID", "SETGID", "SETPCAP", "DAC_OVERRIDE"];

/** In a container, even root lacks some. */
function agentsCapabilities(): string[] {
  const bits = BigInt(`0x${readText("/proc/self/status")?.match(/^CapBnd:\s*(\w+)/m)?.[1] ?? 0}`);
  return LINUX_CAPABILITIES.filter((_, number) => (bits >> BigInt(number)) & 1n);
}

function allowsCapability(allowed: readonly string[], name: string): boolean {
  return allowed.includes("ALL") || allowed.includes(name);
}

/** Then nothing of a job's may have a say in what runs before the switch. */
export function withholdsSwitching(allowed: readonly string[]): boolean {
  return !CAPABILITIES_TO_SWITCH.every((name) => allowsCapability(allowed, name));
}

/** The ordinary ones that the node allows, less those that are dropped, and then those that are added. */
export function taskCapabilities(
  add: readonly string[],
  drop: readonly string[],
  allowed: readonly string[],
): string[] {
  const [added, dropped] = [add.map(capabilityName), drop.map(capabilityName)];
  const available = agentsCapabilities();
  for (const name of added) {
    if (!allowsCapability(allowed, name)) {
      throw new Refusal(
        403,
        `the capability ${name} is not allowed on this node: its driver's allow_caps must name it`,
      );
    }
    if (name !== "ALL" && !available.includes(name))
      throw new Refusal(400, `the agent itself lacks the capability ${name}`);
  }
  const isKept = (name: string): boolean =>
    ORDINARY_CAPABILITIES.includes(name) && allowsCapability(allowed, name) && !allowsCapability(dropped, name);
  const isAdded = (name: string): boolean => added.includes(name) || (added.includes("ALL") && !dropped.includes(name));
  return available.filter((name) => isKept(name) || isAdded(name));
}

/** In the form that `setpriv` takes. */
export function onlyCapabilities(names: readonly string[]): string {
  return ["-all", ...names.map((name) => `+${name.toLowerCase()}`)].join(",");
}
