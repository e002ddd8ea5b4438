// Where an allocation's proxy listens and what it forwards to, as far as the job and its ports decide that.
import type { Upstream } from "../../model/job/blocks/connect.ts";
import type { ServiceCheck } from "../../model/job/job.ts";
import { LOOPBACK, type Sidecar, sidecarPortLabel, sidecarsOf, takesCalls } from "../../model/job/sidecars.ts";
import type { AllocHandle } from "../runner/handles.ts";
import type { Endpoint } from "../services/endpoint.ts";

const GRPC_HEALTH_PATH = "/grpc.health.v1.Health/Check";

/** One path that anyone may ask for, with no certificate. */
export interface ExposedPath {
  readonly listenerPort: number;
  readonly path: string;
  readonly http2: boolean;
  readonly target: Endpoint;
}

export interface SidecarLayout {
  readonly name: string;
  /** Null for a service that only makes calls. */
  readonly inbound: { readonly listenerPort: number; readonly target: Endpoint } | null;
  readonly upstreams: readonly Upstream[];
  readonly exposed: readonly ExposedPath[];
}

type Source = Pick<AllocHandle, "assignment" | "group" | "interpolate">;

function insidePort({ assignment }: Source, labelOrNumber: string): number {
  const port = assignment.ports.find(({ label, task }) => label === labelOrNumber && task === undefined);
  if (port === undefined) return Number(labelOrNumber);
  return port.to > 0 ? port.to : port.value;
}

/** As the probe will send it. */
function pathOf(alloc: Source, { Type, Path }: ServiceCheck): string {
  if (Type === "grpc") return GRPC_HEALTH_PATH;
  return new URL(`http://localhost/${alloc.interpolate(Path).replace(/^\//, "")}`).pathname;
}

function layoutOfSidecar(alloc: Source, sidecar: Sidecar): SidecarLayout {
  const { service, Proxy: proxy } = sidecar;
  const address = proxy.LocalServiceAddress || LOOPBACK;
  const target = { address, port: proxy.LocalServicePort || insidePort(alloc, service.PortLabel) };
  const ofChecks = service.Checks.filter(({ Expose }) => Expose).map((check) => ({
    listenerPort: insidePort(alloc, check.PortLabel),
    path: pathOf(alloc, check),
    http2: check.Type === "grpc",
    target,
  }));
  const ofPaths = (proxy.Expose?.Paths ?? []).map(({ ListenerPort, Path, Protocol, LocalPathPort }) => ({
    listenerPort: insidePort(alloc, ListenerPort),
    path: alloc.interpolate(Path),
    http2: Protocol === "http2",
    target: { address, port: LocalPathPort },
  }));
  return {
    name: service.Name,
    inbound: takesCalls(sidecar) ? { listenerPort: insidePort(alloc, sidecarPortLabel(sidecar)), target } : null,
    upstreams: proxy.Upstreams,
    // Where the task itself has the port, all its paths are published already.
    exposed: [...ofChecks, ...ofPaths].filter((each) => each.listenerPort !== each.target.port),
  };
}

export function layoutOf(alloc: Source): SidecarLayout[] {
  return sidecarsOf(alloc.group).map((sidecar) => layoutOfSidecar(alloc, sidecar));
}

/** The ports behind the proxy, but for those that the job itself publishes. */
export function guardedPorts(alloc: Source): number[] {
  const published = new Set(alloc.assignment.ports.map(({ to, value }) => (to > 0 ? to : value)));
  const targets = layoutOf(alloc).flatMap(({ inbound, exposed }) => [inbound, ...exposed].map((each) => each?.target));
  return [...new Set(targets.flatMap((target) => target?.port ?? []))].filter((port) => !published.has(port));
}
