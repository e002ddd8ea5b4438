import { asBool, asString } from "../../hcl/values/value.ts";
import { own } from "../../model/own.ts";
import { nodeFingerprintSchema } from "../../model/protocol/registration.ts";
import { CLIENT } from "./client.ts";
import { DOCKER, PODMAN } from "./plugins/containers.ts";
import { NVIDIA } from "./plugins/nvidia.ts";
import { RAW_EXEC, sandboxPlugin } from "./plugins/processes.ts";
import { allUnused, block, each, option, type Setting, type Settings, unused } from "./settings.ts";
import { textThat } from "./values.ts";

/** What each plugin's `config` block takes. */
const PLUGINS: Readonly<Record<string, Settings>> = {
  docker: DOCKER,
  "nomad-driver-podman": PODMAN,
  podman: PODMAN,
  raw_exec: RAW_EXEC,
  exec: sandboxPlugin("exec"),
  java: sandboxPlugin("java"),
  "nomad-device-nvidia": NVIDIA,
  // Its name while it was built into Nomad.
  "nvidia-gpu": NVIDIA,
};

const plugin: Setting = (written, reading) => {
  const settings = own(PLUGINS, written.name);
  if (!settings) return unused(`Drover's plugins are ${Object.keys(PLUGINS).join(", ")}.`)(written, reading);
  block({ config: block(settings), args: unused("The plugin is built in.") })(written, reading);
};

const TLS: Settings = {
  rpc: option("requiresTls", asBool),
  ca_file: unused("To trust a private authority, set NODE_EXTRA_CA_CERTS."),
  ...allUnused(["cert_file", "key_file"], "A node proves itself with its credential."),
  ...allUnused(["http", "verify_https_client"], "The agent serves no API of Nomad's."),
  verify_server_hostname: unused("The name in an https URL is always verified."),
};

export const TOP_LEVEL: Settings = {
  name: option("name", textThat(nodeFingerprintSchema.shape.name)),
  datacenter: option("datacenter", textThat(nodeFingerprintSchema.shape.datacenter)),
  region: option("region", (value) => asString(value) || undefined),
  data_dir: option("dataDir", (value) => asString(value) || undefined),
  log_json: option("logJson", asBool),
  client: block(CLIENT),
  plugin: each(plugin),
  tls: block(TLS),
  server: unused("The control plane is a Worker, and an agent is only a node."),
  acl: unused("ACLs are on where the control plane has a root secret."),
  consul: unused("Drover has its own service catalogue. To serve it as Consul would, set client.consul_api."),
  vault: unused("Drover keeps secrets in its variables."),
  telemetry: unused("Scrape the control plane, which has the metrics of every node."),
  plugin_dir: unused("Drivers and devices are built in."),
  ...allUnused(["bind_addr", "addresses", "advertise", "ports", "ui", "limits"], "The agent serves no API of Nomad's."),
  ...allUnused(["log_level", "log_file", "enable_syslog"], "The agent logs to standard error."),
  ...allUnused(["leave_on_interrupt", "leave_on_terminate"], "Only SIGTERM starts client.drain_on_shutdown."),
};
