import { SERVICE_NAME } from "../../intention.ts";
import { fitsInBytes, NAME_TOO_LONG } from "../blocks/fields.ts";
import { SECOND_NS } from "../duration.ts";
import type { Service, ServiceCheck, Task, TaskGroup } from "../job.ts";
import { MAX_NAME_BYTES, MAX_SERVICES_PER_GROUP } from "../limits.ts";
import { portsOf } from "./network.ts";
import { atLeast } from "./policies.ts";
import { isInterpolated, quote, type Report } from "./report.ts";
import { checkSecretsOfGroup } from "./secrets.ts";

const HTTP_TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const MIN_CHECK_TIME_NS = SECOND_NS;

/** What the services of a group, or of one task, can refer to. */
interface Scope {
  task: Task | null;
  taskNames: Set<string>;
  portLabels: Set<string>;
}

export function checkGroupServices(group: TaskGroup, report: Report): void {
  const all = [...group.Services, ...group.Tasks.flatMap((task) => task.Services)];
  if (all.length === 0) return;
  checkSecretsOfGroup(group, report);
  if (Math.max(all.length, all.flatMap((service) => service.Checks).length) > MAX_SERVICES_PER_GROUP) {
    report.error(
      "Services",
      `a group and its tasks may have at most ${MAX_SERVICES_PER_GROUP} services, and as many checks`,
    );
  }
  if (new Set(all.map((service) => service.Provider)).size > 1) {
    report.error("Services", "all the services of a group and its tasks must have the same Provider");
  }

  const taskNames = new Set(group.Tasks.map((task) => task.Name));
  const groupPorts = portsOf(group.Networks);
  const checkServices = (services: Service[], task: Task | null, within: Report): void => {
    if (services.length === 0) return;
    const ports = [...groupPorts, ...portsOf(task?.Resources.Networks ?? [])];
    const scope = { task, taskNames, portLabels: new Set(ports.map((port) => port.Label)) };
    within.each("Services", services, (service, inService) => checkService(service, scope, inService));
    const names = services.map(({ Name, PortLabel }) => (PortLabel === "" ? Name : `${Name}:${PortLabel}`));
    within.unique("Services", "service", names);
  };
  checkServices(group.Services, null, report);
  report.each("Tasks", group.Tasks, (task, inTask) => checkServices(task.Services, task, inTask));
}

function checkService(service: Service, scope: Scope, report: Report): void {
  if (!fitsInBytes(service.Name, MAX_NAME_BYTES)) report.error("Name", NAME_TOO_LONG);
  if (!SERVICE_NAME.test(service.Name.replace(/\$\{[^${}]*\}/g, "x"))) {
    report.error("Name", `${quote(service.Name)} must be at most 63 letters, digits and inner hyphens`);
  }
  if (service.Address !== "" && service.AddressMode !== "auto") report.error("Address", 'needs AddressMode "auto"');
  checkReferences(service, scope, report);

  report.each("Checks", service.Checks, (check, inCheck) => {
    checkReferences(check, scope, inCheck, service);
    checkProbe(check, service, inCheck);
    checkOutcome(check, service, inCheck);
  });
  warnOfConsulSettings(service, report);
}

function checkReferences(own: Service | ServiceCheck, scope: Scope, report: Report, service?: Service): void {
  const { TaskName, AddressMode, PortLabel } = own;
  if (TaskName !== "" && TaskName !== service?.TaskName && !scope.taskNames.has(TaskName)) {
    report.error("TaskName", `the group has no task ${quote(TaskName)}`);
  }
  if (AddressMode === "driver" && scope.task === null) report.error("AddressMode", '"driver" is for a task\'s service');
  if (AddressMode.startsWith("alloc") && scope.task !== null) {
    report.error("AddressMode", `"${AddressMode}" is for a group's service`);
  }

  if (PortLabel === "" || isInterpolated(PortLabel) || scope.portLabels.has(PortLabel)) return;
  if (!/^\d+$/.test(PortLabel)) {
    report.error("PortLabel", `no network defines a port ${quote(PortLabel)}`);
  } else if (Number(PortLabel) > 65_535) {
    report.error("PortLabel", "is not a port number");
  } else if (scope.task !== null && AddressMode !== "driver" && (service ?? (own as Service)).Address === "") {
    report.error("PortLabel", 'a port number needs AddressMode "driver"; otherwise use a port\'s label');
  }
}

function checkProbe(check: ServiceCheck, service: Service, report: Report): void {
  if (check.Interval < MIN_CHECK_TIME_NS) report.error("Interval", atLeast(MIN_CHECK_TIME_NS));
  if (check.Timeout < MIN_CHECK_TIME_NS) report.error("Timeout", atLeast(MIN_CHECK_TIME_NS));
  if (check.Type !== "grpc" && (check.GRPCService || check.GRPCUseTLS)) {
    report.error("Type", 'must be "grpc" to take GRPCService or GRPCUseTLS');
  }

  if (check.Type === "script") {
    if (service.Provider === "nomad") report.error("Type", 'a script check needs Provider "consul"');
    if (check.Command === "") report.error("Command", "is required for a script check");
    if (check.TaskName === "") report.error("TaskName", "a group's script check must name the task that runs it");
    return;
  }
  if (check.PortLabel === "" && service.PortLabel === "") {
    report.error("PortLabel", `a ${check.Type} check needs a port, of its own or from its service`);
  }
  if (check.Type !== "http") return;
  if (check.Path === "") report.error("Path", "is required for an http check");
  if (/^[a-z][a-z\d+.-]*:/i.test(check.Path)) report.error("Path", "must be a path, not a whole URL");
  if (check.Method !== "" && !isInterpolated(check.Method) && !HTTP_TOKEN.test(check.Method)) {
    report.error("Method", `${quote(check.Method)} is not an HTTP method`);
  }
}

function checkOutcome({ CheckRestart, OnUpdate }: ServiceCheck, service: Service, report: Report): void {
  if (service.Provider === "nomad" && OnUpdate === "ignore_warnings") {
    report.error("OnUpdate", '"ignore_warnings" needs Provider "consul"');
  }
  if (CheckRestart === null) return;
  if (OnUpdate === "ignore") report.error("OnUpdate", '"ignore" cannot be combined with CheckRestart');
  if (OnUpdate === "ignore_warnings" && !CheckRestart.IgnoreWarnings) {
    report.error("OnUpdate", '"ignore_warnings" needs CheckRestart.IgnoreWarnings too');
  }
}

function warnOfConsulSettings(service: Service, report: Report): void {
  const isSet = {
    Cluster: service.Cluster !== "default",
    EnableTagOverride: service.EnableTagOverride,
    TaggedAddresses: Object.keys(service.TaggedAddresses).length > 0,
    Weights: service.Weights !== null,
    Identity: service.Identity !== null,
  };
  for (const [field, set] of Object.entries(isSet)) {
    if (set) report.warn(field, "has no effect: services are kept in Drover's own catalogue, not in Consul");
  }
}
