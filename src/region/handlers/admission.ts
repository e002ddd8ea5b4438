import type { Job } from "../../model/job/job.ts";
import type { JobRecord } from "../../model/job-record.ts";
import { Refusal } from "../../model/refusal.ts";
import type { State } from "../state/state.ts";
import { checkConditions } from "./after-admission.ts";

function kindOf(spec: Job): string {
  if (spec.ParameterizedJob && !spec.Dispatched) return "parameterized";
  return spec.Periodic ? "periodic" : "plain";
}

/** What can be judged of a job only against the region's state. */
export function checkAgainstState(state: State, spec: Job, existing: JobRecord | undefined): void {
  const namespace = state.get("namespace", spec.Namespace);
  if (!namespace) throw new Refusal(400, `Namespace: job "${spec.ID}" is in nonexistent namespace "${spec.Namespace}"`);
  if (!state.pool(spec.NodePool)) {
    throw new Refusal(400, `NodePool: job "${spec.ID}" is in nonexistent node pool "${spec.NodePool}"`);
  }
  const { enabledDrivers, disabledDrivers } = namespace;
  for (const { Name, Driver } of spec.TaskGroups.flatMap((group) => group.Tasks)) {
    if (disabledDrivers.includes(Driver) || (enabledDrivers.length > 0 && !enabledDrivers.includes(Driver))) {
      throw new Refusal(
        400,
        `Driver: task "${Name}" uses ${Driver}, which namespace "${spec.Namespace}" does not allow`,
      );
    }
  }

  checkConditions(state, spec);

  const previous = existing && state.version(existing.versionId).spec;
  if (spec.Dispatched && !previous?.Dispatched) throw new Refusal(400, "Dispatched: only a dispatch may set it");
  if (!previous) return;
  if (previous.Type !== spec.Type) {
    throw new Refusal(400, `Type: cannot update job from type "${previous.Type}" to "${spec.Type}"; purge it first`);
  }
  if (kindOf(previous) !== kindOf(spec)) {
    throw new Refusal(400, `cannot update a ${kindOf(previous)} job to a ${kindOf(spec)} one; purge it first`);
  }
}

export function checkAcceptsJobs(state: State): void {
  if (state.config().rejectJobRegistration) {
    throw new Refusal(403, "Job registration, dispatch, and scale are disabled by the scheduler configuration");
  }
}

/** The `nomad` CLI recognises these errors by their opening words. */
export function checkIndex(existing: JobRecord | undefined, expected: number | undefined): void {
  if (expected === undefined || expected === (existing?.versionId ?? 0)) return;
  const opening = `Enforcing job modify index ${expected}`;
  if (!existing) throw new Refusal(409, `${opening}: job does not exist`);
  if (expected === 0) throw new Refusal(409, `${opening}: job already exists`);
  throw new Refusal(409, `${opening}: job exists with conflicting job modify index: ${existing.versionId}`);
}
