import { readFileSync } from "node:fs";
import type { ContainerConfig } from "../../../model/job/drivers/container.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { TaskSpec } from "../driver.ts";
import { capabilities } from "./consent.ts";
import { deviceFields } from "./container-devices.ts";
import { limits } from "./container-limits.ts";
import { joinedNetwork, type NetworkContainer, ownNetwork } from "./container-network.ts";
import { AGENT_LABEL, ALLOC_LABEL, STOP_SIGNAL_LABEL, TASK_LABEL } from "./containers.ts";
import { cpusetOf } from "./cores.ts";
import type { EngineVersion } from "./engine.ts";
import type { Image } from "./images.ts";
import { INIT_PROGRAM, type MountPlan } from "./mounts.ts";
import type { ContainerSettings } from "./settings.ts";

/** Podman empties a full log, with any lines that are still unread, so that should be rare. */
const MIN_ENGINE_LOG_MB = 100;

/** Monitoring tools find a container's allocation and job by the labels that begin so. */
const NOMAD_LABEL = "com.hashicorp.nomad";

export interface ContainerContext {
  readonly dataDir: string;
  readonly settings: ContainerSettings;
  readonly engine: EngineVersion;
  readonly image: Image;
  readonly mounts: MountPlan;
  readonly sharedCores: readonly number[];
  readonly networkContainer: NetworkContainer | null;
}

/** Jobs refer to a sibling by this name, as in `network_mode = "container:vpn-${NOMAD_ALLOC_ID}"`. */
export function containerName(taskName: string, allocId: string): string {
  if (/^[a-zA-Z0-9][\w.-]*$/.test(taskName)) return `${taskName}-${allocId}`;
  return `task.${Buffer.from(taskName).toString("base64url")}-${allocId}`;
}

/** The body of `POST /containers/create`. */
export function containerSpec(spec: TaskSpec, config: ContainerConfig, context: ContainerContext): object {
  const { settings, engine, image, mounts, networkContainer } = context;
  const network = networkContainer ? joinedNetwork(networkContainer) : ownNetwork(spec, config, engine);
  const mappedPorts = Object.entries(config.port_map).map(([label, port]) => [`NOMAD_PORT_${label}`, port]);
  return {
    Image: image.name,
    ...commandLine(config, image),
    Env: Object.entries({ ...spec.env, ...Object.fromEntries(mappedPorts) }).map(([name, value]) => `${name}=${value}`),
    User: spec.task.User,
    WorkingDir: config.work_dir,
    OpenStdin: config.interactive,
    Tty: config.tty,
    Healthcheck: config.disable_healthcheck ? { Test: ["NONE"] } : undefined,
    // An engine that shuts down stops its containers, and keeps no note of having done so. Work that answered
    // a gentler signal with an exit code of its own could not be told from work that is done.
    StopSignal: spec.finishes ? "SIGKILL" : undefined,
    Volumes: Object.fromEntries(mounts.anonymousVolumes.map((path) => [path, {}])),
    Labels: { ...config.labels, ...extraLabels(spec, settings), ...ownLabels(spec, context) },
    ...network,
    HostConfig: {
      Binds: mounts.binds,
      Tmpfs: Object.fromEntries(mounts.tmpfs),
      VolumeDriver: config.volume_driver,
      LogConfig: engineLog(spec, config, settings),
      ...limits(spec, config, settings),
      CpusetCpus: cpusetOf(spec, config, context.sharedCores),
      ...isolation(config, context),
      ...deviceFields(spec.devices, config, context),
      ...network.HostConfig,
    },
  };
}

