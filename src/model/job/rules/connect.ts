import { NAMESPACE_NAME, SERVICE_NAME } from "../../intention.ts";
import type { Upstream } from "../blocks/connect.ts";
import type { Port, Service, ServiceCheck, TaskGroup } from "../job.ts";
import { MAX_SIDECARS_PER_GROUP, MAX_UPSTREAMS_PER_GROUP } from "../limits.ts";
import { LOOPBACK, type Sidecar, sidecarPortLabel, sidecarsOf, takesCalls, upstreamsOf } from "../sidecars.ts";
import { portsOf } from "./network.ts";
import { isInterpolated, quote, type Report } from "./report.ts";

const LOOPBACK_ADDRESS = /^127(\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)){3}$/;
const LITERAL_NAME =
  "must be known when the job is submitted; of the variables, use only NOMAD_JOB_NAME and NOMAD_GROUP_NAME";

export function checkConnect(group: TaskGroup, report: Report): void {
  report.each("Tasks", group.Tasks, (task, inTask) => {
    inTask.each("Services", task.Services, (service, inService) => {
      if (service.Connect) inService.error("Connect", "is only for a group's service; move the service to the group");
      else checkNothingExposed(service, inService);
    });
  });
  const ports = portsOf(group.Networks);
  report.each("Services", group.Services, (service, inService) => {
    const [sidecar] = sidecarsOf({ Services: [service] });
    if (sidecar) checkSidecar(sidecar, ports, inService);
    else if (service.Connect) inService.error("Connect", "needs a sidecar_service");
    else checkNothingExposed(service, inService);
  });

  const sidecars = sidecarsOf(group);
  if (sidecars.length === 0) return;
  if (group.Networks[0]?.Mode !== "bridge") report.error("Networks", 'a sidecar needs a network with Mode "bridge"');
  if (sidecars.length > MAX_SIDECARS_PER_GROUP || upstreamsOf(group).length > MAX_UPSTREAMS_PER_GROUP) {
    const limits = `${MAX_SIDECARS_PER_GROUP} sidecars and ${MAX_UPSTREAMS_PER_GROUP} upstreams`;
    report.error("Services", `a group may have at most ${limits}`);
  }
  const names = sidecars.map(({ service }) => service.Name);
  report.unique("Services", "service with a sidecar", names);
  checkListeners(group, ports, report);
}

function checkNothingExposed({ Checks }: Service, report: Report): void {
  report.each("Checks", Checks, ({ Expose }, inCheck) => {
    if (Expose) inCheck.error("Expose", "needs a service with a sidecar_service");
  });
}

/** The number of a port inside the group's network, or its label if only placement will tell. */
function insidePort(labelOrNumber: string, ports: readonly Port[]): string {
  const port = ports.find(({ Label }) => Label === labelOrNumber);
  return port === undefined ? labelOrNumber : String(port.To > 0 ? port.To : port.Value || port.Label);
}

function servicePort({ service, Proxy: proxy }: Sidecar, ports: readonly Port[]): string {
  return proxy.LocalServicePort > 0 ? String(proxy.LocalServicePort) : insidePort(service.PortLabel, ports);
}

