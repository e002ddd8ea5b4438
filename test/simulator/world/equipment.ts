import type { DeviceGroup } from "../../../src/model/device.ts";
import type { Operator } from "./operator.ts";
import type { Theme, World } from "./world.ts";

/** What the operator leans towards while nodes have devices. */
export const DEVICES_THEME: Theme = {
  traits: ["devices", "devices", "devices", "cores", "priority", "gang", "timeLimit"],
  deeds: ["drain", "configure", "endTask", "stopAllocation", "addJob", "restoreAfterWork"],
  types: ["service", "service", "batch", "batch", "system"],
};

const MEMORY_BY_MODEL = { small: "16384 MiB", large: "81920 MiB" };

/** Gives the machines GPUs, which then fail, recover and grow in number. */
export class Equipment {
  readonly #world: World;
  readonly #operator: Operator;
  #serial = 0;

  constructor(world: World, operator: Operator) {
    this.#world = world;
    this.#operator = operator;
  }

  open() {
    for (const agent of this.#operator.agents) {
      for (let count = this.#world.random.between(0, 5); count > 0; count--) this.#change(agent, "added");
    }
  }

  act() {
    const { random } = this.#world;
    const agent = random.pick(this.#operator.agents);
    if (agent && random.chance(0.3)) this.#change(agent, random.pick(["added", "failed", "recovered"] as const));
  }

  #change(agent: Operator["agents"][number], how: "added" | "failed" | "recovered") {
    const { random } = this.#world;
    const model = random.pick(["small", "small", "large"] as const);
    const devices: DeviceGroup[] = structuredClone(agent.fingerprint.devices ?? []);
    const instances = devices.find((group) => group.model === model)?.instances;
    const added = { id: `gpu${++this.#serial}` };
    if (!instances) {
      const attributes = { memory: MEMORY_BY_MODEL[model] };
      devices.push({ vendor: "nvidia", type: "gpu", model, attributes, instances: [added] });
    } else if (how === "added") instances.push(added);
    else Object.assign(random.pick(instances) ?? {}, { fault: how === "failed" ? "lost" : undefined });
    this.#world.count(`devices: ${instances ? how : "added"}`);
    this.#world.trace(() => `${agent.fingerprint.name} has ${JSON.stringify(devices)}`);
    agent.fingerprint = { ...agent.fingerprint, devices };
  }
}
