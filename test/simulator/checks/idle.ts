import { clientStatus } from "../../../src/model/allocation.ts";
import { encode } from "../../../src/model/codec.ts";
import type { JobRecord } from "../../../src/model/job-record.ts";
import type { Node } from "../../../src/model/node.ts";
import { KINDS } from "../../../src/model/records.ts";
import type { Tables } from "../../../src/region/state/tables.ts";
import type { Row, Storage } from "../world/store.ts";
import type { World } from "../world/world.ts";
import * as scene from "./scene.ts";
import { isHeld } from "./silence.ts";
import { claimsAllow } from "./volumes.ts";

/** The record in memory that each row was last found equal to. Both are immutable. */
const equals = new WeakMap<Row, object>();

/** A reload would give exactly what is in memory. */
export function checkReload(world: World, memory: Tables, storage: Storage) {
  const live = storage.live();
  for (const [kind, key, row] of live) {
    const held = memory.get(kind, key);
    if (held && equals.get(row) === held) continue;
    world.demand(held && encode(kind, held) === row.body, "reload", () => `${kind} ${key} differs from what is stored`);
    if (held) equals.set(row, held);
  }
  const heldCount = KINDS.reduce((sum, kind) => sum + memory.count(kind), 0);
  world.demand(heldCount === live.length, "reload", () => `memory holds ${heldCount} records, storage ${live.length}`);
  checkTallies(world, memory);
}

/** What memory counts as records come and go, previews' included, is what a fresh count gives. */
function checkTallies(world: World, memory: Tables) {
  const { allocationsByStatus, misplacedAllocations, drains } = memory.indexes;
  const allocs = [...memory.all("allocation")];
  const statuses = allocs.map(clientStatus);
  const draining = [...memory.all("node")].filter(({ drain }) => drain);
  const isRight =
    [...new Set([...statuses, ...allocationsByStatus.keys()])].every(
      (status) => allocationsByStatus.get(status) === statuses.filter((each) => each === status).length,
    ) &&
    misplacedAllocations === allocs.filter((alloc) => alloc.misplaced && scene.isPresent(alloc)).length &&
    drains.size === draining.length &&
    draining.every(({ id, drain }) => drains.get(id) === drain);
  world.demand(isRight, "reload", () => "the tallies of allocations and drains differ from the records");
}

/** What must be true whenever the region has caught up with its work. */
export function checkIdle(world: World, now: scene.Scene) {
  // Some jobs are not evaluated until the nodes have had their say.
  if (now.records.get("cluster", "region")?.restore?.awaitsNodes) return;
  for (const alloc of now.allocations) {
    if (
      alloc.role === "successor" ||
      alloc.role === "original" ||
      !scene.isPresent(alloc) ||
      scene.isOnEveryNode(alloc.jobType)
    )
      continue;
    const spec = now.pinned(alloc);
    const node = now.node(alloc) as Node;
    const fits = scene.suits(spec, node) && claimsAllow([...now.records.all("volumeClaim")], alloc, spec.group, node);
    const isTooMany = alloc.misplaced?.code === "overcommitted" && scene.shortfall(node, now.tenantsOf(node, []));
    const isMarkedRightly = alloc.misplaced ? !fits || scene.hasDistinctRule(spec) || Boolean(isTooMany) : fits;
    world.demand(isMarkedRightly, "rule 1", () => `${scene.nameOf(alloc)} has misplaced = ${alloc.misplaced}`);
  }
  for (const service of now.records.all("service")) {
    const alloc = now.records.get("allocation", service.allocId);
    const mayServe = alloc && (scene.isPresent(alloc) || (scene.isMeantToRun(alloc) && isHeld(now, alloc)));
    world.demand(mayServe, "rule 7", () => `service ${service.name} outlives its allocation`);
  }
  for (const { jobId, status } of now.records.all("evaluation")) {
    world.demand(status !== "pending", "rule 3", () => `an evaluation of ${jobId} is left pending`);
  }
  const jobs = [...now.records.all("job")];
  for (const { jobId, createIndex, children } of jobs) {
    const alive = jobs.filter(
      (job) => job.parentId === jobId && job.createIndex > createIndex && job.status !== "dead",
    );
    const tails = [...now.records.all("shelf")].filter((shelf) => "parentId" in shelf && shelf.parentId === jobId);
    world.demand(
      children.pending + children.running === tails.reduce((sum, tail) => sum + tail.count, alive.length),
      "rule 3",
      () => `${jobId} miscounts its children`,
    );
  }
  for (const job of now.runningJobs()) {
    if (scene.isOnEveryNode(job.type)) checkTargets(world, now, job);
  }
}

function checkTargets(world: World, now: scene.Scene, job: JobRecord) {
  const deployment = now.deployment(job);
  const blocked = [...now.records.all("evaluation")].find(({ jobId }) => jobId === job.jobId);
  for (const spec of now.specs(job.versionId)) {
    if (scene.hasDistinctRule(spec) || spec.group.Count === 0) continue;
    const name = `${job.jobId}.${spec.group.Name}`;
    const targets = now.targets(spec);
    const open = targets.filter(scene.isOpen);
    const total = deployment?.status === "running" ? deployment.groups[spec.group.Name]?.desiredTotal : undefined;
    const failure = blocked?.failures?.[spec.group.Name];
    // Only a node that has no room for a first allocation is left out.
    const members = now.membersOf(spec);
    const held = open.filter(({ id }) => members.some(({ nodeId }) => nodeId === id));
    const isCountedRightly = total === undefined || (total <= open.length && total >= (failure ? held : open).length);
    world.demand(isCountedRightly, "rule 4", () => `${name} counts ${total} of ${open.length} nodes`);

    if (!targets.some(({ status }) => status === "ready")) {
      world.demand(failure || job.status === "dead", "rule 4", () => `${name} matches no node, and does not say so`);
    } else if (failure && job.status !== "dead") {
      const speaksOfTargets = failure.nodesFiltered === 0 && failure.unplaced <= open.length;
      world.demand(
        speaksOfTargets,
        "rule 4",
        () => `${name} fails on nodes that it is not for: ${JSON.stringify(failure)}`,
      );
    }
  }
}
