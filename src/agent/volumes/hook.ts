import { volumeName } from "../../model/job/volume-requests.ts";
import { untilAborted } from "../pause.ts";
import type { AllocHandle, TaskHandle } from "../runner/handles.ts";
import type { TaskHooks } from "../runner/hooks.ts";

export function volumeNamesOf({ group, assignment }: Pick<AllocHandle, "group" | "assignment">): string[] {
  return Object.values(group.Volumes).map((request) => volumeName(request, assignment.index));
}

/** No task starts while a dynamic volume of its group is not there, or it would find an empty folder. */
export function volumeHooks({ alloc }: TaskHandle): TaskHooks | null {
  if (volumeNamesOf(alloc).length === 0) return null;
  return {
    async beforeStart(signal): Promise<void> {
      const { node, assignment } = alloc;
      const checks = volumeNamesOf(alloc).map((name) => node.volumes.requireUsable(assignment.namespace, name));
      await untilAborted(Promise.all(checks), signal);
    },
  };
}