function checkSidecar(sidecar: Sidecar, ports: readonly Port[], report: Report): void {
  const { service, Proxy: proxy } = sidecar;
  const inSidecar = report.in("Connect.SidecarService");
  if (isInterpolated(service.Name)) report.error("Name", `with a sidecar, it ${LITERAL_NAME}`);
  if (isInterpolated(service.PortLabel)) report.error("PortLabel", "with a sidecar, it must be a label or a number");
  if (sidecar.Port !== "") checkLabel("Port", sidecar.Port, ports, inSidecar);

  const inProxy = inSidecar.in("Proxy");
  checkLoopback("LocalServiceAddress", proxy.LocalServiceAddress, inProxy);
  inProxy.each("Upstreams", proxy.Upstreams, checkUpstream);
  inProxy.each("Expose.Paths", proxy.Expose?.Paths ?? [], ({ Path, ListenerPort }, inPath) => {
    if (!Path.startsWith("/")) inPath.error("Path", 'must begin with "/"');
    checkLabel("ListenerPort", ListenerPort, ports, inPath);
  });

  const own = servicePort(sidecar, ports);
  const published = ports.find(({ Label }) => insidePort(Label, ports) === own);
  if (published) {
    const advice = "to prevent that, give the service a port number, and remove the port from the network";
    report.warn(
      "PortLabel",
      `port ${quote(published.Label)} is published, so it can be reached around the sidecar; ${advice}`,
    );
  }
  report.each("Checks", service.Checks, (check, inCheck) => {
    const isClosed = !published && insidePort(check.PortLabel || service.PortLabel, ports) === own;
    if (check.Expose) checkExposed(check, sidecar, ports, inCheck);
    else if (check.Type !== "script" && isClosed && takesCalls(sidecar)) {
      inCheck.error(
        "Expose",
        "the port is closed to all but the sidecar; use an http or grpc check with expose = true, or a script",
      );
    }
  });
}

function checkExposed(check: ServiceCheck, sidecar: Sidecar, ports: readonly Port[], report: Report): void {
  const isPlain = check.Type === "http" ? check.Protocol !== "https" : check.Type === "grpc" && !check.GRPCUseTLS;
  if (!isPlain) report.error("Expose", "is only for http and grpc checks without TLS");
  if (!takesCalls(sidecar)) report.error("Expose", "needs a service with a port");
  checkLabel("PortLabel", check.PortLabel, ports, report);
}

function checkUpstream({ DestinationName, DestinationNamespace, LocalBindAddress }: Upstream, report: Report): void {
  if (isInterpolated(DestinationName)) report.error("DestinationName", LITERAL_NAME);
  else if (!SERVICE_NAME.test(DestinationName)) {
    report.error("DestinationName", `${quote(DestinationName)} is not the name of a service`);
  }
  if (DestinationNamespace !== "" && !NAMESPACE_NAME.test(DestinationNamespace)) {
    report.error("DestinationNamespace", `${quote(DestinationNamespace)} is not the name of a namespace`);
  }
  checkLoopback("LocalBindAddress", LocalBindAddress, report);
}

function checkLoopback(field: string, address: string, report: Report): void {
  if (address === "" || LOOPBACK_ADDRESS.test(address)) return;
  report.error(field, `${quote(address)} must be a loopback address such as ${LOOPBACK}, or others could use it too`);
}

function checkLabel(field: string, label: string, ports: readonly Port[], report: Report): void {
  if (!ports.some(({ Label }) => Label === label)) report.error(field, `no network defines a port ${quote(label)}`);
}

/** Nothing that the proxy listens on may be a service's own port, or another listener's. */
function checkListeners(group: TaskGroup, ports: readonly Port[], report: Report): void {
  const sidecars = sidecarsOf(group);
  const called = sidecars.filter(takesCalls);
  const inside = (label: string): string => insidePort(label, ports);
  const exposing = sidecars.flatMap((sidecar) => [
    ...(sidecar.Proxy.Expose?.Paths ?? []).map(({ ListenerPort, LocalPathPort }) => [
      inside(ListenerPort),
      String(LocalPathPort),
    ]),
    ...sidecar.service.Checks.filter(({ Expose }) => Expose).map(({ PortLabel }) => [
      inside(PortLabel),
      servicePort(sidecar, ports),
    ]),
  ]);
  const upstreams = upstreamsOf(group);
  const bound = upstreams.map(
    ({ LocalBindAddress, LocalBindPort }) => `${LocalBindAddress || LOOPBACK}:${LocalBindPort}`,
  );
  report.unique("Services", "upstream address", bound);
  report.unique("Services", "port inside the group's network", [
    ...new Set(called.map((sidecar) => servicePort(sidecar, ports))),
    ...called.map((sidecar) => inside(sidecarPortLabel(sidecar))),
    ...new Set(exposing.flatMap(([listener = "", target]) => (listener === target ? [] : [listener]))),
    ...new Set(upstreams.map(({ LocalBindPort }) => String(LocalBindPort))),
  ]);
}
