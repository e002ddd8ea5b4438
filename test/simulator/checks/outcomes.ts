import type { JobRecord } from "../../../src/model/job-record.ts";
import type { Change } from "../../../src/model/records.ts";
import type { Run } from "../world/run.ts";
import type { World } from "../world/world.ts";
import type { Decision } from "./decision.ts";
import * as scene from "./scene.ts";

/** A finished batch job has an outcome, and succeeds only by work that really ran to its end. */
export class OutcomeWitness {
  readonly #world: World;
  readonly #completed = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  completes({ assignment }: Run) {
    this.#completed.add(assignment.id);
  }

  check(decision: Decision, changes: readonly Change[]) {
    for (const { kind, record, previous, deleted } of changes) {
      if (kind !== "job" || deleted) continue;
      const { jobId, outcome, status, type, periodic, parameterized } = record;
      const isDue = status === "dead" && scene.isBatch(type) && !periodic && !parameterized;
      this.#demand(isDue === (outcome !== undefined), `${jobId} is ${status}, with the outcome ${outcome?.kind}`);
      if (!outcome || outcome.kind === previous?.outcome?.kind) continue;
      this.#world.count(`outcome: ${outcome.kind}`);
      if (outcome.kind === "succeeded") this.#checkSuccess(decision, record);
    }
    for (const alloc of decision.placed) {
      const job = decision.job(alloc);
      const order = job && decision.records.get("job", `${job.namespace}/${job.parentId}`)?.childStop;
      const isForbidden = order && job.createIndex <= order.throughIndex && alloc.evalId !== "";
      this.#demand(!isForbidden, `${scene.nameOf(alloc)} is placed although its parent has stopped its children`);
    }
  }

  #checkSuccess(decision: Decision, job: JobRecord) {
    const holders = decision.allocations.filter((alloc) => alloc.role === "holder" && alloc.jobId === job.jobId);
    const wanted = decision.specs(job.versionId).reduce((sum, { group }) => sum + group.Count, 0);
    const isWhole = scene.isOnEveryNode(job.type) ? holders.length > 0 : holders.length === wanted;
    this.#demand(isWhole, `${job.jobId} succeeds with ${holders.length} of ${wanted} allocations`);
    for (const holder of holders) {
      this.#demand(this.#completed.has(holder.id), `${job.jobId} succeeds, but ${scene.nameOf(holder)} never finished`);
    }
  }

  #demand(holds: boolean, message: string) {
    this.#world.demand(holds, "outcomes", () => message);
  }
}
