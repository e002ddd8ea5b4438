import type { DockerConfig } from "../../../model/job/drivers/docker.ts";
import { BYTES_PER_MB } from "../../files/log-files.ts";
import type { TaskSpec } from "../driver.ts";
import { capabilities } from "./consent.ts";
import { AGENT_LABEL, ALLOC_LABEL, STOP_SIGNAL_LABEL, TASK_LABEL } from "./containers.ts";
import { parseImageName } from "./images.ts";
import type { MountPlan } from "./mounts.ts";
import { publish, taskPorts } from "./ports.ts";

const MIN_CPU_SHARES = 2;
const MAX_CPU_SHARES = 262_144;
const SHARES_PER_CORE = 1024;
/** Podman empties a full log, with any lines that are still unread, so that should be rare. */
const MIN_ENGINE_LOG_MB = 100;

/** Monitoring tools find a container's allocation by this label. */
const NOMAD_ALLOC_LABEL = "com.hashicorp.nomad.alloc_id";

export interface ContainerContext {
  readonly dataDir: string;
  readonly mounts: MountPlan;
  /** The container whose network the task joins, with a hostname if the task must set it for itself. */
  readonly networkContainer: { readonly id: string; readonly hostname: string } | null;
  /** The image's. */
  readonly stopSignal: string;
}

/** Jobs refer to a sibling by this name, as in `network_mode = "container:vpn-${NOMAD_ALLOC_ID}"`. */
export function containerName({ task, alloc }: TaskSpec): string {
  if (/^[a-zA-Z0-9][\w.-]*$/.test(task.Name)) return `${task.Name}-${alloc.assignment.id}`;
  return `task.${Buffer.from(task.Name).toString("base64url")}-${alloc.assignment.id}`;
}

/** The body of `POST /containers/create`. */
export function containerSpec(spec: TaskSpec, config: DockerConfig, context: ContainerContext): object {
  const { dataDir, mounts, networkContainer, stopSignal } = context;
  const { id, jobId, group, namespace } = spec.alloc.assignment;
  const command = config.command === "" ? config.args : [config.command, ...config.args];
  const network = networkContainer ? joinedNetwork(networkContainer) : ownNetwork(spec, config);
  const mappedPorts = Object.entries(config.port_map).map(([label, port]) => [`NOMAD_PORT_${label}`, port]);
  return {
    Image: parseImageName(config.image).full,
    Cmd: command.length > 0 ? command : undefined,
    Entrypoint: config.entrypoint.length > 0 ? config.entrypoint : undefined,
    Env: Object.entries({ ...spec.env, ...Object.fromEntries(mappedPorts) }).map(([name, value]) => `${name}=${value}`),
    User: spec.task.User,
    WorkingDir: config.work_dir,
    OpenStdin: config.interactive,
    // An engine that shuts down stops its containers, and keeps no note of having done so. Work that answered
    // a gentler signal with an exit code of its own could not be told from work that is done.
    StopSignal: spec.finishes ? "SIGKILL" : undefined,
    Volumes: Object.fromEntries(mounts.anonymousVolumes.map((path) => [path, {}])),
    Labels: {
      ...config.labels,
      [AGENT_LABEL]: dataDir,
      [ALLOC_LABEL]: id,
      [NOMAD_ALLOC_LABEL]: id,
      [TASK_LABEL]: spec.task.Name,
      [STOP_SIGNAL_LABEL]: stopSignal,
      "drover.group": group,
      "drover.job": jobId,
      "drover.namespace": namespace,
    },
    ...network,
    HostConfig: {
      Binds: mounts.binds,
      Tmpfs: Object.fromEntries(mounts.tmpfs),
      LogConfig: engineLog(spec),
      ...limits(spec, config),
      ...isolation(config),
      ...network.HostConfig,
    },
  };
}

interface NetworkFields {
  readonly Hostname: string;
  readonly ExposedPorts?: object;
  readonly NetworkingConfig?: object;
  readonly HostConfig: object;
}

