// Host volumes for a `World`.
import { ordersFor } from "../../src/region/core/assignments.ts";
import type { World } from "./world.ts";

export const KEEPS_VOLUMES = { attributes: { "plugins.host_volume.mkdir.version": "0.0.1" } };

export const SHARED = "single-node-writer";
export const SINGLE = "single-node-single-writer";
export const READER = "single-node-reader-only";

/** Orders a volume. No agent has acted yet. */
export function orderVolume(world: World, { node = "", modes = [SHARED, SINGLE], deniedPools = [], ...fields } = {}) {
  const volume = {
    ...{ id: "", namespace: "default", name: "data", pluginId: "mkdir", pool: "", constraints: [], parameters: {} },
    ...{ capacityMinBytes: 0, capacityMaxBytes: 0, capacityBytes: 0, hostPath: "" },
    nodeId: node && world.node(node).id,
    capabilities: modes.map((accessMode) => ({ accessMode, attachmentMode: "file-system" })),
    ...fields,
  };
  return world.do("putVolume", { volume, region: "global", deniedPools });
}

export function volumeOrders(world: World, name: string) {
  return ordersFor(world.core.state, world.node(name), { known: {}, nodeRevision: 0, watches: {} }, world.nowMs)
    .volumes;
}

/** The node does what it is told about its volumes. */
export function obeyVolumes(world: World, name: string) {
  for (const order of volumeOrders(world, name).filter(({ state }) => state === "pending" || state === "deleting")) {
    const report = { ...order, hostPath: `/volumes/${order.id}`, state: order.state === "pending" ? "ready" : "gone" };
    world.do("reportVolume", { nodeId: world.node(name).id, report });
  }
}

export function createVolume(world: World, node: string, fields = {}) {
  const { id } = orderVolume(world, { node, ...fields });
  obeyVolumes(world, node);
  return world.core.state.get("volume", id);
}

export function deleteVolume(world: World, { id, namespace }, force = false) {
  return world.do("deleteVolume", { id, namespace, force });
}

/** A group's fields. */
export function asking(request = {}, more = {}) {
  return { Volumes: { v: { Type: "host", Source: "data", ...request } }, ...more };
}
