import { type DockerConfig, parseDockerConfig } from "../../../model/job/drivers/docker.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { AgentConfig } from "../../config.ts";
import type { AllocNetwork, AllocSpec, SavedHandle, TaskProcess, TaskSpec } from "../driver.ts";
import { checkConsent } from "./consent.ts";
import { ContainerProcess } from "./container-process.ts";
import { type ContainerContext, containerName, containerSpec } from "./container-spec.ts";
import {
  AGENT_LABEL,
  ALLOC_LABEL,
  createContainer,
  inspectContainer,
  removeContainer,
  startContainer,
} from "./containers.ts";
import type { Engine } from "./engine.ts";
import { GroupNetwork, hasOwnNetwork } from "./group-network.ts";
import { ensureImage, stopSignalOf } from "./images.ts";
import { MountGuard, unpauseContainer } from "./mount-guard.ts";
import { engineSees } from "./mount-probe.ts";
import { planMounts } from "./mounts.ts";

/** Starts containers and finds them again. */
export class Launcher {
  readonly #engine: Engine;
  readonly #config: AgentConfig;
  readonly #networks = new Map<string, GroupNetwork>();
  readonly #guards = new Map<string, MountGuard>();
  #hasSeenMount = false;

  constructor(engine: Engine, config: AgentConfig) {
    this.#engine = engine;
    this.#config = config;
  }

  prepare(spec: TaskSpec, signal: AbortSignal): Promise<void> {
    return this.#pull(spec, parseDockerConfig(spec.config), signal);
  }

  /** A no is not remembered, as it may come of a passing fault. */
  async seesMount(folder: string, allocId: string): Promise<boolean> {
    if (this.#hasSeenMount) return true;
    const labels = { [AGENT_LABEL]: this.#config.dataDir, [ALLOC_LABEL]: allocId };
    const isSeen = await engineSees(this.#engine, folder, `drover.probe.${allocId}`, labels);
    this.#hasSeenMount ||= isSeen;
    return isSeen;
  }

  async setUpNetwork(spec: AllocSpec, signal: AbortSignal): Promise<AllocNetwork | null> {
    if (!hasOwnNetwork(spec)) return null;
    const network = this.#networkOf(spec);
    await network.ensureContainer(spec, signal);
    return network;
  }

  forget(allocId: string): void {
    this.#guards.delete(allocId);
    this.#networks.delete(allocId);
  }

  async start(spec: TaskSpec, save: (handle: SavedHandle) => void, signal: AbortSignal): Promise<TaskProcess> {
    const engine = this.#engine;
    const { docker: settings, dataDir } = this.#config;
    const config = parseDockerConfig(spec.config);
    checkConsent(config, settings, spec.alloc.assignment.id);
    await this.#checkRuntime(config.runtime);
    await this.#pull(spec, config, signal);
    const stopSignal = await stopSignalOf(engine, config);
    const networkContainer = await this.#networkContainerFor(spec.alloc, config, signal);

    const guard = this.#guardOf(spec.alloc);
    const details = await guard.start(
      () => planMounts(spec, config, settings),
      async (mounts) => {
        for (const body of mounts.namedVolumes) await engine.call("POST", "/volumes/create", { body });
        signal.throwIfAborted();
        const body = containerSpec(spec, config, { dataDir, mounts, networkContainer, stopSignal });
        const containerId = await createContainer(engine, containerName(spec), body);
        try {
          save({ containerId, portMap: JSON.stringify(config.port_map) });
          return await startContainer(engine, containerId);
        } catch (error) {
          await removeContainer(engine, containerId).catch(() => {});
          throw error;
        }
      },
    );
    return new ContainerProcess(engine, details, spec, config.port_map, guard);
  }

  async recover(spec: TaskSpec, { containerId, portMap }: SavedHandle): Promise<TaskProcess | null> {
    // The agent may have ended while it started another of the group's containers.
    await unpauseContainer(this.#engine, String(containerId));
    const details = await inspectContainer(this.#engine, String(containerId));
    // The agent ended between making the container and starting it. The next start replaces it.
    if (details === null || details.State.Status === "created") return null;
    return new ContainerProcess(this.#engine, details, spec, JSON.parse(String(portMap)), this.#guardOf(spec.alloc));
  }

  #pull(spec: TaskSpec, config: DockerConfig, signal: AbortSignal): Promise<void> {
    const tell = (message: string): void => spec.emit({ type: "Driver", message, details: { image: config.image } });
    return ensureImage(this.#engine, config, tell, signal);
  }

  #guardOf({ assignment }: AllocSpec): MountGuard {
    const guard = this.#guards.get(assignment.id) ?? new MountGuard(this.#engine, assignment.id);
    this.#guards.set(assignment.id, guard);
    return guard;
  }

  #networkOf({ assignment }: AllocSpec): GroupNetwork {
    const network = this.#networks.get(assignment.id) ?? new GroupNetwork(this.#engine, this.#config.dataDir);
    this.#networks.set(assignment.id, network);
    return network;
  }

  /** A task with its own `network_mode` stays out of its group's network. */
  async #networkContainerFor(
    spec: AllocSpec,
    config: DockerConfig,
    signal: AbortSignal,
  ): Promise<ContainerContext["networkContainer"]> {
    if (!hasOwnNetwork(spec) || config.network_mode !== "") return null;
    if (config.network_aliases.length > 0 || config.ipv4_address !== "") {
      throw new Refusal(400, "network_aliases and ipv4_address need a network_mode");
    }
    if (Object.keys(config.port_map).length > 0) {
      throw new Refusal(400, "port_map cannot map a port of the group's own network; set the port's `to`");
    }
    const networkContainer = await this.#networkOf(spec).ensureContainer(spec, signal);
    // Docker passes the network container's hostname on and refuses another. Podman does neither.
    const { isPodman } = await this.#engine.version();
    return { id: networkContainer.Id, hostname: isPodman ? networkContainer.Config.Hostname : "" };
  }

  /** Podman's API takes any runtime's name and uses its own, which would run a task outside the sandbox it asked for. */
  async #checkRuntime(runtime: string): Promise<void> {
    if (runtime === "" || !(await this.#engine.version()).isPodman) return;
    const { DefaultRuntime } = await this.#engine.call<{ DefaultRuntime: string }>("GET", "/info");
    if (runtime === DefaultRuntime) return;
    throw new Refusal(400, `runtime "${runtime}" is not available: this Podman runs everything with ${DefaultRuntime}`);
  }
}
