import type { PollReply } from "../../../src/model/replies/agent.ts";
import type { Agent } from "../world/agent.ts";
import type { Operator } from "../world/operator.ts";
import { groupOf, hasKeptDisk, type Run } from "../world/run.ts";
import type { World } from "../world/world.ts";
import type { Decision } from "./decision.ts";
import * as scene from "./scene.ts";

interface Deed {
  readonly agent: Agent;
  readonly run: Run;
}

function slotOf(agent: Agent, { assignment: { jobId, group, index }, job }: Run) {
  return `${jobId}.${group}[${scene.isOnEveryNode(job.Type) ? agent.fingerprint.name : index}]`;
}

function isRemoved(decision: Decision, { fingerprint: { id } }: Agent) {
  return decision.before("node", id) !== undefined && !decision.records.get("node", id);
}

/** Rules 11 and 12: what the machines have done and hold is not lost through anything that the region does not know. */
export class MemoryWitness {
  readonly #world: World;
  readonly #operator: () => Operator;
  #clusterId: string | undefined;
  #completions: (Deed & { readonly versionId: number; readonly declaredFor?: string })[] = [];
  #records: Decision["records"] | undefined;
  /** By slot, the holder that last wrote to a sticky disk. */
  readonly #lastWriters = new Map<string, Deed>();
  /** The allocations whose disks another has really been given. */
  readonly #taken = new Set<string>();
  readonly #holders = new Set<string>();

  constructor(world: World, operator: () => Operator) {
    this.#world = world;
    this.#operator = operator;
  }

  hears(agent: Agent, { node }: PollReply) {
    this.#clusterId ??= node.clusterId;
    const isOwn = node.clusterId === this.#clusterId;
    this.#world.demand(isOwn, "rule 11", () => `${agent.fingerprint.name} takes orders from another cluster`);
  }

  completes(agent: Agent, run: Run) {
    // What a purged node goes on to do is given up too.
    const node = this.#records?.get("node", agent.fingerprint.id);
    if (!node || !scene.isBatch(run.job.Type)) return;
    this.#completions.push({ agent, run, versionId: run.assignment.versionId, declaredFor: node.restoreId });
  }

  takesDisk(agent: Agent, run: Run, data: string | undefined) {
    const { id, disk } = run.assignment;
    if (disk && data !== undefined) this.#taken.add(disk.allocId);
    const slot = slotOf(agent, run);
    const last = this.#lastWriters.get(slot);
    if (!this.#holders.has(id)) return;
    this.#lastWriters.delete(slot);
    if (!scene.isSticky({ job: run.job, group: groupOf(run) })) return;
    this.#lastWriters.set(slot, { agent, run });
    if (last?.run.data === undefined || disk?.via === "empty") return;
    this.#world.count("disks handed on");
    const isLatest = disk?.allocId === last.run.assignment.id;
    this.#world.demand(
      isLatest,
      "rule 12",
      () => `${slot} ${id.slice(0, 6)} does not get the disk of ${last.run.assignment.id}`,
    );
  }

  deletesDisk(agent: Agent, run: Run) {
    const { id } = run.assignment;
    this.#world.count("disks deleted");
    const mayGo = this.#taken.has(id) || this.#operator().deletedDisks.has(id);
    this.#world.demand(mayGo, "rule 12", () => `the last copy of ${slotOf(agent, run)}'s disk is deleted`);
  }

  notice(decision: Decision) {
    this.#records = decision.records;
    for (const alloc of decision.allocations) if (alloc.role === "holder") this.#holders.add(alloc.id);
    for (const [slot, deed] of this.#lastWriters)
      if (this.#isReleased(decision, slot, deed)) this.#lastWriters.delete(slot);

    // A purge gives up all that a node has done.
    this.#completions = this.#completions.filter(({ agent }) => !isRemoved(decision, agent));

    const { restore } = decision.records.get("cluster", "region") ?? {};
    if (!restore || restore.awaitsNodes || !decision.before("cluster", "region")?.restore?.awaitsNodes) return;
    const hasDeclared = ({ agent }: Deed) =>
      decision.records.get("node", agent.fingerprint.id)?.restoreId === restore.id;
    for (const [slot, deed] of this.#lastWriters) if (!hasDeclared(deed)) this.#lastWriters.delete(slot);
    // What ended after its node's declaration is told in a report, which may be on its way.
    const declared = this.#completions.filter((deed) => hasDeclared(deed) && deed.declaredFor !== restore.id);
    for (const deed of declared) this.#checkRemembered(decision, deed);
  }

  /** An operator has given its disk up, or the slot has gone to an allocation with a disk of its own, or with none. */
  #isReleased(decision: Decision, slot: string, { agent, run: { assignment } }: Deed) {
    const { id, jobId } = assignment;
    const isOvertaken = decision.shifts.some(({ before, after }) => {
      if (before.jobId !== jobId || (before.role !== "original" && before.role !== "canary")) return false;
      // The same decision may go on to replace it.
      const heir = decision.placed.find(({ previousId }) => previousId === after.id);
      return after.role === "holder" || heir?.role === "holder";
    });
    const isNodeGone = isRemoved(decision, agent);
    const isUnstuck = decision.placed.some(
      (alloc) => scene.slotOf(alloc) === slot && !scene.isSticky(decision.pinned(alloc)),
    );
    return (
      isOvertaken ||
      isUnstuck ||
      isNodeGone ||
      this.#operator().deletedDisks.has(id) ||
      this.#operator().purged.has(jobId)
    );
  }

  #checkRemembered(decision: Decision, { agent, run, versionId }: Deed & { versionId: number }) {
    const { jobId, group, index, stopReason } = run.assignment;
    const job = decision.records.get("job", `default/${jobId}`);
    if (job?.versionId !== versionId || job.stop || stopReason) return;
    // It finished unheard, and the snapshot already has it as stopped.
    if (decision.before("allocation", run.assignment.id)?.desired === "stop") return;
    const slot = slotOf(agent, run);
    const holder = decision.allocations.find((alloc) => alloc.role === "holder" && scene.slotOf(alloc) === slot);
    // An operator has run the job again since, and that run is on its machine already.
    const isRerun = holder && holder.createdAtMs > run.assignment.createdAtMs && holder.evalId === "";
    if (isRerun) return;
    this.#world.count("completions judged after a restore");
    this.#world.demand(
      holder && scene.isFinished(holder),
      "rule 11",
      () => `${jobId}.${group}[${index}] will run again`,
    );
  }

  /** Once all is quiet, the region lists every disk that a machine keeps. */
  checkListed(now: scene.Scene) {
    for (const agent of this.#operator().agents) {
      for (const run of [...agent.runs.values()].filter(hasKeptDisk)) {
        this.#world.count("disks kept");
        const isListed = now.records.get("allocation", run.assignment.id)?.diskBytes !== undefined;
        this.#world.demand(isListed, "rule 12", () => `the disk of ${slotOf(agent, run)} is not listed`);
      }
    }
  }
}
