// HAProxy's configuration. Nothing of a user's goes into it but numbers, addresses that are checked here, and hex.
import { isIP } from "node:net";
import { ANY, type Rule, type ServiceIdentity } from "../../model/intention.ts";
import { certifiedHost } from "../../model/protocol/certificate.ts";
import type { Endpoint } from "../services/endpoint.ts";
import type { ExposedPath, SidecarLayout } from "./layout.ts";

export const ADMIN_SOCKET = "admin.sock";
export const EMPTY_FOLDER = "empty";

const NOBODY = 65_534;
const CONNECTIONS_PER_MB = 16;
const MAX_CONNECTIONS = 32_768;
/** Servers are declared in blocks of this many, so that instances come and go without a new process. */
const SLOTS = 8;
const UNUSED: Endpoint = { address: "127.0.0.1", port: 1 };

export interface UpstreamPlan {
  readonly listener: Endpoint;
  readonly destination: ServiceIdentity;
  readonly instances: readonly Endpoint[];
}

export interface SidecarPlan extends Omit<SidecarLayout, "upstreams"> {
  /** In PEM: its certificate with its key, and the root that it trusts. */
  readonly credentials: { readonly own: string; readonly root: string };
  readonly rules: readonly Rule[];
  /** If not, a caller fails before its handshake, and so can still try another instance. */
  readonly accepting: boolean;
  readonly upstreams: readonly UpstreamPlan[];
}

export interface ProxyConfig {
  readonly text: string;
  /** By name, relative to the proxy's folder. */
  readonly files: ReadonlyMap<string, string>;
  /** Each server's address, or null if it is out of use, by `backend/server`. A running process can be told these. */
  readonly servers: ReadonlyMap<string, Endpoint | null>;
  /** All the rest. A change of it takes a new process. */
  readonly shape: string;
}

interface Server {
  readonly backend: string;
  readonly slot: number;
  readonly endpoint: Endpoint | null;
  readonly options: string;
}

type Line = string | Server;

function checked({ address, port }: Endpoint): Endpoint {
  if (isUsable({ address, port })) return { address, port };
  throw new Error(`${JSON.stringify(`${address}:${port}`)} is not an address and a port`);
}

export function isUsable({ address, port }: Endpoint): boolean {
  return isIP(address) !== 0 && !address.includes("%") && Number.isInteger(port) && port > 0 && port <= 65_535;
}

function addressOf(endpoint: Endpoint): string {
  const { address, port } = checked(endpoint);
  return `${address}:${port}`;
}

function everywhere(port: number): string {
  return addressOf({ address: "0.0.0.0", port });
}

function equals(sample: string, text: string): string {
  return `{ ${sample},hex -m str ${Buffer.from(text).toString("hex").toUpperCase()} }`;
}

function header(memoryMb: number): Line[] {
  return [
    "global",
    `stats socket unix@${ADMIN_SOCKET} mode 600 level admin expose-fd listeners`,
    `chroot ${EMPTY_FOLDER}`,
    `uid ${NOBODY}`,
    `gid ${NOBODY}`,
    "nbthread 1",
    `maxconn ${Math.min(memoryMb * CONNECTIONS_PER_MB, MAX_CONNECTIONS)}`,
    "no strict-limits",
    "tune.ssl.cachesize 2000",
    "ssl-default-bind-options ssl-min-ver TLSv1.3",
    "ssl-default-server-options ssl-min-ver TLSv1.3",
    "defaults",
    "mode tcp",
    "option tcpka",
    "timeout connect 2s",
    "timeout client 1m",
    "timeout server 1m",
    "timeout tunnel 7d",
  ];
}

function ruleLine({ sourceNamespace, source, action }: Rule): string {
  const tests = [
    ...(sourceNamespace === ANY ? [] : [equals("ssl_c_s_dn(OU)", sourceNamespace)]),
    ...(source === ANY ? [] : [equals("ssl_c_s_dn(CN)", source)]),
  ];
  return `tcp-request session ${action === "allow" ? "accept" : "reject"} if ${tests.join(" ") || "TRUE"}`;
}