/** The API cannot name an init program, so one that the task has chosen is put before the rest. */
function commandLine(config: ContainerConfig, image: Image): object {
  const command = config.command === "" ? config.args : [config.command, ...config.args];
  const Cmd = command.length > 0 ? command : undefined;
  const Entrypoint = config.entrypoint.length > 0 ? config.entrypoint : undefined;
  if (!config.init || config.init_path === "") return { Cmd, Entrypoint };
  return {
    Entrypoint: [INIT_PROGRAM, "--", ...(Entrypoint ?? image.Config?.Entrypoint ?? [])],
    Cmd: Cmd ?? (Entrypoint ? undefined : image.Config?.Cmd),
  };
}

function ownLabels({ alloc, task }: TaskSpec, { dataDir, image }: ContainerContext): Record<string, string> {
  const { id, jobId, group, namespace } = alloc.assignment;
  return {
    [AGENT_LABEL]: dataDir,
    [ALLOC_LABEL]: id,
    [`${NOMAD_LABEL}.alloc_id`]: id,
    [TASK_LABEL]: task.Name,
    [STOP_SIGNAL_LABEL]: image.Config?.StopSignal || "SIGTERM",
    "drover.group": group,
    "drover.job": jobId,
    "drover.namespace": namespace,
  };
}

function extraLabels({ alloc, task }: TaskSpec, settings: ContainerSettings): Record<string, string> {
  const { jobId, group, namespace } = alloc.assignment;
  const variable = (name: string): string => alloc.interpolate(`\${${name}}`);
  const offered = {
    job_name: variable("NOMAD_JOB_NAME"),
    job_id: jobId,
    task_group_name: group,
    task_name: task.Name,
    namespace,
    node_name: variable("node.unique.name"),
    node_id: variable("node.unique.id"),
  };
  const patterns = settings.extraLabels.map((glob) => `^${glob.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`);
  const chosen = Object.entries(offered).filter(([name]) => patterns.some((pattern) => name.match(pattern)));
  return Object.fromEntries(chosen.map(([name, value]) => [`${NOMAD_LABEL}.${name}`, value]));
}

function isolation(config: ContainerConfig, { settings, engine }: ContainerContext): object {
  return {
    ...capabilities(config, settings),
    Privileged: config.privileged,
    Init: (config.init && config.init_path === "") || undefined,
    Runtime: config.runtime,
    GroupAdd: config.group_add,
    ReadonlyRootfs: config.readonly_rootfs,
    SecurityOpt: engine.isPodman ? config.security_opt : config.security_opt.map(withSeccompProfile),
    Sysctls: config.sysctl,
    CgroupnsMode: config.cgroupns,
    IpcMode: config.ipc_mode,
    PidMode: config.pid_mode,
    UTSMode: config.uts_mode,
    UsernsMode: config.userns_mode,
  };
}

/** A job names a profile's file, and Docker's API wants what is in it. */
function withSeccompProfile(option: string): string {
  const path = /^seccomp[=:](?!unconfined$|builtin$|\s*\{)(.+)$/s.exec(option)?.[1];
  if (path === undefined) return option;
  try {
    return `seccomp=${JSON.stringify(JSON.parse(readFileSync(path, "utf8")))}`;
  } catch {
    throw new Refusal(400, `the seccomp profile ${path} is not a file of JSON that the agent can read`);
  }
}

/** While the agent is away, the engine holds as much output as the task's log files would keep. */
function engineLog({ task }: TaskSpec, config: ContainerConfig, settings: ContainerSettings): object {
  const { Disabled, MaxFiles, MaxFileSizeMB } = task.LogConfig;
  const own = config.logging && (config.logging.type !== "" || Object.keys(config.logging.config).length > 0);
  const chosen = own ? config.logging : settings.logging;
  if (chosen === null && Disabled) return { Type: "none" };
  const Type = chosen?.type || "json-file";
  const sizeMb = Math.max(MaxFiles * MaxFileSizeMB, MIN_ENGINE_LOG_MB);
  const rotation = ["json-file", "k8s-file"].includes(Type) ? { "max-size": `${sizeMb}m`, "max-file": "2" } : {};
  return { Type, Config: { ...rotation, ...chosen?.config } };
}
