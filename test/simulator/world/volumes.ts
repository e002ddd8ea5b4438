import { ACCESS_MODES } from "../../../src/model/protocol/volumes.ts";
import { SECOND_MS } from "./clock.ts";
import type { Operator } from "./operator.ts";
import type { Storage } from "./store.ts";
import type { Theme, World } from "./world.ts";

/** What the operator leans towards while nodes have dynamic volumes. */
export const VOLUMES_THEME: Theme = {
  traits: ["vault", "vault", "vault", "priority", "driver"],
  deeds: [
    "drain",
    "configure",
    "stopAllocation",
    "stopAllocation",
    "stopJob",
    "scaleJob",
    "addJob",
    "cutOff",
    "restoreAfterWork",
  ],
  types: ["service", "service", "service", "batch", "system"],
};

/** An operator who creates and deletes volumes and claims, on nodes of which some limit their allocations. */
export class Volumes {
  readonly #world: World;
  readonly #operator: Operator;
  readonly #storage: () => Storage;

  constructor(world: World, operator: Operator, storage: () => Storage) {
    this.#world = world;
    this.#operator = operator;
    this.#storage = storage;
  }

  open() {
    const { random, clock } = this.#world;
    for (const agent of this.#operator.agents) {
      const { capacity } = agent.fingerprint;
      agent.fingerprint = {
        ...agent.fingerprint,
        attributes: { "plugins.host_volume.mkdir.version": "0.0.1" },
        capacity: random.chance(0.3) ? { ...capacity, allocations: random.between(1, 4) } : capacity,
      };
      if (random.chance(0.8)) clock.after(random.between(1, 5) * SECOND_MS, () => this.#create(agent.fingerprint.id));
    }
  }

  act() {
    const { random } = this.#world;
    const operator = this.#operator;
    const volume = random.pick(this.#storage().records("volume"));
    const claim = random.pick(this.#storage().records("volumeClaim"));
    if (random.chance(0.2)) this.#create("");
    if (volume && random.chance(0.08)) {
      void operator.command("deleteVolume", { id: volume.id, namespace: volume.namespace, force: random.chance(0.3) });
    }
    if (random.chance(0.5)) this.#deleteUnderStopping();
    if (claim && random.chance(0.1)) void operator.command("deleteVolumeClaim", { id: claim.id });
  }

  #deleteUnderStopping() {
    const stopping = this.#storage()
      .records("allocation")
      .filter(({ desired, exitedAtMs }) => desired !== "run" && !exitedAtMs);
    const nodeId = this.#world.random.pick(stopping.filter(({ reported }) => reported === "running"))?.nodeId;
    const volume = this.#storage()
      .records("volume")
      .find((each) => each.nodeId === nodeId);
    if (volume) void this.#operator.command("deleteVolume", { id: volume.id, namespace: "default", force: false });
  }

  #create(nodeId: string) {
    const modes = ACCESS_MODES.filter(() => this.#world.random.chance(0.9));
    const volume = {
      ...{ id: "", namespace: "default", name: "vault", pluginId: "mkdir", nodeId, pool: "", constraints: [] },
      ...{ parameters: {}, capacityMinBytes: 0, capacityMaxBytes: 0, capacityBytes: 0, hostPath: "" },
      capabilities: modes.map((accessMode) => ({ accessMode, attachmentMode: "file-system" }) as const),
    };
    void this.#operator.command("putVolume", { volume, region: "global", deniedPools: [] });
  }
}
