import { createHash } from "node:crypto";
import { messageOf } from "../../model/error-message.ts";
import type { Service, ServiceCheck } from "../../model/job/job.ts";
import { secretsNamedIn } from "../../model/job/secrets.ts";
import { isListed, sidecarPortLabel, sidecarsOf, takesCalls } from "../../model/job/sidecars.ts";
import type { CheckResult, ServiceInstance } from "../../model/protocol/report.ts";
import { interpolateDeep } from "../environment/interpolate.ts";
import { type CheckListener, CheckRunner } from "./check-runner.ts";
import { type Addressing, type Endpoint, resolveEndpoint } from "./endpoint.ts";
import type { CheckTarget } from "./probes.ts";
import { RestartMarks } from "./restart-marks.ts";

// The region refuses a whole report that holds anything larger.
const MAX_NAME_LENGTH = 512;
const MAX_TAGS = 256;
const MAX_TAG_LENGTH = 2048;
const MAX_META_LENGTH = 4096;

/** The services of one task, or of the group, and all that is needed to fill them in. */
export interface ServiceScope {
  readonly allocId: string;
  readonly group: string;
  /** "" for the group's services. */
  readonly task: string;
  readonly services: readonly Service[];
  readonly canary: boolean;
  readonly addressing: Addressing;
  interpolate(text: string): string;
  /** A `${secret...}` that is left after that must not be published as it is. */
  readonly hasSecrets?: boolean;
  /** Nothing serves it for now, so it is neither up nor checked. */
  isAway(service: Service): boolean;
  /** A task behind it runs, so its sidecar is worth calling. */
  isServed?(service: Service): boolean;
}

export interface ServiceListener extends CheckListener {
  /** A service cannot be registered. */
  rejected(message: string): void;
}

interface Registration {
  readonly instance: Omit<ServiceInstance, "healthy" | "warning" | "restart">;
  readonly checks: readonly CheckRunner[];
}

function instanceOf({ instance, checks }: Registration): ServiceInstance {
  return {
    ...instance,
    healthy: checks.every((check) => check.passing),
    warning: checks.some((check) => check.warning) && checks.every((check) => check.passing || check.warning),
    restart: null,
  };
}

/** Keeps the registrations and running checks of one scope in step with the job. */
export class ServiceSet {
  readonly #listener: ServiceListener;
  readonly #marks: RestartMarks;
  #registered = false;
  #registrations: Registration[] = [];
  #runners = new Map<string, CheckRunner>();
  #rejections = new Set<string>();

  constructor(listener: ServiceListener) {
    const changed = (): void => {
      this.#settleMarks();
      listener.changed();
    };
    this.#listener = { ...listener, changed };
    this.#marks = new RestartMarks(() => listener.changed());
  }

  services(): ServiceInstance[] {
    return this.#marks.applyTo(this.#registrations.map(instanceOf));
  }