function joinedNetwork({ id, hostname }: NonNullable<ContainerContext["networkContainer"]>): NetworkFields {
  return { Hostname: hostname, HostConfig: { NetworkMode: `container:${id}` } };
}

function ownNetwork(spec: TaskSpec, config: DockerConfig): NetworkFields {
  const mode = config.network_mode || "bridge";
  const ports = taskPorts(spec, config);
  const forwards = mode !== "host" && mode !== "none" && !mode.startsWith("container:");
  const { ExposedPorts, PortBindings } = publish(forwards ? ports : []);
  const groupDns = spec.alloc.group.Networks[0]?.DNS;
  const orGroups = (own: string[], groups: string[] = []): string[] =>
    own.length > 0 ? own : groups.map((text) => spec.alloc.interpolate(text));
  const endpoint = { Aliases: config.network_aliases, IPAMConfig: { IPv4Address: config.ipv4_address } };
  const hasEndpoint = config.network_aliases.length > 0 || config.ipv4_address !== "";
  return {
    Hostname: config.hostname,
    ExposedPorts,
    NetworkingConfig: hasEndpoint ? { EndpointsConfig: { [mode]: endpoint } } : undefined,
    HostConfig: {
      NetworkMode: mode,
      PortBindings,
      Dns: orGroups(config.dns_servers, groupDns?.Servers),
      DnsSearch: orGroups(config.dns_search_domains, groupDns?.Searches),
      DnsOptions: orGroups(config.dns_options, groupDns?.Options),
      ExtraHosts: config.extra_hosts,
    },
  };
}

function limits({ task, memoryLimitMb, cores }: TaskSpec, config: DockerConfig): object {
  const { MemoryMB, CPU } = task.Resources;
  const limitBytes = (memoryLimitMb ?? 0) * BYTES_PER_MB;
  const shares = cores.length > 0 ? cores.length * SHARES_PER_CORE : CPU;
  return {
    Memory: limitBytes,
    // It counts memory and swap together, so this leaves no swap.
    MemorySwap: limitBytes,
    MemoryReservation: memoryLimitMb === MemoryMB ? 0 : MemoryMB * BYTES_PER_MB,
    CpuShares: Math.min(Math.max(shares, MIN_CPU_SHARES), MAX_CPU_SHARES),
    CpusetCpus: cores.join(","),
    ShmSize: config.shm_size || undefined,
    PidsLimit: config.pids_limit || undefined,
    Ulimits: Object.entries(config.ulimit).map(([Name, limit]) => {
      const [Soft, Hard = Soft] = limit.split(":").map(Number);
      return { Name, Soft, Hard };
    }),
  };
}

function isolation(config: DockerConfig): object {
  return {
    ...capabilities(config),
    Privileged: config.privileged,
    Init: config.init || undefined,
    Runtime: config.runtime,
    GroupAdd: config.group_add,
    ReadonlyRootfs: config.readonly_rootfs,
    SecurityOpt: config.security_opt,
    Sysctls: config.sysctl,
    IpcMode: config.ipc_mode,
    PidMode: config.pid_mode,
    UTSMode: config.uts_mode,
    UsernsMode: config.userns_mode,
    Devices: config.devices.map(({ host_path, container_path, cgroup_permissions }) => ({
      PathOnHost: host_path,
      PathInContainer: container_path || host_path,
      CgroupPermissions: cgroup_permissions,
    })),
  };
}

/** While the agent is away, the engine holds as much output as the task's log files would keep. */
function engineLog({ task }: TaskSpec): object {
  const { Disabled, MaxFiles, MaxFileSizeMB } = task.LogConfig;
  if (Disabled) return { Type: "none" };
  const sizeMb = Math.max(MaxFiles * MaxFileSizeMB, MIN_ENGINE_LOG_MB);
  return { Type: "json-file", Config: { "max-size": `${sizeMb}m`, "max-file": "2" } };
}
