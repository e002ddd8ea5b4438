import { DRIVER_NAMES, isDriverName } from "../drivers/capabilities.ts";
import { CONFIG_SCHEMAS } from "../drivers/config-schemas.ts";
import type { Job, Resources, Task, TaskGroup, WorkloadIdentity } from "../job.ts";
import { checkDevice } from "./device.ts";
import { checkArtifact, checkTemplate, TASK_FOLDER_DEPTH } from "./files.ts";
import { checkSignal, checkStaysInAllocation } from "./names.ts";
import { checkPlacement } from "./placement.ts";
import { checkRestart, lessThan } from "./policies.ts";
import { isInterpolated, quote, type Report } from "./report.ts";
import { checkSecrets } from "./secrets.ts";

export const NO_CONSUL = "has no effect: services and keys are served by Drover itself";

export function checkTask(task: Task, group: TaskGroup, job: Job, report: Report): void {
  if (/[/\\]/.test(task.Name) || [".", "..", "alloc"].includes(task.Name)) {
    report.error("Name", `${quote(task.Name)} cannot be the name of the task's folder`);
  }
  checkConfig(task, report);
  checkEnvironment(task, report);
  checkResources(task.Resources, report.in("Resources"));
  checkPlacement(task, job.Type, report);
  report.each("Constraints", task.Constraints, ({ Operand }, inConstraint) => {
    if (Operand.startsWith("distinct_")) inConstraint.error("Operand", `${Operand} belongs on a group or a job`);
  });
  checkAgainstGroup(task, group, report);
  checkFiles(task, report);
  checkIdentities(task, report);
  checkActions(task, report);
  checkSecrets(task, report);

  if (task.KillSignal !== "") checkSignal("KillSignal", task.KillSignal, report);
  if (task.Vault) report.warn("Vault", "no Vault is contacted: secrets are read from Drover's variables");
  if (task.Consul) report.warn("Consul", NO_CONSUL);
}

function checkConfig({ Driver, Config }: Task, report: Report): void {
  if (Driver === "exec2") {
    report.error(
      "Driver",
      'exec2 is not supported: use "exec", which starts as fast, and volume_mount for what you unveil',
    );
    return;
  }
  if (!isDriverName(Driver)) {
    const known = DRIVER_NAMES.join(", ");
    report.warn("Driver", `Drover's agent has ${known}, so the task waits for a node with ${quote(Driver)}`);
    return;
  }
  const issues = CONFIG_SCHEMAS[Driver].safeParse(Config).error?.issues ?? [];
  const certain = issues.filter(({ path, message }) => !awaitsInterpolation(Config, path, message));
  report.issues(["Config"], certain);
}

/** A known option whose value holds `${...}` is checked on the node, once that is resolved. */
function awaitsInterpolation(config: unknown, path: PropertyKey[], message: string): boolean {
  const value = path.reduce((parent, key) => Reflect.get(Object(parent), key), config);
  return typeof value === "string" && isInterpolated(value) && /^must (?!be a (list|map))/.test(message);
}

function checkEnvironment({ Env }: Task, report: Report): void {
  for (const [name, value] of Object.entries(Env)) {
    if (name === "" || /[=\0]/.test(name)) report.error("Env", `${quote(name)} cannot be a variable's name`);
    if (value.includes("\0")) report.error("Env", `the value of ${quote(name)} contains a null character`);
  }
}

function checkResources(resources: Resources, report: Report): void {
  const { CPU, Cores, MemoryMB, MemoryMaxMB, Devices } = resources;
  if (CPU > 0 && Cores > 0) report.error("Cores", "a task asks for CPU or for Cores, not for both");
  if (CPU === 0 && Cores === 0) report.error("CPU", "must be at least 1");
  if (MemoryMaxMB > 0 && MemoryMaxMB < MemoryMB) report.error("MemoryMaxMB", `must be at least MemoryMB, ${MemoryMB}`);
  report.each("Devices", Devices, checkDevice);

  if (resources.DiskMB > 0) report.warn("DiskMB", "has no effect: set the size of the group's ephemeral_disk");
  if (resources.IOPS > 0) report.warn("IOPS", "has no effect: disk traffic is not scheduled");
}

function checkAgainstGroup(task: Task, group: TaskGroup, report: Report): void {
  // A policy that the task only inherits is reported once, on the group. Nomad runs a task whatever its own says.
  if (JSON.stringify(task.RestartPolicy) !== JSON.stringify(group.RestartPolicy)) {
    checkRestart(task.RestartPolicy, report.in("RestartPolicy").lenient());
  }
  const progressDeadline = group.Update?.ProgressDeadline ?? 0;
  if (progressDeadline > 0 && task.KillTimeout > progressDeadline) {
    report.error("KillTimeout", lessThan(task.KillTimeout, "the group's ProgressDeadline", progressDeadline));
  }
  const logsMb = task.LogConfig.MaxFiles * task.LogConfig.MaxFileSizeMB;
  if (!task.LogConfig.Disabled && logsMb >= group.EphemeralDisk.SizeMB) {
    report.error(
      "LogConfig",
      `${logsMb} MB of logs must be less than the ephemeral disk, ${group.EphemeralDisk.SizeMB} MB`,
    );
  }
  report.each("VolumeMounts", task.VolumeMounts, ({ Volume }, inMount) => {
    if (!Object.hasOwn(group.Volumes, Volume)) inMount.error("Volume", `the group has no volume ${quote(Volume)}`);
  });
}

function checkFiles({ Templates, Artifacts, DispatchPayload }: Task, report: Report): void {
  report.each("Templates", Templates, checkTemplate);
  const destinations = Templates.map((template) => template.DestPath);
  report.unique("Templates", "destination", destinations);
  report.each("Artifacts", Artifacts, checkArtifact);
  // A payload is written under the task's local/.
  if (DispatchPayload)
    checkStaysInAllocation("DispatchPayload.File", DispatchPayload.File, TASK_FOLDER_DEPTH + 1, report);
}

function checkActions({ Actions = [] }: Task, report: Report): void {
  report.each("Actions", Actions, ({ Name, Command, Args }, inAction) => {
    if (!/^[^\s\p{Cc}]{1,128}$/u.test(Name)) inAction.error("Name", "must be 1 to 128 characters, with no white space");
    if ([Command, ...Args].some((word) => word.includes("\0"))) inAction.error("Command", "contains a null character");
  });
  const names = Actions.map((action) => action.Name);
  report.unique("Actions", "action", names);
}

function checkIdentities({ Identity, Identities }: Task, report: Report): void {
  if (Identity) checkIdentity(Identity, report.in("Identity"));
  report.each("Identities", Identities, checkIdentity);
  const names = [...(Identity ? [Identity] : []), ...Identities].map((identity) => identity.Name);
  report.unique("Identities", "identity", names);
}

function checkIdentity(identity: WorkloadIdentity, report: Report): void {
  const { Name, Audience, ChangeMode, ChangeSignal, File, Filepath } = identity;
  if (!/^[\w-]{1,128}$/.test(Name))
    report.error("Name", "must be at most 128 letters, digits, hyphens and underscores");
  if (Audience.includes("")) report.error("Audience", "must not hold an empty string");
  if (ChangeMode === "signal") checkSignal("ChangeSignal", ChangeSignal, report);
  else if (ChangeSignal !== "") report.error("ChangeSignal", 'needs ChangeMode "signal"');
  if (Filepath !== "" && !File) report.error("Filepath", "needs File to be true");
  checkStaysInAllocation("Filepath", Filepath, TASK_FOLDER_DEPTH, report);
}
