import type { ContainerConfig } from "../../../model/job/drivers/container.ts";
import { parseDockerConfig } from "../../../model/job/drivers/docker.ts";
import { parsePodmanConfig } from "../../../model/job/drivers/podman.ts";
import { Refusal } from "../../../model/refusal.ts";
import { sharedCores } from "../../machine/shared-cores.ts";
import type { AllocNetwork, AllocSpec, SavedHandle, TaskProcess, TaskSpec } from "../driver.ts";
import { checkConsent } from "./consent.ts";
import { hasEndpoint, type NetworkContainer } from "./container-network.ts";
import { ContainerProcess } from "./container-process.ts";
import { containerName, containerSpec } from "./container-spec.ts";
import {
  AGENT_LABEL,
  ALLOC_LABEL,
  createContainer,
  inspectContainer,
  removeContainer,
  startContainer,
} from "./containers.ts";
import { keepOffReservedCores } from "./cores.ts";
import { GroupNetwork, holdsNetwork } from "./group-network.ts";
import { parseImageName } from "./image-name.ts";
import { ImageFetch, platformOf } from "./images.ts";
import { MountGuard, unpauseContainer } from "./mount-guard.ts";
import { engineSees } from "./mount-probe.ts";
import { planMounts } from "./mounts.ts";
import { withNameserver } from "./nameserver.ts";
import { checkCgroupNamespace, checkRuntime } from "./podman-gaps.ts";
import type { PulledImages } from "./pulled-images.ts";
import type { Site } from "./site.ts";

/** A podman task names a sibling whose namespace it joins as `task:NAME`. */
function configOf({ driver }: Site, spec: TaskSpec): ContainerConfig {
  if (driver === "docker") return parseDockerConfig(spec.config);
  const config = parsePodmanConfig(spec.config);
  const resolve = (mode: string): string =>
    mode.replace(/^task:(.+)/s, (_mode, name) => `container:${containerName(name, spec.alloc.assignment.id)}`);
  return { ...config, network_mode: resolve(config.network_mode), ipc_mode: resolve(config.ipc_mode) };
}

/** Starts containers and finds them again. */
export class Launcher {
  readonly #site: Site;
  readonly #images: PulledImages;
  readonly #networks = new Map<string, GroupNetwork>();
  readonly #guards = new Map<string, MountGuard>();
  #hasSeenMount = false;

  constructor(site: Site, images: PulledImages) {
    this.#site = site;
    this.#images = images;
  }

