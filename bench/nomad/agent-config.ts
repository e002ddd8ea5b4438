// Left to its defaults, a Nomad agent probes cloud metadata addresses, Consul, Vault, Docker and an update service.
// These configurations switch all of that off, and listen on loopback alone.
import { join } from "node:path";
import type { AgentSketch } from "../rig/contender.ts";

export const LOOPBACK = "127.0.0.1";
const UNWANTED_FINGERPRINTS = ["env_aws", "env_azure", "env_digitalocean", "env_gce", "consul", "vault"];
/** Hollow nodes send Nomad no heartbeats. */
const HEARTBEAT_TTL = "1h";

export interface Ports {
  readonly http: number;
  readonly rpc: number;
  readonly serf: number;
}

function common(dir: string, name: string, ports: Ports): object {
  return {
    name,
    data_dir: join(dir, name),
    log_level: "WARN",
    disable_update_check: true,
    bind_addr: LOOPBACK,
    advertise: { http: LOOPBACK, rpc: LOOPBACK, serf: LOOPBACK },
    ports,
    limits: { http_max_conns_per_client: 0, rpc_max_conns_per_client: 0 },
    consul: {
      address: `unix://${join(dir, "absent.sock")}`,
      auto_advertise: false,
      client_auto_join: false,
      server_auto_join: false,
    },
  };
}

export function serverConfig(dir: string, ports: Ports): object {
  const server = {
    enabled: true,
    bootstrap_expect: 1,
    min_heartbeat_ttl: HEARTBEAT_TTL,
    heartbeat_grace: HEARTBEAT_TTL,
    client_introduction: { enforcement: "none" },
  };
  return { ...common(dir, "server", ports), server };
}

export function clientConfig(dir: string, ports: Ports, { name, memory = 8192 }: AgentSketch): object {
  const client = {
    enabled: true,
    servers: [`${LOOPBACK}:${ports.rpc}`],
    network_interface: "lo",
    cpu_total_compute: 4000,
    memory_total_mb: memory,
    no_host_uuid: true,
    gc_disk_usage_threshold: 100,
    options: { "fingerprint.denylist": UNWANTED_FINGERPRINTS.join(), "driver.allowlist": "raw_exec" },
  };
  return { ...common(dir, name, ports), client, plugin: [{ raw_exec: { config: { enabled: true } } }] };
}
