import type { WrittenGroup } from "./blocks/group.ts";
import type { WrittenService } from "./blocks/service.ts";
import type { WrittenTask } from "./blocks/task.ts";
import { HOUR_NS, MINUTE_NS, SECOND_NS } from "./duration.ts";
import type {
  Artifact,
  CheckRestart,
  Job,
  JobType,
  MigrateStrategy,
  ReschedulePolicy,
  RestartPolicy,
  Service,
  Task,
  TaskGroup,
  UpdateStrategy,
  WrittenJob,
} from "./job.ts";
import { MAX_NAME_BYTES } from "./limits.ts";
import { withSidecarDefaults } from "./sidecars.ts";

const DEFAULT_PRIORITY = 50;
export const DEFAULT_STAGGER_NS = 30 * SECOND_NS;

const UPDATE: UpdateStrategy = {
  Stagger: DEFAULT_STAGGER_NS,
  MaxParallel: 1,
  HealthCheck: "checks",
  MinHealthyTime: 10 * SECOND_NS,
  HealthyDeadline: 5 * MINUTE_NS,
  ProgressDeadline: 10 * MINUTE_NS,
  Canary: 0,
  AutoRevert: false,
  AutoPromote: false,
};

const MIGRATE: MigrateStrategy = {
  MaxParallel: 1,
  HealthCheck: "checks",
  MinHealthyTime: 10 * SECOND_NS,
  HealthyDeadline: 5 * MINUTE_NS,
};

const SERVICE_RESCHEDULE: ReschedulePolicy = {
  Attempts: 0,
  Interval: 0,
  Delay: 30 * SECOND_NS,
  DelayFunction: "exponential",
  MaxDelay: HOUR_NS,
  Unlimited: true,
};

const BATCH_RESCHEDULE: ReschedulePolicy = {
  Attempts: 1,
  Interval: 24 * HOUR_NS,
  Delay: 5 * SECOND_NS,
  DelayFunction: "constant",
  MaxDelay: 0,
  Unlimited: false,
};

const SERVICE_RESTART: RestartPolicy = {
  Attempts: 2,
  Interval: 30 * MINUTE_NS,
  Delay: 15 * SECOND_NS,
  Mode: "fail",
  RenderTemplates: false,
};

const BATCH_RESTART: RestartPolicy = { ...SERVICE_RESTART, Attempts: 3, Interval: 24 * HOUR_NS };

const CHECK_RESTART: CheckRestart = { Limit: 0, Grace: SECOND_NS, IgnoreWarnings: false };

type Policies = Pick<TaskGroup, "Update" | "Migrate" | "ReschedulePolicy" | "RestartPolicy">;

/** Null where a type of job has no such policy. */
const POLICIES: Record<JobType, Policies> = {
  service: { Update: UPDATE, Migrate: MIGRATE, ReschedulePolicy: SERVICE_RESCHEDULE, RestartPolicy: SERVICE_RESTART },
  batch: { Update: null, Migrate: null, ReschedulePolicy: BATCH_RESCHEDULE, RestartPolicy: BATCH_RESTART },
  system: { Update: UPDATE, Migrate: null, ReschedulePolicy: null, RestartPolicy: SERVICE_RESTART },
  sysbatch: { Update: null, Migrate: null, ReschedulePolicy: null, RestartPolicy: BATCH_RESTART },
};

/** Fills in the defaults that depend on another field, and merges inherited blocks downwards. */
export function withDefaults(written: WrittenJob): Job {
  const { Update, Migrate, Reschedule, After, ...job } = written;
  return {
    ...job,
    ...(After?.length ? { After } : {}),
    Name: job.Name || job.ID,
    Priority: job.Priority || DEFAULT_PRIORITY,
    Datacenters: job.Datacenters.length > 0 ? job.Datacenters : ["*"],
    TaskGroups: job.TaskGroups.map((group) => withSidecarDefaults(completeGroup(group, written), job.Name || job.ID)),
  };
}

