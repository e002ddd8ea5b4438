import type { VolumeOrder, VolumeReport } from "../../../src/model/protocol/volumes.ts";
import type { ControlPlane } from "./control-plane.ts";
import type { World } from "./world.ts";

interface Machine {
  readonly state: string;
  readonly fingerprint: { readonly id: string };
}

/** The volumes that one machine really has. It deletes one on an order alone, without a look at what runs. */
export class Shed {
  readonly volumes = new Map<string, VolumeReport>();
  readonly #world: World;
  readonly #plane: ControlPlane;
  readonly #agent: Machine;
  #orders: readonly VolumeOrder[] = [];
  #isBehind = false;
  isBusy = false;

  constructor(world: World, plane: ControlPlane, agent: Machine) {
    this.#world = world;
    this.#plane = plane;
    this.#agent = agent;
  }

  obey(orders: readonly VolumeOrder[], deletes: (order: VolumeOrder) => void) {
    for (const order of orders.filter(({ state }) => state === "deleting")) {
      if (order.revision <= (this.volumes.get(order.id)?.revision ?? Infinity)) continue;
      deletes(order);
      this.volumes.delete(order.id);
    }
    for (const order of orders.filter(({ state }) => state === "pending")) {
      if (!this.volumes.has(order.id)) this.volumes.set(order.id, { ...order, hostPath: "/vault", state: "ready" });
    }
    this.#orders = orders;
    this.#isBehind = true;
    if (!this.isBusy) void this.#keepReporting();
  }

  #reports(): VolumeReport[] {
    const isUnlisted = ({ id }: VolumeReport) => !this.#orders.some((order) => order.id === id);
    const unlisted = [...this.volumes.values()].filter(isUnlisted).map((volume) => ({ ...volume, isUnlisted: true }));
    const differing = this.#orders.flatMap((order): VolumeReport[] => {
      const held = this.volumes.get(order.id);
      const absent = { ...order, state: order.state === "deleting" ? "gone" : "unavailable" } as const;
      const report = held ? { ...held, revision: Math.max(held.revision, order.revision) } : absent;
      return report.state === order.state ? [] : [report];
    });
    return [...differing, ...unlisted].sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  async #keepReporting() {
    const { clock, random } = this.#world;
    this.isBusy = true;
    while (this.#isBehind) {
      await clock.sleep(random.between(5, 2000));
      if (this.#agent.state !== "up") continue;
      this.#isBehind = false;
      for (const report of this.#reports()) {
        const input = { nodeId: this.#agent.fingerprint.id, report };
        const reply = await this.#plane.send((engine) => engine.execute("reportVolume", input));
        if (reply?.ok) this.#world.count(`volumes reported ${report.isUnlisted ? "unlisted" : report.state}`);
        else if (reply?.status !== 409) this.#isBehind = true;
      }
    }
    this.isBusy = false;
  }
}