  async prepare(spec: TaskSpec, signal: AbortSignal): Promise<void> {
    const config = configOf(this.#site, spec);
    // An archive may be an artifact, which has not been fetched yet.
    if (config.archive === "") await new ImageFetch(this.#site, this.#images, spec, config).run(signal);
  }

  /** A no is not remembered, as it may come of a passing fault. */
  async seesMount(folder: string, allocId: string): Promise<boolean> {
    if (this.#hasSeenMount) return true;
    const labels = { [AGENT_LABEL]: this.#site.dataDir, [ALLOC_LABEL]: allocId };
    const isSeen = await engineSees(this.#site.engine, folder, `drover.probe.${allocId}`, labels);
    this.#hasSeenMount ||= isSeen;
    return isSeen;
  }

  async setUp(spec: AllocSpec, signal: AbortSignal): Promise<AllocNetwork | null> {
    for (const { Driver, Config } of spec.group.Tasks) {
      // An image that is missing, or whose name only the task can resolve, is dealt with when the task starts.
      if (Driver === this.#site.driver) await this.#reserveImage(spec, String(Config.image)).catch(() => {});
    }
    if (!holdsNetwork(this.#site, spec)) return null;
    const network = this.#networkOf(spec);
    await network.ensureContainer(spec, signal);
    return network;
  }

  forget(allocId: string): void {
    this.#guards.delete(allocId);
    this.#networks.delete(allocId);
  }

  async start(spec: TaskSpec, save: (handle: SavedHandle) => void, signal: AbortSignal): Promise<TaskProcess> {
    const { engine, settings, dataDir } = this.#site;
    const allocId = spec.alloc.assignment.id;
    const config = configOf(this.#site, spec);
    checkConsent(config, settings, allocId);
    await checkRuntime(engine, config);
    const image = await new ImageFetch(this.#site, this.#images, spec, config).run(signal);
    const networkContainer = await this.#networkContainerFor(spec.alloc, config, signal);
    const resolving = networkContainer ? config : await withNameserver(engine, spec.alloc, config);
    const shared = sharedCores.current;
    const context = { dataDir, settings, engine: await engine.version(), image, networkContainer, sharedCores: shared };
    const options = { attempts: config.container_exists_attempts, platform: await platformOf(engine, config) };
    const addressing = { portMap: JSON.stringify(config.port_map), advertisesIpv6: config.advertise_ipv6_address };

    const guard = this.#guardOf(spec.alloc);
    const details = await guard.start(
      () => planMounts(spec, config, settings),
      async (mounts) => {
        for (const body of mounts.namedVolumes) await engine.call("POST", "/volumes/create", { body });
        signal.throwIfAborted();
        const body = containerSpec(spec, resolving, { ...context, mounts });
        const containerId = await createContainer(engine, containerName(spec.task.Name, allocId), body, options);
        try {
          await checkCgroupNamespace(engine, containerId, config);
          save({ containerId, ...addressing });
          return await startContainer(engine, containerId);
        } catch (error) {
          await removeContainer(engine, containerId).catch(() => {});
          throw error;
        }
      },
    );
    const process = new ContainerProcess(this.#site, details, spec, addressing, guard);
    keepOffReservedCores(engine, spec, { id: details.Id, process, shared });
    if (config.advertise_ipv6_address && process.wasRunning && !process.advertisesAddress) {
      spec.emit({ type: "Driver", message: "The container has no IPv6 address, so its services have the host's" });
    }
    return process;
  }

  async recover(spec: TaskSpec, handle: SavedHandle): Promise<TaskProcess | null> {
    const { engine } = this.#site;
    const containerId = String(handle.containerId);
    // The agent may have ended while it started another of the group's containers.
    await unpauseContainer(engine, containerId);
    const details = await inspectContainer(engine, containerId);
    // The agent ended between making the container and starting it. The next start replaces it.
    if (details === null || details.State.Status === "created") return null;
    const process = new ContainerProcess(this.#site, details, spec, handle, this.#guardOf(spec.alloc));
    keepOffReservedCores(engine, spec, { id: containerId, process, shared: null });
    return process;
  }

  async #reserveImage(spec: AllocSpec, written: string): Promise<void> {
    const { full } = parseImageName(spec.interpolate(written).replace(/^docker:\/\//, ""));
    await this.#images.reserve(spec.assignment.id, full);
  }

  #guardOf({ assignment }: AllocSpec): MountGuard {
    const guard = this.#guards.get(assignment.id) ?? new MountGuard(this.#site.engine, assignment.id);
    this.#guards.set(assignment.id, guard);
    return guard;
  }

  #networkOf({ assignment }: AllocSpec): GroupNetwork {
    const network = this.#networks.get(assignment.id) ?? new GroupNetwork(this.#site.engine, this.#site.dataDir);
    this.#networks.set(assignment.id, network);
    return network;
  }

  /** A task with its own `network_mode` stays out of its group's network. */
  async #networkContainerFor(
    spec: AllocSpec,
    config: ContainerConfig,
    signal: AbortSignal,
  ): Promise<NetworkContainer | null> {
    if (!holdsNetwork(this.#site, spec) || config.network_mode !== "") return null;
    if (hasEndpoint(config)) {
      throw new Refusal(400, "aliases and fixed addresses need a network_mode in a group with its own network");
    }
    if (Object.keys(config.port_map).length > 0) {
      throw new Refusal(400, "port_map cannot map a port of the group's own network; set the port's `to`");
    }
    const networkContainer = await this.#networkOf(spec).ensureContainer(spec, signal);
    // Docker passes the network container's hostname on and refuses another. Podman does neither.
    const { isPodman } = await this.#site.engine.version();
    return { id: networkContainer.Id, hostname: isPodman ? networkContainer.Config.Hostname : "" };
  }
}
