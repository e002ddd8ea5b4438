import { messageOf } from "../../../model/error-message.ts";
import { capabilitiesOf } from "../../../model/job/drivers/capabilities.ts";
import { Refusal } from "../../../model/refusal.ts";
import { cgroupSupport } from "../../cgroups/cgroups.ts";
import type { SandboxSettings } from "../../config.ts";
import type { AllocSpec, Driver, DriverFingerprint, Undetected } from "../driver.ts";
import { findSystemProgram, machineVariables } from "../process/launch.ts";
import { WRAPPER_PROGRAMS } from "../process/wrapper.ts";
import { SANDBOX_PROGRAMS } from "./bubblewrap.ts";
import { findJava, javaAttributes } from "./java.ts";
import type { SandboxLauncher } from "./launcher.ts";
import { SANDBOX_PATHS } from "./task-view.ts";
import { trySandbox } from "./trial.ts";

type Detection = DriverFingerprint | Undetected;

function requireJava(): string {
  const java = findJava();
  if (java === undefined) throw new Error("java is not on the agent's PATH");
  return java;
}

/** Where a group has containers, their engine holds its network. */
function needsOwnNetwork({ group }: AllocSpec): boolean {
  const hasContainers = group.Tasks.some(({ Driver }) => !capabilitiesOf(Driver).usesNodeAccounts);
  return (group.Networks[0]?.Mode ?? "host") !== "host" && !hasContainers;
}

async function detect(name: "exec" | "java", settings: SandboxSettings): Promise<Detection> {
  const support = cgroupSupport(settings.cgroupParent);
  if (support.cgroups === null) return { obstacle: support.obstacle };
  const needed = [...SANDBOX_PROGRAMS, ...WRAPPER_PROGRAMS, ...(name === "java" ? ["java"] : [])];
  const missing = needed.find((program) => findSystemProgram(program) === undefined);
  if (missing !== undefined) return { obstacle: `${missing === "bwrap" ? "bubblewrap" : missing} is not installed` };
  try {
    const printed = await trySandbox(settings, name === "java" ? requireJava() : null);
    return { healthy: true, description: "Healthy", attributes: name === "java" ? javaAttributes(printed) : {} };
  } catch (error) {
    return { obstacle: `the sandbox does not work here: ${messageOf(error)}` };
  }
}

/** Runs a task as a process of this machine in a sandbox of bubblewrap's, and never without one. */
export function createSandboxDriver(name: "exec" | "java", settings: SandboxSettings): Driver {
  // A trial that has passed is not made again, until the node has another Java.
  let latest: { readonly java: string | undefined; readonly found: Detection } | undefined;
  const fingerprint = async (): Promise<Detection> => {
    const java = name === "java" ? findJava() : undefined;
    if (!latest || "obstacle" in latest.found || latest.java !== java)
      latest = { java, found: await detect(name, settings) };
    return latest.found;
  };

  // The schema library is loaded only once the node has such a task.
  let loading: Promise<SandboxLauncher> | undefined;
  const launcher = (): Promise<SandboxLauncher> => {
    const { cgroups } = cgroupSupport(settings.cgroupParent);
    loading ??= import("./launcher.ts").then(
      (module) => new module.SandboxLauncher(settings, cgroups, name === "java" ? requireJava : null),
    );
    return loading;
  };

  return {
    fingerprint,
    paths: () => SANDBOX_PATHS,
    inheritedEnv: () => {
      // The node's temporary folder is not in the sandbox.
      const { TMPDIR: _, ...variables } = machineVariables();
      return { ...variables, NOMAD_PARENT_CGROUP: settings.cgroupParent };
    },
    setUpAlloc: async (spec) =>
      needsOwnNetwork(spec) ? (await import("./group-network.ts")).setUpGroupNetwork(spec, settings.bridge) : null,
    tearDownAlloc: async (spec) => {
      if (needsOwnNetwork(spec)) await (await import("./group-network.ts")).tearDownGroupNetwork(spec);
    },
    start: async (spec, save, signal) => {
      const found = await fingerprint();
      if ("obstacle" in found) throw new Refusal(400, `driver "${name}" cannot run on this node: ${found.obstacle}`);
      return (await launcher()).start(spec, save, signal);
    },
    recover: async (spec, handle) => (await launcher()).recover(spec, handle),
  };
}
