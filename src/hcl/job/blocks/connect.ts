import {
  type BlockSchema,
  byLabel,
  duration,
  flag,
  freeform,
  integer,
  integers,
  many,
  one,
  text,
  textMap,
  texts,
} from "../schema.ts";
import { IDENTITY } from "./credentials.ts";
import { LOGS, RESOURCES, VOLUME_MOUNT } from "./resources.ts";

const UPSTREAM: BlockSchema = {
  fields: {
    destination_name: text(),
    destination_namespace: text(),
    destination_peer: text(),
    destination_partition: text(),
    destination_type: text(),
    datacenter: text(),
    local_bind_address: text(),
    local_bind_port: integer(),
    local_bind_socket_path: text(),
    local_bind_socket_mode: text(),
    mesh_gateway: one({ fields: { mode: text() } }),
    config: freeform(),
  },
};

const EXPOSED_PATH: BlockSchema = {
  fields: { path: text(), protocol: text(), local_path_port: integer(), listener_port: text() },
};

const TRANSPARENT_PROXY: BlockSchema = {
  fields: {
    uid: text("UID"),
    outbound_port: integer(),
    exclude_inbound_ports: texts(),
    exclude_outbound_ports: integers(),
    exclude_outbound_cidrs: texts("ExcludeOutboundCIDRs"),
    exclude_uids: texts("ExcludeUIDs"),
    no_dns: flag("NoDNS"),
  },
};

const SIDECAR_PROXY: BlockSchema = {
  fields: {
    local_service_address: text(),
    local_service_port: integer(),
    expose: one({ fields: { path: many(EXPOSED_PATH, "Paths") } }),
    upstreams: many(UPSTREAM, "Upstreams"),
    transparent_proxy: one(TRANSPARENT_PROXY),
    config: freeform(),
  },
};

const SIDECAR_SERVICE: BlockSchema = {
  fields: {
    tags: texts(),
    port: text(),
    disable_default_tcp_check: flag("DisableDefaultTCPCheck"),
    meta: textMap(),
    proxy: one(SIDECAR_PROXY),
  },
};

const SIDECAR_TASK: BlockSchema = {
  fields: {
    name: text(),
    driver: text(),
    user: text(),
    config: freeform(),
    env: textMap(),
    meta: textMap(),
    resources: one(RESOURCES),
    logs: one(LOGS, "LogConfig"),
    kill_timeout: duration(),
    kill_signal: text(),
    shutdown_delay: duration(),
    volume_mount: many(VOLUME_MOUNT, "VolumeMounts"),
    identity: many(IDENTITY, "Identities"),
  },
};

const GATEWAY_PROXY: BlockSchema = {
  fields: {
    connect_timeout: duration(),
    envoy_gateway_bind_tagged_addresses: flag(),
    envoy_gateway_bind_addresses: byLabel({ label: "Name", fields: { address: text(), port: integer() } }),
    envoy_gateway_no_default_bind: flag(),
    envoy_dns_discovery_type: text("EnvoyDNSDiscoveryType"),
    config: freeform(),
  },
};

const GATEWAY_TLS: BlockSchema = {
  fields: {
    enabled: flag(),
    tls_min_version: text("TLSMinVersion"),
    tls_max_version: text("TLSMaxVersion"),
    cipher_suites: texts(),
    sds: one({ fields: { cluster_name: text(), cert_resource: text() } }, "SDS"),
  },
};

const HEADER_CHANGES: BlockSchema = { fields: { add: textMap(), set: textMap(), remove: texts() } };

const INGRESS_SERVICE: BlockSchema = {
  fields: {
    name: text(),
    hosts: texts(),
    tls: one(GATEWAY_TLS, "TLS"),
    request_headers: one(HEADER_CHANGES),
    response_headers: one(HEADER_CHANGES),
    max_connections: integer(),
    max_pending_requests: integer(),
    max_concurrent_requests: integer(),
  },
};

const INGRESS_LISTENER: BlockSchema = {
  fields: { port: integer(), protocol: text(), service: many(INGRESS_SERVICE, "Services") },
};

const LINKED_SERVICE: BlockSchema = {
  fields: { name: text(), ca_file: text("CAFile"), cert_file: text(), key_file: text(), sni: text("SNI") },
};

const GATEWAY: BlockSchema = {
  fields: {
    proxy: one(GATEWAY_PROXY),
    ingress: one({ fields: { tls: one(GATEWAY_TLS, "TLS"), listener: many(INGRESS_LISTENER, "Listeners") } }),
    terminating: one({ fields: { service: many(LINKED_SERVICE, "Services") } }),
    mesh: one({ fields: {} }),
  },
};

export const CONNECT: BlockSchema = {
  fields: {
    native: flag(),
    sidecar_service: one(SIDECAR_SERVICE),
    sidecar_task: one(SIDECAR_TASK),
    gateway: one(GATEWAY),
  },
};