function inboundLines(id: string, { inbound, rules, accepting }: SidecarPlan, tls: string): Line[] {
  if (inbound === null) return [];
  const gate = `gate_${id}`;
  return [
    `listen in_${id}`,
    `bind ${everywhere(inbound.listenerPort)} ${tls}`,
    `tcp-request connection reject if { nbsrv(${gate}) eq 0 }`,
    ...rules.map(ruleLine),
    "tcp-request session reject",
    // A caller that has got this far cannot go elsewhere, so it waits 10 s for a task that is starting.
    "timeout connect 250ms",
    "retries 40",
    `server task ${addressOf(inbound.target)}`,
    `backend ${gate}`,
    { backend: gate, slot: 0, endpoint: accepting ? inbound.target : null, options: "" },
  ];
}

function upstreamLines(backend: string, { listener, destination, instances }: UpstreamPlan, tls: string): Line[] {
  const options = `${tls} verifyhost ${certifiedHost(destination)}`;
  const length = SLOTS * Math.max(1, Math.ceil(instances.length / SLOTS));
  return [
    `listen ${backend}`,
    `bind ${addressOf(listener)}`,
    "balance roundrobin",
    "retries 8",
    "option redispatch 1",
    ...Array.from({ length }, (_, slot) => ({ backend, slot, endpoint: instances[slot] ?? null, options })),
  ];
}

/** Any other path is answered with 404. */
function exposedLines(all: readonly ExposedPath[]): Line[] {
  const frontends = [...new Set(all.map(({ listenerPort }) => listenerPort))].flatMap((port) => [
    `frontend exposed_${port}`,
    "mode http",
    `bind ${everywhere(port)}`,
    // After an upgrade, as to h2c, the caller could ask the task for any path.
    "http-request del-header upgrade",
    ...all.flatMap(({ listenerPort, path }, index) =>
      listenerPort === port ? [`use_backend path_${index} if ${equals("path", path)}`] : [],
    ),
    "default_backend unexposed",
  ]);
  const backends = all.flatMap(({ target, http2 }, index) => [
    `backend path_${index}`,
    "mode http",
    "retries 0",
    `server task ${addressOf(target)}${http2 ? " proto h2" : ""}`,
  ]);
  return [...frontends, ...backends, "backend unexposed", "mode http", "http-request return status 404"];
}

function lineText(line: Line): string {
  if (typeof line === "string") return line;
  const { slot, endpoint, options } = line;
  return `server s${slot} ${addressOf(endpoint ?? UNUSED)} ${options}${endpoint ? "" : " disabled"}`;
}

export function proxyConfig(sidecars: readonly SidecarPlan[], memoryMb: number): ProxyConfig {
  const lines = header(memoryMb);
  const files = new Map<string, string>();
  for (const [index, sidecar] of sidecars.entries()) {
    files.set(`own-${index}.pem`, sidecar.credentials.own).set(`root-${index}.pem`, sidecar.credentials.root);
    const tls = `ssl crt own-${index}.pem ca-file root-${index}.pem verify required`;
    lines.push(...inboundLines(String(index), sidecar, tls));
    lines.push(
      ...sidecar.upstreams.flatMap((upstream, number) => upstreamLines(`up_${index}_${number}`, upstream, tls)),
    );
  }
  lines.push(...exposedLines(sidecars.flatMap(({ exposed }) => exposed)));

  const servers = lines.filter((line) => typeof line !== "string");
  const withoutAddresses = lines.map((line) => (typeof line === "string" ? line : line.options));
  return {
    text: `${lines.map(lineText).join("\n")}\n`,
    files,
    servers: new Map(
      servers.map(({ backend, slot, endpoint }) => [`${backend}/s${slot}`, endpoint && checked(endpoint)]),
    ),
    shape: JSON.stringify([withoutAddresses, [...files]]),
  };
}

/** What a process that has one configuration must be told to have another of the same shape. */
export function commandsBetween(from: ProxyConfig, to: ProxyConfig): string[] {
  return [...to.servers].flatMap(([name, endpoint]) => {
    if (JSON.stringify(endpoint) === JSON.stringify(from.servers.get(name))) return [];
    if (endpoint === null) return [`set server ${name} state maint`];
    return [`set server ${name} addr ${endpoint.address} port ${endpoint.port}`, `set server ${name} state ready`];
  });
}
