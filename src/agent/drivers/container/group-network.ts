import type { AllocatedPort } from "../../../model/allocation.ts";
import { type ContainerNaming, parseNaming, parsePortLabels } from "../../../model/job/drivers/container.ts";
import type { Task } from "../../../model/job/job.ts";
import { Refusal } from "../../../model/refusal.ts";
import { interpolateDeep } from "../../environment/interpolate.ts";
import type { AllocNetwork, AllocSpec } from "../driver.ts";
import {
  AGENT_LABEL,
  ALLOC_LABEL,
  addressesOf,
  type ContainerDetails,
  createContainer,
  inspectContainer,
  isProcessOf,
  startContainer,
} from "./containers.ts";
import type { Engine } from "./engine.ts";
import { nodeNameservers, sharesNetwork } from "./nameserver.ts";
import { ensurePauseImage, PAUSE_PROGRAM } from "./pause-image.ts";
import { publish } from "./ports.ts";
import type { Site } from "./site.ts";

/** These modes give a container no place of its own at which to take a port. */
const WITHOUT_PORTS = /^(none$|container:|task:)/;

function containersOf({ group }: AllocSpec): Task[] {
  return group.Tasks.filter(({ Driver }) => Driver === "docker" || Driver === "podman");
}

/** A task with its own `network_mode` stays out of its group's network. */
function membersOf(spec: AllocSpec): Task[] {
  return containersOf(spec).filter(({ Config }) => !Config.network_mode);
}

/** A task that stays out takes its ports itself, and only one container can have each. */
function portsOfMembers(spec: AllocSpec): AllocatedPort[] {
  const fill = <Value>(value: Value): Value => interpolateDeep(value, (text) => spec.interpolate(text));
  const outsiders = containersOf(spec).filter(
    ({ Config: { network_mode } }) => network_mode && !WITHOUT_PORTS.test(fill(`${network_mode}`)),
  );
  const labels = outsiders.flatMap(({ Driver, Config }) => parsePortLabels(Driver, fill(Config)));
  return spec.assignment.ports.filter(({ label, task }) =>
    task === undefined ? !labels.includes(label) : !outsiders.some(({ Name }) => Name === task),
  );
}

/** Whether the group has a namespace of its own, for this site to hold. */
export function holdsNetwork({ driver }: Site, spec: AllocSpec): boolean {
  if ((spec.group.Networks[0]?.Mode ?? "host") === "host") return false;
  const drivers = new Set(membersOf(spec).map(({ Driver }) => Driver));
  if (drivers.size > 1) throw new Refusal(400, "docker and podman tasks cannot share their group's network");
  return drivers.size === 0 || drivers.has(driver);
}

/** The namespace of a group in `bridge` or `none` mode. An idle container holds it, and each task joins that one. */
export class GroupNetwork implements AllocNetwork {
  readonly #engine: Engine;
  readonly #dataDir: string;
  #container: ContainerDetails | null = null;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(engine: Engine, dataDir: string) {
    this.#engine = engine;
    this.#dataDir = dataDir;
  }

  get address(): string | null {
    return (this.#container && addressesOf(this.#container).ipv4) || null;
  }

  get ipv6Address(): string {
    return this.#container ? addressesOf(this.#container).ipv6 : "";
  }

  get isElsewhere(): boolean {
    return !sharesNetwork(this.#engine);
  }

  async namespacePath(spec: AllocSpec, signal: AbortSignal): Promise<string> {
    const { Id, State } = await this.ensureContainer(spec, signal);
    if (isProcessOf(Id, State.Pid)) return `/proc/${State.Pid}/ns/net`;
    throw new Refusal(
      400,
      "a process cannot join the group's network, as the agent does not see the engine's processes",
    );
  }

  /** Runs before every task's start, since a reboot or a restart of the engine ends the network container too. */
  ensureContainer(spec: AllocSpec, signal: AbortSignal): Promise<ContainerDetails> {
    const container = this.#queue.then(() => this.#findOrStart(spec, signal));
    this.#queue = container.catch(() => {});
    return container;
  }

  async #findOrStart(spec: AllocSpec, signal: AbortSignal): Promise<ContainerDetails> {
    const name = `drover.network.${spec.assignment.id}`;
    const found = await inspectContainer(this.#engine, name);
    if (found?.State.Running) {
      this.#container = found;
    } else {
      const id = found?.Id ?? (await createContainer(this.#engine, name, await this.#containerSpec(spec, signal)));
      this.#container = await startContainer(this.#engine, id);
    }
    return this.#container;
  }

  /** One namespace has one hostname, resolver and hosts file, so the tasks' settings are added to the group's. */
  async #containerSpec(spec: AllocSpec, signal: AbortSignal): Promise<object> {
    const fill = <Value>(value: Value): Value => interpolateDeep(value, (text) => spec.interpolate(text));
    const { Mode, Hostname, DNS } = fill(spec.group.Networks[0]) ?? {};
    const naming = membersOf(spec).map(({ Driver, Config }) => parseNaming(Driver, fill(Config)));
    const merge = (option: Exclude<keyof ContainerNaming, "hostname">, groups: string[] = []): string[] => [
      ...new Set([...groups, ...naming.flatMap((task) => task[option])]),
    ];
    const servers = merge("dns_servers", DNS?.Servers);
    const { ExposedPorts, PortBindings } = publish(Mode === "bridge" ? portsOfMembers(spec) : []);
    return {
      Image: await ensurePauseImage(this.#engine, signal),
      Entrypoint: [PAUSE_PROGRAM],
      User: "65534:65534",
      Hostname: Hostname || naming.find(({ hostname }) => hostname !== "")?.hostname,
      Labels: { [AGENT_LABEL]: this.#dataDir, [ALLOC_LABEL]: spec.assignment.id },
      ExposedPorts,
      HostConfig: {
        NetworkMode: Mode,
        PortBindings,
        Dns: servers.length > 0 ? servers : await nodeNameservers(this.#engine, spec, Mode ?? "none"),
        DnsSearch: merge("dns_search_domains", DNS?.Searches),
        DnsOptions: merge("dns_options", DNS?.Options),
        ExtraHosts: merge("extra_hosts"),
        CapDrop: ["ALL"],
        LogConfig: { Type: "none" },
      },
    };
  }
}
