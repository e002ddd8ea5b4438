import type { DiffType, FieldDiff, JobDiff, TaskDiff, TaskGroupDiff } from "../replies/diff.ts";
import {
  type BlockDiff,
  changedOnly,
  diffBlocks,
  diffType,
  hasChanges,
  type Pair,
  pairUp,
  sortedByName,
} from "./diff-blocks.ts";
import { restartReason, sameValue } from "./field-classes.ts";
import type { Job, Task, TaskGroup } from "./job.ts";

export interface DiffOptions {
  /** Whether a changed block also lists its unchanged fields. */
  contextual: boolean;
  /** Whether to say what each change forces, as a plan does and a job's history does not. True by default. */
  annotated?: boolean;
}

/** What changed between two versions of a job, in the shape that `nomad job plan` prints. */
export function diffJobs(from: Job | null, to: Job, options: DiffOptions): JobDiff {
  const { pairs, order } = pairUp("TaskGroups", [from?.TaskGroups ?? null, to.TaskGroups], nameOf);
  const groups = pairs.map((pair) => {
    const restarts = from !== null && restartReason(from, to, nameOf(pair[0] ?? pair[1])) !== null;
    return diffGroups(pair, restarts, options);
  });
  const own = diffOwnFields([from, to], ["ID", "TaskGroups"], order, options);
  return { Type: typeOf([from, to], own, groups), ID: to.ID, ...own, TaskGroups: sortedByName(groups) };
}

function diffGroups(pair: Pair<TaskGroup>, restarts: boolean, options: DiffOptions): TaskGroupDiff {
  const [from, to] = pair;
  const { pairs, order } = pairUp("Tasks", [from && ownTasks(from), to && ownTasks(to)], nameOf);
  const tasks = pairs.map((taskPair) => diffTasks(taskPair, restarts, options));
  const own = diffOwnFields(pair, ["Name", "Tasks"], order, options);

  const count = own.Fields?.find((field) => field.Name === "Count");
  const growth = (to?.Count ?? 0) - (from?.Count ?? 0);
  if (count && growth !== 0 && options.annotated !== false) {
    count.Annotations = [growth > 0 ? "forces create" : "forces destroy"];
  }
  return {
    Type: typeOf(pair, own, tasks),
    Name: nameOf(from ?? to),
    ...own,
    Tasks: sortedByName(tasks),
    Updates: null,
  };
}

function diffTasks(pair: Pair<object>, restarts: boolean, options: DiffOptions): TaskDiff {
  const own = diffOwnFields(pair, ["Name"], [], options);
  const Type = typeOf(pair, own, []);
  const annotations = {
    None: null,
    Added: ["forces create"],
    Deleted: ["forces destroy"],
    Edited: [restarts ? "forces create/destroy update" : "forces in-place update"],
  };
  const Annotations = options.annotated === false ? null : annotations[Type];
  return { Type, Name: nameOf(pair[0] ?? pair[1]), ...own, Annotations };
}

/** A restart policy that a task only inherits shows once, on its group. */
function ownTasks(group: TaskGroup): (Omit<Task, "RestartPolicy"> & { RestartPolicy: object | null })[] {
  return group.Tasks.map((task) => ({
    ...task,
    RestartPolicy: sameValue(task.RestartPolicy, group.RestartPolicy) ? null : task.RestartPolicy,
  }));
}

function diffOwnFields(pair: Pair<object>, leftOut: string[], order: FieldDiff[], options: DiffOptions): BlockDiff {
  const own = (block: object | null): object | null =>
    block && Object.fromEntries(Object.entries(block).filter(([key]) => !leftOut.includes(key)));
  const { Fields, Objects } = diffBlocks([own(pair[0]), own(pair[1])], options.contextual);
  return { Fields: changedOnly([...(Fields ?? []), ...order]), Objects };
}

function typeOf(pair: Pair<object>, own: BlockDiff, children: { Type: DiffType }[]): DiffType {
  return diffType(pair, hasChanges(own) || children.some((child) => child.Type !== "None"));
}

function nameOf(block: { Name?: string } | null): string {
  return block?.Name ?? "";
}
