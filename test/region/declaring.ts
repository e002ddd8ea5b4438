// What an agent declares, for tests that step the region by hand.

export function declared(alloc, outcome, presence = undefined) {
  const { id, namespace, jobId, group, index, versionId, createIndex, createdAtMs } = alloc;
  const held = presence && {
    hasExited: false,
    jobVersion: 1,
    revision: 1,
    ports: [],
    cores: {},
    diskBytes: null,
    hasSlotDisk: true,
    ...presence,
  };
  return {
    id,
    namespace,
    jobId,
    group,
    index,
    versionId,
    createIndex,
    createdAtMs,
    outcome,
    retries: alloc.retries?.length,
    diskReceived: true,
    presence: held,
  };
}

export function declare(world, name, restoreId, allocations = [], job = null) {
  world.do("declareAllocations", { nodeId: world.node(name).id, restoreId, isLast: true, allocations, job });
}
