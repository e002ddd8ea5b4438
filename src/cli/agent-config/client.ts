import { asBool, asString, type Value } from "../../hcl/values/value.ts";
import { HOUR_NS } from "../../model/job/duration.ts";
import { nodeFingerprintSchema } from "../../model/protocol/registration.ts";
import { httpUrl } from "../option-values.ts";
import { ARTIFACT } from "./artifact.ts";
import { CLIENT_OPTIONS } from "./client-options.ts";
import { declaredDevices } from "./devices.ts";
import { dnsListenAddress } from "./dns.ts";
import { HOST_VOLUMES } from "./host-volumes.ts";
import { NETWORKS } from "./networks.ts";
import { PROCESS_CLIENT } from "./plugins/processes.ts";
import { block, each, option, read, refusedIf, type Setting, type Settings, unused } from "./settings.ts";
import { asAmount, asCores, asDurationNs, asNames, asPercent, asPort, asPorts, asSize, textThat } from "./values.ts";

/** Drover's templates cannot do what the first two do, and the third reaches nothing outside its template. */
const HARMLESS_TO_DENY = ["plugin", "writeToFile", "executeTemplate"];

const servers: Setting = (written, reading) => {
  const firstUrl = (value: Value): string | undefined => {
    const found = asNames(value).find((server) => server.includes("://"));
    return found && httpUrl(found);
  };
  const url = read(written, firstUrl);
  if (url) reading.options.server = url;
  else unused("It has Nomad's addresses, and Drover needs its control plane's URL.")(written, reading);
};

const metaEntry: Setting = (written, { options }) => {
  options.meta = { ...options.meta, [written.name]: read(written, asString) };
};

const RESERVED: Settings = {
  cpu: option("reservedCpu", asAmount),
  memory: option("reservedMemory", asAmount),
  disk: option("reservedDisk", asAmount),
  cores: option("reservedCores", asCores),
  reserved_ports: option("reservedPorts", asPorts),
};

const DRAIN: Settings = {
  deadline: option("drainOnShutdown", asDurationNs),
  force: option("drainForce", asBool),
  ignore_system_jobs: option("drainIgnoresSystemJobs", asBool),
};

const drainOnShutdown: Setting = (written, reading) => {
  reading.options.drainOnShutdown ??= HOUR_NS;
  block(DRAIN)(written, reading);
};

const CONSUL_API: Settings = {
  enabled: option("consulApi", asBool),
  port: option("consulApiPort", asPort),
  namespaces: option("consulApiNamespace", asNames),
  addresses: option("consulApiAddress", asNames),
  datacenter: option("consulApiDatacenter", asString),
};

const consulApi: Setting = (written, reading) => {
  reading.options.consulApi ??= true;
  block(CONSUL_API)(written, reading);
};

const deniedFunctions = refusedIf((value) => {
  const offered = asNames(value).filter((name) => !HARMLESS_TO_DENY.includes(name));
  return offered.length === 0 ? null : `Drover cannot take ${offered.join(", ")} from templates.`;
});

const TEMPLATE: Settings = {
  function_denylist: deniedFunctions,
  function_blacklist: deniedFunctions,
  disable_file_sandbox: unused("A template reads only its allocation's files."),
};

export const CLIENT: Settings = {
  enabled: refusedIf((value) => (asBool(value) ? null : "An agent is always a node, and would take work.")),
  servers,
  server_join: block({ retry_join: servers }),
  node_pool: option("nodePool", textThat(nodeFingerprintSchema.shape.pool)),
  node_class: option("nodeClass", textThat(nodeFingerprintSchema.shape.nodeClass)),
  meta: each(metaEntry),
  cpu_total_compute: option("cpu", asSize),
  memory_total_mb: option("memory", asSize),
  disk_total_mb: option("disk", asSize),
  node_max_allocs: option("nodeMaxAllocs", asAmount),
  reserved: block(RESERVED),
  reservable_cores: option("reservableCores", asCores),
  device: each(declaredDevices),
  gc_max_allocs: option("keepAllocations", asAmount),
  gc_disk_usage_threshold: option("gcDiskPercent", asPercent),
  gc_inode_usage_threshold: option("gcInodePercent", asPercent),
  gc_interval: unused("The agent collects at every poll."),
  drain_on_shutdown: drainOnShutdown,
  max_kill_timeout: option("maxKillTimeout", asDurationNs),
  consul_api: consulApi,
  disable_remote_exec: option("disableRemoteExec", asBool),
  disable_task_dns: option("disableTaskDns", asBool),
  dns_listen: option("dnsListen", (value) => dnsListenAddress(asString(value))),
  dns_namespace: option("dnsNamespace", asString),
  options: block(CLIENT_OPTIONS),
  common_plugin_dir: option("commonPluginDir", asString),
  secret_plugin_env: option("secretPluginEnv", asNames),
  template: block(TEMPLATE),
  artifact: block(ARTIFACT),
  state_dir: unused("All is kept in data_dir."),
  alloc_dir: unused("All is kept in data_dir."),
  ...NETWORKS,
  ...PROCESS_CLIENT,
  ...HOST_VOLUMES,
};