function completeGroup(group: WrittenGroup, job: WrittenJob): TaskGroup {
  const { Update, Migrate, ReschedulePolicy, RestartPolicy } = POLICIES[job.Type];
  const restart = { ...RestartPolicy, ...group.RestartPolicy };
  const count = group.Count ?? group.Scaling?.Min ?? 1;
  const owner = { job: job.Name || job.ID, group: group.Name, task: "" };
  const volumes = Object.entries(group.Volumes).map(([name, volume]) => [name, { ...volume, Name: name }] as const);
  return {
    ...group,
    Count: count,
    Update: Update && { ...Update, ...job.Update, ...group.Update },
    Migrate: Migrate && { ...Migrate, ...job.Migrate, ...group.Migrate },
    ReschedulePolicy: ReschedulePolicy && { ...ReschedulePolicy, ...job.Reschedule, ...group.ReschedulePolicy },
    RestartPolicy: restart,
    Scaling: group.Scaling && { Min: count, ...group.Scaling },
    Volumes: Object.fromEntries(volumes),
    Services: group.Services.map((service) => completeService(service, owner)),
    Tasks: group.Tasks.map((task) => completeTask(task, restart, { ...owner, task: task.Name })),
  };
}

/** The names of the blocks around a service. `task` is "" for a group's service. */
interface Owner {
  job: string;
  group: string;
  task: string;
}

function completeTask({ Actions, Secrets, ...task }: WrittenTask, groupRestart: RestartPolicy, owner: Owner): Task {
  return {
    ...task,
    ...(Secrets?.length ? { Secrets } : {}),
    ...(Actions?.length ? { Actions } : {}),
    RestartPolicy: { ...groupRestart, ...task.RestartPolicy },
    Services: task.Services.map((service) => completeService(service, owner)),
    Templates: task.Templates.map((template) =>
      template.ChangeMode === "signal" && template.ChangeSignal === ""
        ? { ...template, ChangeSignal: "SIGHUP" }
        : template,
    ),
    Artifacts: task.Artifacts.map((artifact) => ({ ...artifact, RelativeDest: artifactDestination(artifact) })),
  };
}

function artifactDestination({ RelativeDest, GetterMode, GetterSource }: Artifact): string {
  if (RelativeDest !== "") return RelativeDest;
  if (GetterMode !== "file") return "local/";
  const [path = ""] = GetterSource.split("?");
  return `local/${path.split("/").findLast((segment) => segment !== "") ?? ""}`;
}

function completeService({ CheckRestart: inherited, ...service }: WrittenService, owner: Owner): Service {
  const name = serviceName(service.Name, owner);
  const taskName = service.TaskName || owner.task;
  return {
    ...service,
    Name: name,
    TaskName: taskName,
    Checks: service.Checks.map(({ GRPCUseTLS, Expose, ...check }) => ({
      ...check,
      ...(GRPCUseTLS && { GRPCUseTLS }),
      ...(Expose && { Expose }),
      Name: check.Name || `service: "${name}" check`,
      TaskName: check.TaskName || taskName,
      OnUpdate: check.OnUpdate ?? service.OnUpdate,
      CheckRestart: (inherited ?? check.CheckRestart) && { ...CHECK_RESTART, ...inherited, ...check.CheckRestart },
    })),
  };
}

function serviceName(written: string, { job, group, task }: Owner): string {
  const base = task === "" ? `${job}-${group}` : `${job}-${group}-${task}`;
  const names: Record<string, string> = { JOB: job, TASKGROUP: group, TASK: task, BASE: base };
  const name = (written || base).replace(
    /\$\{(JOB|TASKGROUP|TASK|BASE)\}/g,
    (reference, key) => names[key] || reference,
  );
  // Checks repeat the name, so one that is too long is cut to the least length at which it is still refused.
  return name.slice(0, MAX_NAME_BYTES + 1);
}
