import * as z from "zod";
import { block, flag, integer, listOf, name, oneOf, orNull, text, textList, textMap } from "./fields.ts";

const MAX_PORT = 65_535;

const ENVOY_SETTINGS =
  "Envoy's own settings are not supported, as the sidecar is HAProxy and forwards plain TCP; remove them";
const ONE_REGION = "an upstream is always in the job's own region; remove it";
const NO_SOCKETS = "an upstream cannot listen on a Unix socket; use local_bind_port";
const NO_MESH_GATEWAYS =
  "mesh gateways are not supported; remove it, and let the nodes reach each other's dynamic ports";
const NO_TASK =
  "cannot be set, as the sidecar is no task but HAProxy, run by the agent; keep only resources { cpu, memory }";
export const NO_GATEWAYS =
  "gateways are not supported; for ingress, run a proxy such as Traefik in a group with a published port and upstreams";

/** For a block that asks for something even when it is empty. */
function refusedBlock(message: string): z.ZodExactOptional<z.ZodNever> {
  return z.never(message).exactOptional();
}

function refusing(message: string, ...keys: string[]): Record<string, string> {
  return Object.fromEntries(keys.map((key) => [key, message]));
}

const upstreamSchema = block(
  {
    DestinationName: name,
    /** "" for the job's own. */
    DestinationNamespace: name.default(""),
    DestinationType: oneOf("service").default("service"),
    /** Only the instances on this datacenter's nodes. */
    Datacenter: text,
    LocalBindAddress: text,
    LocalBindPort: integer(1, MAX_PORT),
    MeshGateway: block({}, { refused: { Mode: NO_MESH_GATEWAYS } }).exactOptional(),
  },
  {
    refused: {
      ...refusing(ONE_REGION, "DestinationPeer", "DestinationPartition"),
      ...refusing(NO_SOCKETS, "LocalBindSocketPath", "LocalBindSocketMode"),
      Config: ENVOY_SETTINGS,
    },
  },
).transform(({ MeshGateway: _, ...upstream }) => upstream);

const exposedPathSchema = block({
  Path: text,
  Protocol: oneOf("http", "http2").default("http"),
  LocalPathPort: integer(1, MAX_PORT),
  ListenerPort: text,
});

const proxySchema = block(
  {
    LocalServiceAddress: text,
    LocalServicePort: integer(0, MAX_PORT).default(0),
    Upstreams: listOf(upstreamSchema),
    Expose: orNull(block({ Paths: listOf(exposedPathSchema) })),
    TransparentProxy: refusedBlock("transparent proxying is not supported; list each destination under upstreams"),
  },
  { refused: { Config: ENVOY_SETTINGS } },
);

const sidecarServiceSchema = block({
  Tags: textList,
  Meta: textMap,
  /** The label of the port on which the sidecar takes calls. */
  Port: text,
  DisableDefaultTCPCheck: flag,
  Proxy: proxySchema.prefault({}),
});

const sidecarResourcesSchema = block(
  { CPU: integer(1).exactOptional(), MemoryMB: integer(16).exactOptional() },
  { refused: refusing(NO_TASK, "Cores", "MemoryMaxMB", "SecretsMB", "DiskMB", "IOPS", "Networks", "Devices", "NUMA") },
);

const sidecarTaskSchema = block(
  { Resources: orNull(sidecarResourcesSchema) },
  {
    refused: {
      ...refusing(NO_TASK, "Name", "Driver", "User", "Config", "Env", "Meta", "LogConfig"),
      ...refusing(NO_TASK, "KillTimeout", "KillSignal", "ShutdownDelay", "VolumeMounts", "Identities"),
    },
  },
);

export const connectSchema = block(
  {
    SidecarService: orNull(sidecarServiceSchema),
    SidecarTask: orNull(sidecarTaskSchema),
    Gateway: refusedBlock(NO_GATEWAYS),
  },
  { refused: { Native: "native integration is not supported; use a sidecar_service, and dial its upstreams" } },
);

export type SidecarService = z.output<typeof sidecarServiceSchema>;
export type Upstream = z.output<typeof upstreamSchema>;
