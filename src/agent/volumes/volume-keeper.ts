import { existsSync } from "node:fs";
import { agentRoute } from "../../model/protocol/routes.ts";
import type { VolumeOrder, VolumeReport } from "../../model/protocol/volumes.ts";
import { type ControlClient, ControlError } from "../control/client.ts";
import { log } from "../log.ts";
import type { VolumeStore } from "./volume-store.ts";

const RETRY_REPORT_MS = 2000;
const RETRY_RESTORE_MS = 30_000;
const NO_NOTE = "the node has no note of it; create it again with its id, or delete it";

export interface VolumeOwner {
  readonly client: Pick<ControlClient, "post">;
  readonly fingerprint: { readonly id: string };
  /** The id of an allocation on this node that asks for the volume and has not ended, whether or not the region knows it. */
  userOfVolume(namespace: string, name: string): string | undefined;
}

/**
 * Brings each volume to what the latest orders say, and the region to what the node has. Only an order to delete a
 * volume does so: one that the orders leave out is reported, for the region to list again.
 */
export class VolumeKeeper {
  readonly #owner: VolumeOwner;
  readonly #store: VolumeStore;
  /** Null until the region has been heard. */
  #orders: ReadonlyMap<string, VolumeOrder> | null = null;
  /** The outcomes that left no volume, for as long as their orders are listed. */
  readonly #absent = new Map<string, VolumeReport>();
  /** By id, the last of the steps that are under way. Each volume takes one at a time. */
  readonly #steps = new Map<string, Promise<void>>();
  /** The same for the work of plugins alone, which is all that a task has to wait for. */
  readonly #restoring = new Map<string, Promise<void>>();
  readonly #retrying = new Set<string>();
  /** The log has said why. */
  readonly #failing = new Set<string>();

  constructor(owner: VolumeOwner, store: VolumeStore) {
    this.#owner = owner;
    this.#store = store;
    for (const { id } of store.all()) this.#restore(id);
  }

  obey(orders: readonly VolumeOrder[]): void {
    this.#orders = new Map(orders.map((order) => [order.id, order]));
    const ids = [...this.#orders.keys(), ...this.#absent.keys(), ...this.#store.all().map(({ id }) => id)];
    for (const id of new Set(ids)) this.#inTurn(id, () => this.#settle(id));
  }

  /** Undefined if it has no such volume. */
  find(namespace: string, name: string): VolumeReport | undefined {
    const named = this.#store.all().filter((volume) => volume.namespace === namespace && volume.name === name);
    // The region may have given the name of one that it had lost to another.
    return named.find(({ id }) => this.#orders?.has(id)) ?? named.sort((a, b) => b.revision - a.revision)[0];
  }

  /** Rejects if the node has the volume and it cannot be used. After a reboot, a plugin may have to mount it first. */
  async requireUsable(namespace: string, name: string): Promise<void> {
    const found = this.find(namespace, name);
    if (!found) return;
    if (!this.#restoring.has(found.id) && (found.state !== "ready" || !existsSync(found.hostPath))) {
      this.#restore(found.id);
    }
    await this.#restoring.get(found.id);
    const volume = this.#store.get(found.id);
    if (volume?.state !== "ready") throw new Error(`host volume ${name} is unavailable: ${volume?.fault ?? "deleted"}`);
  }

  /** Resolves once nothing is under way. */
  async settled(): Promise<void> {
    while (this.#steps.size > 0) await Promise.all(this.#steps.values());
  }

  #restore(id: string): void {
    const restored = this.#inTurn(id, async () => {
      const volume = this.#store.get(id);
      if (volume) await this.#store.restore(volume);
      this.#restoring.delete(id);
    });
    this.#restoring.set(id, restored);
    this.#inTurn(id, () => this.#settle(id));
  }

  #inTurn(id: string, step: () => Promise<void>): Promise<void> {
    const taken = (this.#steps.get(id) ?? Promise.resolve())
      .then(step)
      .catch((error) => {
        if (!this.#failing.has(id)) log(`cannot settle host volume ${id}, and will keep trying`, error);
        this.#failing.add(id);
        this.#later(id, RETRY_REPORT_MS, () => this.#inTurn(id, () => this.#settle(id)));
      })
      .finally(() => {
        if (this.#steps.get(id) === taken) this.#steps.delete(id);
      });
    this.#steps.set(id, taken);
    return taken;
  }

  #later(id: string, delayMs: number, retry: () => void): void {
    const key = `${id} ${delayMs}`;
    if (this.#retrying.has(key)) return;
    this.#retrying.add(key);
    setTimeout(() => {
      this.#retrying.delete(key);
      retry();
    }, delayMs).unref();
  }

  async #settle(id: string): Promise<void> {
    const order = this.#orders?.get(id);
    if (!order) this.#absent.delete(id);
    let volume = this.#store.get(id) ?? this.#absent.get(id);
    if (order && order.revision > (volume?.revision ?? -1)) {
      volume = await this.#carryOut(order);
      if (this.#store.get(id)) this.#absent.delete(id);
      else this.#absent.set(id, volume);
    }
    if (this.#store.get(id)?.state === "unavailable") this.#later(id, RETRY_RESTORE_MS, () => this.#restore(id));
    if (this.#orders && volume && !(order && agree(order, volume))) await this.#report(volume, !order);
    this.#failing.delete(id);
  }

  async #carryOut(order: VolumeOrder): Promise<VolumeReport> {
    const volume = this.#store.get(order.id);
    if (order.state === "deleting") {
      const user = this.#owner.userOfVolume(order.namespace, order.name);
      if (volume && user) return this.#store.decline(volume, order, `allocation ${user} is still using it`);
      return this.#store.delete(order);
    }
    if (order.state === "pending" || volume) return this.#store.provide(order);
    // To make it again would put an empty volume where the region believes that there is data.
    return { ...order, state: "unavailable", fault: order.fault ?? NO_NOTE };
  }

  async #report(volume: VolumeReport, isUnlisted: boolean): Promise<void> {
    const { client, fingerprint } = this.#owner;
    try {
      await client.post(agentRoute.volume(fingerprint.id), { ...volume, isUnlisted });
    } catch (error) {
      if (!(error instanceof ControlError && [400, 409].includes(error.status))) throw error;
      log(`the region does not take host volume ${volume.name}, whose files stay in ${volume.hostPath}`, error);
    }
  }
}

function agree(order: VolumeOrder, volume: VolumeReport): boolean {
  const fields = ["revision", "state", "fault", "hostPath", "capacityBytes"] as const;
  return fields.every((field) => order[field] === volume[field]);
}