  checks(): CheckResult[] {
    return [...this.#runners.values()].map((runner) => runner.result);
  }

  /** Checks that are among `previous` begin with the status they have there. */
  register(scope: ServiceScope, previous: readonly CheckResult[]): void {
    this.#registered = true;
    const before = JSON.stringify([this.services(), [...this.#runners.keys()]]);
    const runners = new Map<string, CheckRunner>();
    const rejections = new Set<string>();
    const services = servicesById(scope);
    this.#registrations = [];
    for (const [id, service] of services) {
      if (scope.isAway(service)) continue;
      const [missing] = scope.hasSecrets ? secretsNamedIn(service) : [];
      if (missing !== undefined) {
        rejections.add(`Service "${service.Name}" cannot be registered: there is no ${missing}`);
        continue;
      }
      const checks = service.Checks.map((check) => {
        const runner = this.#runnerFor(id, service, check, scope, previous, runners);
        runners.set(runner.result.id, runner);
        return runner;
      });
      try {
        const instances = [describe(id, service, scope), ...describeSidecar(id, service, scope)];
        this.#registrations.push(...instances.map((instance) => ({ instance, checks })));
      } catch (error) {
        rejections.add(`Service "${service.Name}" cannot be registered: ${messageOf(error)}`);
      }
    }
    for (const [id, runner] of this.#runners) if (!runners.has(id)) runner.stop();
    this.#runners = runners;
    for (const message of rejections) if (!this.#rejections.has(message)) this.#listener.rejected(message);
    this.#rejections = rejections;
    this.#marks.retain(instanceIds(services));
    if (JSON.stringify([this.services(), [...runners.keys()]]) !== before) this.#listener.changed();
  }

  /** A check that has not changed keeps running, and keeps its status. */
  update(scope: ServiceScope): void {
    if (this.#registered) this.register(scope, []);
  }

  /** After a task has started: probe at once, and count `check_restart`'s grace from now. */
  restartChecks(): void {
    for (const runner of this.#runners.values()) runner.start();
  }

  /** Call before the services go away for a deliberate restart. */
  markRestarting(): void {
    this.#marks.add(this.services());
  }

  /** Carries on with the marks that an earlier agent last reported. */
  resumeMarks(scope: ServiceScope, lastReported: readonly ServiceInstance[]): void {
    const own = instanceIds(servicesById(scope));
    this.#marks.add(lastReported.filter(({ id, restart }) => restart && own.has(id)));
  }

  /** Instances that are not as well as before by then are shown as they are. */
  expireMarksIn(ms: number): void {
    this.#marks.expireIn(ms);
  }

  deregister(): void {
    this.#registered = false;
    this.#marks.retain(new Set());
    if (this.#registrations.length === 0 && this.#runners.size === 0) return;
    for (const runner of this.#runners.values()) runner.stop();
    this.#runners.clear();
    this.#registrations = [];
    this.#listener.changed();
  }

  #settleMarks(): void {
    for (const registration of this.#registrations) {
      const isConfirmed = registration.checks.every(({ confirmed }) => confirmed);
      this.#marks.settle(instanceOf(registration), isConfirmed);
    }
  }

  #runnerFor(
    serviceId: string,
    service: Service,
    check: ServiceCheck,
    scope: ServiceScope,
    previous: readonly CheckResult[],
    chosen: ReadonlyMap<string, CheckRunner>,
  ): CheckRunner {
    const target: CheckTarget = { check, provider: service.Provider, endpoint: checkEndpoint(service, check, scope) };
    const id = createHash("sha256")
      .update(JSON.stringify([scope.allocId, serviceId, target]))
      .digest("hex")
      .slice(0, 32);
    const existing = chosen.get(id) ?? this.#runners.get(id);
    if (existing) return existing;
    const identity = { id, name: shorten(check.Name), service: shorten(service.Name), task: scope.task };
    const lastReported = previous.find((result) => result.id === id);
    const runner = new CheckRunner(identity, target, this.#listener, lastReported);
    runner.start();
    return runner;
  }
}

function shorten(name: string): string {
  return name.slice(0, MAX_NAME_LENGTH);
}

function servicesById({ services, task, group, interpolate }: ServiceScope): Map<string, Service> {
  const byId = new Map<string, Service>();
  for (const written of services) {
    const service = interpolateDeep(written, interpolate);
    const base = `${task || `group-${group}`}-${service.Name}-${service.PortLabel}`.slice(0, MAX_NAME_LENGTH - 8);
    let id = base;
    for (let copy = 2; byId.has(id); copy++) id = `${base}-${copy}`;
    byId.set(id, service);
  }
  return byId;
}

function describe(id: string, service: Service, scope: ServiceScope): Registration["instance"] {
  const { canary, addressing } = scope;
  const request = { mode: service.AddressMode, portLabel: service.PortLabel, address: service.Address };
  const endpoint = resolveEndpoint(request, addressing);
  const tags = canary && service.CanaryTags.length > 0 ? service.CanaryTags : service.Tags;
  const meta = canary && Object.keys(service.CanaryMeta).length > 0 ? service.CanaryMeta : service.Meta;
  if (tags.length > MAX_TAGS) throw new Error(`it has more than ${MAX_TAGS} tags`);
  requireShort("a tag", tags, MAX_TAG_LENGTH);
  requireShort("a meta value", Object.values(meta), MAX_META_LENGTH);
  requireShort("a name or address", [service.Name, endpoint.address, ...Object.keys(meta)], MAX_NAME_LENGTH);
  return { id, name: service.Name, provider: service.Provider, tags, meta, ...endpoint, ...sidecarOf(service, scope) };
}

/** Under Consul's name for it, and as well as its service is. */
function describeSidecar(id: string, service: Service, scope: ServiceScope): Registration["instance"][] {
  const [sidecar] = sidecarsOf({ Services: [service] });
  if (!sidecar || !isListed(sidecar)) return [];
  const own = { Tags: sidecar.Tags, Meta: sidecar.Meta, CanaryTags: [], CanaryMeta: {}, Connect: undefined };
  const PortLabel = takesCalls(sidecar) ? sidecarPortLabel(sidecar) : "";
  const where = { PortLabel, AddressMode: "host", Address: "" } as const;
  return [describe(sidecarId(id), { ...service, ...own, ...where, Name: `${service.Name}-sidecar-proxy` }, scope)];
}

/** It takes no more than the room that `servicesById` leaves. */
function sidecarId(serviceId: string): string {
  return `${serviceId}+sc`;
}

function instanceIds(services: ReadonlyMap<string, Service>): Set<string> {
  return new Set([...services.keys()].flatMap((id) => [id, sidecarId(id)]));
}

function sidecarOf(service: Service, scope: ServiceScope): Pick<ServiceInstance, "sidecar"> {
  const [sidecar] = sidecarsOf({ Services: [service] });
  if (!sidecar || !takesCalls(sidecar) || !scope.isServed?.(service)) return {};
  return {
    sidecar: resolveEndpoint({ mode: "host", portLabel: sidecarPortLabel(sidecar), address: "" }, scope.addressing),
  };
}

function requireShort(what: string, texts: readonly string[], maxLength: number): void {
  if (texts.some((text) => text.length > maxLength)) throw new Error(`${what} is over ${maxLength} characters long`);
}

/** A check goes to the host's address unless it says otherwise, whatever the service's `address_mode`. */
function checkEndpoint(service: Service, check: ServiceCheck, { addressing }: ServiceScope): Endpoint | string {
  const portLabel = check.PortLabel || service.PortLabel;
  const address = check.AddressMode === "" ? service.Address : "";
  try {
    return resolveEndpoint({ mode: check.AddressMode || "host", portLabel, address }, addressing);
  } catch (error) {
    return messageOf(error);
  }
}
