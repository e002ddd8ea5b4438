import { existsSync } from "node:fs";
import { Refusal } from "../../../model/refusal.ts";
import type { AgentConfig } from "../../config.ts";
import type { AllocNetwork, AllocSpec, Driver, DriverFingerprint, SavedHandle } from "../driver.ts";
import { CONTAINER_PATHS } from "./containers.ts";
import { Engine, usualSockets } from "./engine.ts";
import { createEngineDriver, type EngineDriver } from "./engine-driver.ts";

const DEFAULT_SOCKET = "default";

/** A node that was told to run this driver, and has Podman nowhere else, may have it as the docker driver's engine. */
function hostsOf({ podman, docker, drivers }: AgentConfig): string | readonly string[] {
  const usual = usualSockets("podman/podman.sock");
  const isStranded = drivers.includes("podman") && !usual.some(existsSync);
  return podman.host ?? (isStranded ? docker.host : null) ?? usual;
}

/** The first is the default. */
function servicesOf(config: AgentConfig): Map<string, EngineDriver> {
  const { podman: settings, dataDir } = config;
  const serviceAt = (socket: string, hosts: string | readonly string[]): [string, EngineDriver] => [
    socket,
    createEngineDriver({ driver: "podman", name: `podman.${socket}`, engine: new Engine(hosts), settings, dataDir }),
  ];
  const named = Object.entries(settings.sockets);
  if (named.length === 0) return new Map([serviceAt(DEFAULT_SOCKET, hostsOf(config))]);
  named.sort(([a], [b]) => Number(b === DEFAULT_SOCKET) - Number(a === DEFAULT_SOCKET));
  return new Map(named.map(([socket, host]) => serviceAt(socket, host)));
}

function socketIn(config: unknown): string {
  return String(Object(config).socket || DEFAULT_SOCKET);
}

/** A node may have several of Podman's services, as for root and for another user. A task picks one with `socket`. */
export function createPodmanDriver(config: AgentConfig): Driver {
  const services = servicesOf(config);

  function find(socket: string): EngineDriver | undefined {
    return socket === DEFAULT_SOCKET ? [...services.values()][0] : services.get(socket);
  }

  function service(socket: string): EngineDriver {
    const found = find(socket);
    if (found) return found;
    throw new Refusal(400, `this node has no Podman socket "${socket}", only ${[...services.keys()].join(", ")}`);
  }

  /** A name that only a task's own environment resolves could be any. */
  function servicesFor(spec: AllocSpec): EngineDriver[] {
    const tasks = spec.group.Tasks.filter(({ Driver }) => Driver === "podman");
    const named = tasks.map(({ Config }) => find(spec.interpolate(socketIn(Config))));
    return [...new Set(named.flatMap((found) => found ?? [...services.values()]))];
  }

  async function setUpAlloc(spec: AllocSpec, signal: AbortSignal): Promise<AllocNetwork | null> {
    const [first, second] = servicesFor(spec);
    if (second === undefined) return first?.setUpAlloc(spec, signal) ?? null;
    if ((spec.group.Networks[0]?.Mode ?? "host") === "host") return null;
    throw new Refusal(400, "tasks that share their group's network must all name the same Podman socket of this node");
  }

  async function fingerprint(): Promise<DriverFingerprint | null> {
    const found = await Promise.all([...services.values()].map((each) => each.fingerprint()));
    const healthy = [...services.keys()].filter((_socket, index) => found[index]?.healthy);
    const attributes = Object.fromEntries(healthy.map((socket) => [`driver.podman.socket.${socket}`, "true"]));
    const [main = null] = found;
    return main && { ...main, attributes: { ...main.attributes, ...attributes } };
  }

  return {
    fingerprint,
    setUpAlloc,
    paths: () => CONTAINER_PATHS,
    prepare: async (spec, signal) => service(socketIn(spec.config)).prepare(spec, signal),
    seesMount: (folder, allocId) => service(DEFAULT_SOCKET).seesMount(folder, allocId),
    start: async (spec, save, signal) => {
      const socket = socketIn(spec.config);
      return service(socket).start(spec, (handle: SavedHandle) => save({ ...handle, socket }), signal);
    },
    recover: async (spec, handle) => service(socketIn(handle)).recover(spec, handle),
    tearDownAlloc: async (spec) => {
      await Promise.all(servicesFor(spec).map((each) => each.tearDownAlloc(spec)));
    },
  };
}
